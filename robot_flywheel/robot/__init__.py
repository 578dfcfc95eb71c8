"""The robot's side: load a release, act, record. Imports no Prefect, MLflow or torch."""
