name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - name: Install what is missing, and run `make test`
        run: .ci/run

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      TRIAGE_CONSOLE_PASSWORD: only-for-this-run
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: docker compose up --build --wait --wait-timeout 600 --scale worker=2
      - name: A plea is scored, Prometheus counts it, and Grafana has the dashboard
        run: |
          echo '{"id": "1", "text": "We are trapped on the roof, please send a boat"}' \
            | docker compose exec -T worker crisis-triage produce - --event ci
          retry() { for _ in $(seq 30); do "$@" && return; sleep 3; done; return 1; }
          query() {
            curl -fsS http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" \
              | jq -e '.data.result | length > 0'
          }
          retry query 'sum(triage_posts_total{event="ci",level=~"high|critical"}) == 1'
          retry query 'sum(up{job="crisis-triage"}) == 3'
          retry curl -fsS -o /dev/null http://127.0.0.1:3000/api/dashboards/uid/crisis-triage
          curl -fsS -o /dev/null -u ":$TRIAGE_CONSOLE_PASSWORD" http://127.0.0.1:8478/
      - if: failure()
        run: docker compose logs
