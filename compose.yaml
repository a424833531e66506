# POSTGRES_PASSWORD=... docker compose up --build    (see docs/deploy.md)
services:
  truehit:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - 127.0.0.1:8787:8787
    environment:
      TRUEHIT_STORE: postgresql://truehit@postgres/truehit
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      # These pass through from your shell or .env file, if set.
      TRUEHIT_UPSTREAM:
      TRUEHIT_UPSTREAM_KEY:
      TRUEHIT_CLIENT_KEYS:
      TRUEHIT_ADMIN_TOKEN:
      TRUEHIT_ALLOWED_HOSTS:
      TRUEHIT_WORKERS:
    volumes:
      - data:/data
      - models:/models
    stop_grace_period: 45s # Longer than drain_timeout, so that open streams can finish.
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: truehit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=truehit]
      interval: 2s
      retries: 30

volumes:
  data:
  models:
  postgres:
