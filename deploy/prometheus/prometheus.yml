# For compose.yaml. Add your Alertmanager under `alerting`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: matchday
    dns_sd_configs:
      - { names: [api, worker], type: A, port: 9100 }
