"""Local Prefect and MLflow servers."""
