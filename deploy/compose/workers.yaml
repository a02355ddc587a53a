# Adds PostgreSQL, and workers that share the node's volume: docker compose up --detach --scale worker=3

x-database: &database
  CCTA_NODE_DATABASE_URL: postgresql://ccta@postgres/ccta
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env}

services:
  postgres:
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: ccta
      POSTGRES_DB: ccta
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image first runs a temporary server on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ccta]
      interval: 5s
      start_period: 60s
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

  node:
    environment: *database
    depends_on: &postgres
      postgres:
        condition: service_healthy

  worker:
    extends:
      file: common.yaml
      service: ${DEVICE:-cpu}
    command: [worker]
    environment: *database
    depends_on: *postgres

volumes:
  postgres:
