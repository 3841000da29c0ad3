# posewire credentials --out deploy/credentials --name THIS_HOST
# OWNER=$(id -u) GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up
name: posewire

x-locked-down: &locked-down
  user: "${OWNER:?set OWNER to the uid that owns deploy/credentials}"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  posewire:
    <<: *locked-down
    build: ..
    command: [serve, --config, /credentials/posewire.toml]
    ports: ["50051:50051", "8080:8080"]
    tmpfs: [/tmp]
    volumes: ["./credentials:/credentials:ro", "library:/data"]

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v3.5.0
    group_add: ["65534"]  # the group of the image's data folder
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - ./credentials/cert.pem:/credentials/cert.pem:ro
      - ./credentials/monitor.token:/credentials/monitor.token:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?choose a password for Grafana}"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/posewire.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/posewire.yaml:ro
      - ./grafana/dashboard.json:/etc/posewire/dashboards/posewire.json:ro

volumes:
  library:
  metrics:
