-- Run once, when PostgreSQL first starts on an empty volume.
CREATE DATABASE prefect;
CREATE DATABASE mlflow;
