global:
  scrape_interval: 5s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: gm-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 5s}
