global:
  scrape_interval: 10s

scrape_configs:
  - job_name: crisis-triage
    # One address a container, so scaled workers are all found.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9478
