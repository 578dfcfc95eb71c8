"""MLflow runs that are found by a key of ours, so that writing one twice makes one."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from robot_flywheel.markdown import as_markdown
from robot_flywheel.redact import redacted
from robot_flywheel.state.project import fingerprint
from robot_flywheel.tracking.database import CONTENT

PARENT, DESCRIPTION = "mlflow.parentRunId", "mlflow.note.content"
_PROJECT, _KEY = "flywheel.project", "flywheel.key"


@dataclass(frozen=True)
class Wanted:
    """A run as it should be."""

    key: str
    name: str
    started_at: datetime
    ended_at: datetime | None
    status: str
    description: Sequence[str]
    """Paragraphs of plain text."""
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    """By step."""
    revised: bool = field(default=False, repr=False)
    """Whether a step's figures can change, as this week's do. MLflow shows the latest."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """Of what its artifacts and children are made from, which tells when to write them again."""
    artifacts: Callable[[], Mapping[str, bytes]] = field(default=dict, repr=False)


class Runs:
    def __init__(self, client: MlflowClient, experiment: str, project_id: str) -> None:
        self._client, self._experiment, self._project_id = client, experiment, project_id
        self._known: dict[str, dict[str, Run]] = {}
        self._written: dict[str, str] = {}

    def write(self, wanted: Wanted, children: Callable[[Run], object] = lambda _: None) -> Run:
        """`children` are written first, and not even looked at unless `wanted` has changed."""
        client, content, known = self._client, fingerprint([wanted]), self._siblings(wanted)
        run = known[wanted.key] = known.get(wanted.key) or client.create_run(
            self._experiment,
            _ms(wanted.started_at),
            {_PROJECT: self._project_id, _KEY: wanted.key, **wanted.tags},
            wanted.name,
        )
        if content in (run.data.tags.get(CONTENT), self._written.get(wanted.key)):
            return run
        self._written[wanted.key] = content
        children(run)
        if run.info.lifecycle_stage != "active":  # a run that someone deleted stays deleted
            return run
        run_id, at, has = run.info.run_id, _ms(wanted.ended_at or datetime.now()), run.data
        said = [paragraph for paragraph in wanted.description if paragraph]
        # The UI's comparison breaks on a run that has no artifact, so each has this one.
        summary = {"summary.txt": redacted("\n".join([wanted.name, *said, ""])).encode()}
        with folder_of({**wanted.artifacts(), **summary}) as folder:
            client.log_artifacts(run_id, folder)
        if wanted.ended_at:
            client.set_terminated(run_id, wanted.status, _ms(wanted.ended_at))
        metrics = [
            Metric(name, value, at, step)
            for step, figures in wanted.metrics.items()
            for name, value in figures.items()
            if len(wanted.metrics) > 1 or has.metrics.get(name) != value
        ]
        if wanted.revised:
            metrics = self._revisions(run, metrics)
        params = [Param(k, str(value)) for k, value in wanted.params.items() if k not in has.params]
        tags = {DESCRIPTION: "\n\n".join(map(as_markdown, said)), **wanted.tags}
        changed = [RunTag(key, value) for key, value in tags.items() if has.tags.get(key) != value]
        if metrics or params:
            client.log_batch(run_id, metrics, params)
        # Last: a crash before this means "write again".
        client.log_batch(run_id, tags=[*changed, RunTag(CONTENT, content)])
        return run

    def attach(self, run: Run, name: str, digest: str, content: Callable[[], bytes]) -> None:
        """An artifact that changes more often than the rest of its run."""
        tag = f"flywheel.{name}"
        if run.data.tags.get(tag) != digest and run.info.lifecycle_stage == "active":
            with folder_of({name: content()}) as folder:
                self._client.log_artifacts(run.info.run_id, folder)
            self._client.set_tag(run.info.run_id, tag, digest)

    def _revisions(self, run: Run, metrics: list[Metric]) -> list[Metric]:
        """Those that are new or have changed, dated now."""
        history = partial(self._client.get_metric_history, run.info.run_id)
        logged = [one for name in run.data.metrics for one in history(name)]
        latest = {(o.key, o.step): o.value for o in sorted(logged, key=lambda o: o.timestamp)}
        return [
            Metric(one.key, one.value, _ms(datetime.now()), one.step)
            for one in metrics
            if latest.get((one.key, one.step)) != one.value
        ]

    def _siblings(self, wanted: Wanted) -> dict[str, Run]:
        """By key: its parent's children, or the runs of its level. Loading all runs is slow."""
        tag = PARENT if PARENT in wanted.tags else "level"
        ours = f"tags.`{_PROJECT}` = '{self._project_id}' and tags.`{tag}` = '{wanted.tags[tag]}'"
        if ours not in self._known:
            search = partial(self._client.search_runs, [self._experiment], ours, ViewType.ALL)
            pages = [search()]
            while pages[-1].token:
                pages.append(search(page_token=pages[-1].token))
            self._known[ours] = {run.data.tags[_KEY]: run for page in pages for run in page}
        return self._known[ours]


@contextmanager
def folder_of(files: Mapping[str, bytes]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        yield folder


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
