# The farm on PostgreSQL and Redis. See docs/operations.md.

x-farm: &farm
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  environment:
    FARM_LOG_FORMAT: json
    FARM_LOG_LEVEL: info
    FARM_DATABASE_URL: postgresql://farm:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@postgres/farm
    FARM_BROKER_URL: redis://redis
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *farm
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["files:/data"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8470/healthz').raise_for_status()"]
      interval: 10s

  worker:
    <<: *farm
    command: [worker]
    volumes:
      - files:/data
      # The worker's SSH configuration and keys, readable by user 1000.
      - ./ssh:/home/farm/.ssh:ro
    healthcheck:
      test: [CMD, farm, worker, --check]
      interval: 60s

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: farm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, farm]
      interval: 5s

  # It holds nothing that matters, so it saves nothing.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  files:
  database:
