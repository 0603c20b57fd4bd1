apiVersion: 1
providers:
  - name: crisis-triage
    type: file
    options: { path: /etc/grafana/dashboards }
