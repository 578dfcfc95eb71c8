"""Ranking the episodes of one recording, with no project and no policy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import SIGHT, Episode, Floats
from robot_flywheel.episodes.recording import Recording
from robot_flywheel.errors import InputError
from robot_flywheel.triage.conformal import Threshold
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import evidence, score
from robot_flywheel.triage.select import Pick, shortlist
from robot_flywheel.triage.signals import measure

if TYPE_CHECKING:  # onnxruntime and PyAV are slow to load
    from robot_flywheel.robot.frozen_encoder import Viewer


class Ranking(NamedTuple):
    """An episode goes by its index in the recording, as text."""

    queue: list[Pick]
    scores: dict[str, float]
    evidence: Floats
    """(N, 6) what each of `SIGNALS` added to those scores."""
    names: dict[str, str | None]
    """What the line calls each."""
    thresholds: dict[str, Threshold]
    tasks: dict[str, str | None]
    learnt_from: int
    """How many outcomes shaped the scores."""


class _Facts(NamedTuple):
    id: str
    name: str | None
    group: str
    failed: bool
    taken_over: bool
    succeeded: bool
    task: str | None


def rank_recording(
    recording: Recording,
    budget: int,
    false_alarm_rate: float,
    where: str,
    viewer: "Viewer | None" = None,
) -> Ranking:
    """Reads it twice: for the scores, and then for the moments of the few that are queued.

    A `viewer` watches the video, once.
    """
    facts: list[_Facts] = []
    seen: dict[int, dict[str, Floats]] = {}

    def noted() -> Iterator[Episode]:
        for episode in recording.episodes():
            facts.append(_facts(episode))
            if viewer:
                episode = viewer.see(episode)
                seen[episode.index] = {SIGHT: episode.observations[SIGHT]}
            yield episode

    def load(ids: Sequence[str]) -> list[Episode]:
        wanted = set(ids)
        found = {str(e.index): e for e in recording.episodes() if str(e.index) in wanted}
        episodes = (found[id_] for id_ in ids)
        return [replace(e, observations=e.observations | seen.get(e.index, {})) for e in episodes]

    signals = measure(noted(), viewer.cameras if viewer else ())
    if not facts:
        cause = next((f" {one.message}" for one in recording.findings if one.damaging), "")
        raise InputError(
            f"{where} has no usable episode.{cause} `flywheel inspect` lists the rest."
        )
    ids, names, groups, failed, taken_over, succeeded, tasks = zip(*facts, strict=True)
    none = np.zeros(len(ids), bool)
    pool = Pool(
        ids=ids,
        groups=groups,
        signals=signals,
        failed=np.array(failed),
        taken_over=np.array(taken_over),
        unnoticed=none,
        succeeded=np.array(succeeded),
        checked=none,
        held_out=none,
        labelled=none,
        auditable=none,
        correctable=none,
        low_priority=none,
        strata=groups,
        tasks=tasks,
    )
    scores = score(pool, false_alarm_rate, seed=0)
    return Ranking(
        queue=shortlist(pool, scores, budget, 0, load),
        scores=dict(zip(ids, scores.values.tolist(), strict=True)),
        evidence=evidence(scores.sigmas),
        names=dict(zip(ids, names, strict=True)),
        thresholds=scores.thresholds,
        tasks=dict(zip(ids, tasks, strict=True)),
        learnt_from=scores.risk.outcomes if scores.risk else 0,
    )


def _facts(episode: Episode) -> _Facts:
    origin = episode.origin
    # A person who drives from start to finish is demonstrating, not rescuing.
    demonstrated = origin.purpose == "demonstration" or episode.takeover.all()
    rescued = bool(episode.takeover.any() and not demonstrated)
    return _Facts(
        id=str(episode.index),
        name=origin.name,
        group=origin.release or "the recording",
        failed=episode.reported_success is False or rescued,
        taken_over=rescued,
        succeeded=episode.reported_success is True,
        task=origin.task,
    )
