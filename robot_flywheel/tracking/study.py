"""A study as MLflow shows it: a run for each strategy and seed, and one for each answer."""

import os
import sqlite3
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robot_flywheel import progress
from robot_flywheel.redact import redacted
from robot_flywheel.state.project import fingerprint
from robot_flywheel.tracking.database import relocate, upgrade
from robot_flywheel.tracking.sync import CLIENT_DEFAULTS, is_served

if TYPE_CHECKING:
    from robot_flywheel.tracking.runs import Runs


class StudyLog:
    """The study's folder is the truth, so MLflow's failing stops nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._is_down = folder, False
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{folder / 'mlflow.db'}"
        for name, value in CLIENT_DEFAULTS.items():
            os.environ.setdefault(name, value)

    def course(
        self, kept: Path, name: str, params: Mapping[str, Any], steps: Mapping[int, Any]
    ) -> None:
        self._write(kept, name, "course", params, metrics=steps)

    def answer(self, kept: Path, title: str, files: Mapping[str, bytes]) -> None:
        self._write(kept, title, "answer", {}, artifacts=lambda: files)

    def _write(
        self, kept: Path, name: str, level: str, params: Mapping[str, Any], **content: Any
    ) -> None:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        from robot_flywheel.tracking.runs import Wanted, flattened

        at = datetime.fromtimestamp(kept.stat().st_mtime, UTC)
        told, tags = ["From a simulated site."], {"level": level, "strategy": name}
        run = Wanted(kept.stem, name, at, at, "FINISHED", told, tags, flattened(params), **content)
        try:
            if not self._is_down:
                self._runs.write(run)
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
            self._is_down = True
            progress.say("MLflow is behind", redacted(f"{error} Run the study again to catch up."))

    @cached_property
    def _runs(self) -> "Runs":
        from mlflow import MlflowClient

        from robot_flywheel.tracking.runs import Runs

        database, artifacts = self._folder / "mlflow.db", self._folder / "artifacts"
        upgrade(database)
        if database.exists():
            relocate(f"sqlite:///{database}", artifacts, "/artifacts")
        client, name = MlflowClient(self.uri, self.uri), f"study {self._folder.name}"
        location = None if is_served(self.uri) else artifacts.as_uri()
        found = client.get_experiment_by_name(name)
        experiment = found.experiment_id if found else client.create_experiment(name, location)
        return Runs(client, experiment, fingerprint([str(self._folder)]))
