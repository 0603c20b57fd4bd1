name: crisis-triage

x-triage: &triage
  init: true
  env_file: # the later file wins
    - deploy/compose.env
    - { path: .env, required: false } # any TRIAGE_* setting
  volumes: ["triage:/data"] # shared, so that workers can read the trainer's models
  depends_on:
    kafka: { condition: service_healthy }
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 25s
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:19092 --list
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  # docker compose up --scale worker=3
  worker:
    <<: *triage
    build: { context: ., target: serving }
    command: worker --role score --role alert

  trainer:
    <<: *triage
    build: { context: ., target: serving }
    command: worker --role train

  # docker compose --profile webhook up
  webhook:
    <<: *triage
    build: { context: ., target: serving }
    command: worker --role webhook
    profiles: [webhook]
    networks:
      default: { aliases: [worker] } # the name that Prometheus looks up

  console:
    <<: *triage
    build: { context: ., target: serving }
    command: console --host 0.0.0.0
    ports: ["127.0.0.1:8478:8478"]
    environment:
      TRIAGE_CONSOLE_PASSWORD: ${TRIAGE_CONSOLE_PASSWORD:-} # it won't start without one
    volumes: []
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8478/healthz')"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      test: wget -q --spider http://127.0.0.1:9090/-/ready
      interval: 15s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone on this machine may look, and there is no admin with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/crisis-triage.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    healthcheck:
      test: wget -q --spider http://127.0.0.1:3000/api/health
      interval: 15s
      start_period: 30s
    restart: unless-stopped

volumes:
  kafka:
  triage:
  prometheus:
  grafana:
