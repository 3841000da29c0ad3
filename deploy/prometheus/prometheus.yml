global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: posewire
    scheme: https
    tls_config:
      ca_file: /credentials/cert.pem
      server_name: localhost  # every certificate from `posewire credentials` has this name
    authorization:
      credentials_file: /credentials/monitor.token
    static_configs:
      - targets: ["posewire:8080"]
