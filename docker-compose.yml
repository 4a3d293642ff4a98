# Chartsift on PostgreSQL and Redis. docs/deployment.md has the steps.
x-chartsift: &chartsift
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://chartsift@postgres/chartsift
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://redis/0
    CHARTSIFT_URL: ${CHARTSIFT_URL:-}
    CHARTSIFT_TIME_ZONE: ${CHARTSIFT_TIME_ZONE:-UTC}
    CHARTSIFT_CORES: ${CHARTSIFT_CORES:-}
    CHARTSIFT_IDLE_MINUTES: ${CHARTSIFT_IDLE_MINUTES:-}
    CHARTSIFT_REQUIRE_TOTP: ${CHARTSIFT_REQUIRE_TOTP:-}
    CHARTSIFT_OIDC_URL: ${CHARTSIFT_OIDC_URL:-}
    CHARTSIFT_OIDC_CLIENT_ID: ${CHARTSIFT_OIDC_CLIENT_ID:-}
    CHARTSIFT_OIDC_CLIENT_SECRET: ${CHARTSIFT_OIDC_CLIENT_SECRET:-}
    CHARTSIFT_OIDC_CLAIM: ${CHARTSIFT_OIDC_CLAIM:-}
    REQUESTS_CA_BUNDLE: ${REQUESTS_CA_BUNDLE:-}
  # Uploads, and the secret key that is made on first start.
  volumes: ["data:/data"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  web:
    <<: *chartsift
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/')"]
      interval: 15s
      start_period: 60s

  worker:
    <<: *chartsift
    command: ["worker"]
    healthcheck:
      test: ["CMD", "chartsift", "worker", "--check"]
      interval: 60s
      start_period: 60s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: chartsift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    # By default, PostgreSQL logs a failed statement with its values, which may be notes.
    command: ["postgres", "-c", "log_min_error_statement=panic", "-c", "log_error_verbosity=terse"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "chartsift"]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # The database holds every job, so Redis needs to keep nothing.
    command: ["redis-server", "--save", ""]
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s

volumes:
  data:
  postgres:
