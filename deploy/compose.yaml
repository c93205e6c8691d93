# One machine, with HTTPS and monitoring. See docs/deploy.md.
name: matchday

x-matchday: &matchday
  build: { context: .., dockerfile: deploy/Dockerfile }
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["store:/data"]
  environment: &environment
    MATCHDAY_DATABASE_URL: postgresql://matchday:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/matchday
    MATCHDAY_VALKEY_URL: redis://:${VALKEY_PASSWORD:?Set it in deploy/.env}@valkey
    MATCHDAY_METRICS_HOST: 0.0.0.0
    MATCHDAY_METRICS_PORT: "9100"

x-running: &running
  <<: *matchday
  restart: unless-stopped
  stop_grace_period: 60s
  ulimits: { nofile: 65536 }
  depends_on:
    init: { condition: service_completed_successfully }
    valkey: { condition: service_started }
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/healthz')"]
    interval: 15s
    start_period: 60s

services:
  init:
    <<: *matchday
    command: [init]
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *running
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *environment
      FORWARDED_ALLOW_IPS: "*" # Only the proxy has a public port, and it replaces the header.

  worker:
    <<: *running
    command: [worker]

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      DOMAIN: ${DOMAIN:?Set it in deploy/.env}
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]

  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300, -c, shared_buffers=1GB, -c, max_wal_size=8GB]
    shm_size: 1gb
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: matchday
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, matchday]
      interval: 2s
      retries: 60

  valkey:
    image: valkey/valkey:8
    restart: unless-stopped
    # Everything in it can be rebuilt, so it saves nothing.
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD}"]

  prometheus:
    image: prom/prometheus:v2.42.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]

volumes: { store: {}, postgres: {}, certificates: {}, metrics: {} }
