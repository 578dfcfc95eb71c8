# The services for one project on one machine. See docs/deployment.md.
# Ports are published on loopback only. Secrets come from the environment and have no defaults.
name: robot-flywheel

x-flywheel: &flywheel
  build:
    context: ..
    dockerfile: infra/Dockerfile
    args:
      UID: ${FLYWHEEL_UID:-1000}
  init: true
  restart: unless-stopped

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?choose a name for the S3 key}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?choose a secret for the S3 key}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-patience: &patience
  interval: 10s
  start_period: 3m

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: flywheel
      POSTGRES_PASSWORD: &postgres-password ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - postgres:/var/lib/postgresql
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=flywheel]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway leaves the container: SeaweedFS's other ports ask for no key.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -filer
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  buckets:
    <<: *flywheel
    restart: "no"
    command: python /buckets.py flywheel mlflow
    environment: *s3-client
    volumes: ["./buckets.py:/buckets.py:ro"]
    depends_on:
      s3: {condition: service_healthy}

  prefect:
    <<: *flywheel
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PGPASSWORD: *postgres-password
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://flywheel@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: &prefect-login ${PREFECT_LOGIN:?choose user:password for Prefect}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      PREFECT_UI_URL: http://127.0.0.1:4200
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/flywheel"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]

  mlflow:
    <<: *flywheel
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1
      --backend-store-uri postgresql+psycopg2://flywheel@postgres:5432/mlflow
      --artifacts-destination s3://mlflow
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      <<: *s3-client
      PGPASSWORD: *postgres-password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]

  worker:
    <<: *flywheel
    command: flywheel up --project /project
    stop_grace_period: 30s
    environment:
      <<: *s3-client
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *prefect-login
      MLFLOW_TRACKING_URI: http://mlflow:5000
      FLYWHEEL_MLFLOW_URL: http://127.0.0.1:5000
    volumes: ["${FLYWHEEL_PROJECT:?give the absolute path of the project}:/project"]
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_EMAIL:?give the email address of the first account}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?choose a password for Label Studio}
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["label-studio:/label-studio/data"]

volumes:
  label-studio:
  postgres:
  prefect:
  s3:
