"""The record, mirrored to MLflow."""
