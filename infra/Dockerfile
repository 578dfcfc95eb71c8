# One image for the worker, the Prefect server and the MLflow server, so their versions agree.
FROM python:3.11-slim-bookworm

ENV PIP_NO_CACHE_DIR=1 \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

COPY . /source
# MLflow needs a PostgreSQL driver. Prefect brings its own.
RUN pip install --constraint /source/requirements.lock "/source[dask]" psycopg2-binary==2.9.13

# The owner of the project's folder on the host, so that the worker can write there.
ARG UID=1000
RUN useradd --create-home --non-unique --uid "$UID" flywheel
USER flywheel
WORKDIR /home/flywheel
CMD ["flywheel", "up", "--project", "/project"]
