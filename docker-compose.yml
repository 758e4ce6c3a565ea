# `docker compose up`, then open http://localhost:3000. See docs/monitoring.md.
name: thinsense

x-half: &half
  build: .
  init: true
  restart: on-failure  # not after a scenario's end, which would start it again
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-caches: &caches
  THINSENSE_CACHE: /cache/thinsense
  HF_HOME: /cache/huggingface

x-files: &files
  type: bind
  source: ${THINSENSE_FILES:-./sim/scenarios}
  target: /files
  read_only: true
  bind: {create_host_path: false}

services:
  # No port is published: broker/compose/open.yml does that, and adds passwords.
  broker:
    image: eclipse-mosquitto:2.0.22
    restart: unless-stopped
    user: mosquitto
    command: [mosquitto, -c, /etc/thinsense/compose/closed.conf]
    volumes:
      - ./broker:/etc/thinsense:ro
      - broker:/mosquitto/data
    healthcheck:
      test: [CMD, mosquitto_pub, -h, 127.0.0.1, -p, "1883", -t, health, -n]
      interval: 3s
      retries: 10

  core:
    <<: *half
    command: >-
      core "${THINSENSE_SCENARIO:-demo}" ${THINSENSE_OPTIONS:-}
      --broker mqtt://core@broker:1883 --host 0.0.0.0 --port 8350
    environment:
      <<: *caches
      THINSENSE_TOKEN: ${THINSENSE_TOKEN:-}
      THINSENSE_HOSTS: ${THINSENSE_HOSTS:-}
    ports: ["127.0.0.1:8350:8350"]
    volumes: ["cache:/cache", "runs:/home/thinsense/runs", *files]
    depends_on:
      broker: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8350/healthz')"]
      interval: 5s
      timeout: 5s
      start_period: 15m  # the first start downloads the text encoder and trains the models

  sim:
    <<: *half
    command: >-
      sim "${THINSENSE_SCENARIO:-demo}" ${THINSENSE_OPTIONS:-}
      --broker mqtt://sim@broker:1883
    environment: *caches
    volumes: ["cache:/cache", *files]
    depends_on:
      broker: {condition: service_healthy}
      core: {condition: service_started}  # so that it stops first, and the core stores all that it sent

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      - --web.listen-address=:9090
    ports: ["127.0.0.1:${THINSENSE_PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./dashboards/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]  # -Y off: no proxy
      interval: 3s
      start_period: 1m

  grafana:
    image: grafana/grafana:12.4.11
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # Together these shut out admin/admin.
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_DASHBOARDS_MIN_REFRESH_INTERVAL: 2s
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_LOG_LEVEL: warn  # keeps the core's link in sight
    ports: ["127.0.0.1:${THINSENSE_GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./dashboards/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./dashboards/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/grafana/json:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 2m

volumes:
  broker:
  cache:
  runs:
  prometheus:
  grafana:
