"""MLflow runs that are found by a key of ours, so that writing one twice makes one."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from robot_flywheel.project.project import fingerprint

_PROJECT, _KEY, _CONTENT = "flywheel.project", "flywheel.key", "flywheel.content"


@dataclass(frozen=True)
class Wanted:
    """A run as it should be."""

    key: str
    name: str
    started_at: datetime
    ended_at: datetime | None
    status: str
    description: str
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    """By step."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """Of what its artifacts are made from, which tells when to make them again."""
    artifacts: Callable[[], Mapping[str, bytes]] = field(default=dict, repr=False)


class Runs:
    def __init__(self, client: MlflowClient, experiment: str, project_id: str) -> None:
        self._client, self._experiment, self._project_id = client, experiment, project_id
        self._known: dict[str, Run] = {}
        token, ours = None, f"tags.`{_PROJECT}` = '{project_id}'"
        while True:
            page = client.search_runs([experiment], ours, ViewType.ALL, page_token=token)
            self._known |= {run.data.tags[_KEY]: run for run in page}
            if not (token := page.token):
                break

    def write(self, wanted: Wanted) -> Run:
        client, content = self._client, fingerprint([wanted])
        run = self._known.get(wanted.key) or client.create_run(
            self._experiment,
            _ms(wanted.started_at),
            {_PROJECT: self._project_id, _KEY: wanted.key, **wanted.tags},
            wanted.name,
        )
        # A run that someone deleted stays deleted.
        if run.data.tags.get(_CONTENT) == content or run.info.lifecycle_stage != "active":
            return run
        run_id, at = run.info.run_id, _ms(wanted.ended_at or datetime.now())
        tags = {"mlflow.note.content": wanted.description, **wanted.tags}
        client.log_batch(
            run_id,
            metrics=[
                Metric(name, value, at, step)
                for step, figures in wanted.metrics.items()
                for name, value in figures.items()
                if len(wanted.metrics) > 1 or run.data.metrics.get(name) != value
            ],
            params=[Param(key, str(value)) for key, value in wanted.params.items()],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )
        if files := wanted.artifacts():
            with tempfile.TemporaryDirectory() as folder:
                for name, data in files.items():
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, name).write_bytes(data)
                client.log_artifacts(run_id, folder)
        if wanted.ended_at:
            client.set_terminated(run_id, wanted.status, _ms(wanted.ended_at))
        client.set_tag(run_id, _CONTENT, content)  # last: a crash before this means "write again"
        return run


def flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
