global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: crisis-triage
    # One address a container, so scaled workers are all found. Outside Compose, replace this with
    # `static_configs: [{targets: ["127.0.0.1:9478"]}]` or your own discovery.
    dns_sd_configs:
      - names: [worker, trainer]
        type: A
        port: 9478
        refresh_interval: 10s
