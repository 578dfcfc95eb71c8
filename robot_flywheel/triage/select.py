"""Which episodes are worth a person's time, within a budget, and why."""

import math
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Ints
from robot_flywheel.schema import Frozen
from robot_flywheel.triage.audit import StratumSample, allocate, draw
from robot_flywheel.triage.explain import Load, how_it_failed, moments, standing_out
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import Scores
from robot_flywheel.triage.settings import TriageSettings
from robot_flywheel.triage.spread import spread

Kind: TypeAlias = Literal[
    "failure", "suspect", "high score", "low confidence", "representative", "audit", "similar"
]

_PLACES_PER_REPRESENTATIVE = 10
"""One pick in this many is reserved for normal episodes, so that those are learnt from too."""
_PLACES_PER_UNCHECKED = 5
"""One in this many is reserved for suspects whose outcome nobody checked."""
_PLACES_PER_UNNOTICED = 10
"""One failure in this many is reserved for those that the robot reported as successes.

They look normal, so no other rule would pick them.
"""


class Pick(Frozen):
    episode: str = Field(description="The episode's id.")
    kind: Kind = Field(description="The rule that picked it.")
    reason: str = Field(description="Why, as a sentence.")
    label: bool = Field(default=True, description="Whether a person should label it.")
    correct: bool = Field(default=False, description="Whether an operator should correct it.")
    inclusion: float | None = Field(
        default=None, description="An audit item's chance of being drawn."
    )
    frame: int | None = Field(
        default=None, description="Where it seems to have gone wrong, counting from 0."
    )
    taken_over: bool = Field(
        default=False, exclude=True, description="Whether `frame` is where an operator took over."
    )
    failed: bool | None = Field(
        default=None, description="What the logs say, if anything. Never given for an audit item."
    )


def audit_of(
    pool: Pool, settings: TriageSettings, seed: int, most: int | None = None
) -> list[StratumSample]:
    """It has its own random generator, so only an episode's stratum affects its chance."""
    rng, auditable = np.random.default_rng(seed).spawn(2)[0], np.flatnonzero(pool.auditable)
    if not settings.failures_first:
        return draw(auditable, ["all"] * len(pool.ids), settings.label_budget, rng)
    places = settings.audit_places
    return draw(
        auditable,
        pool.strata,
        places if most is None else min(places, most),
        rng,
        pool.task_numbers,
    )


def select(
    pool: Pool,
    scores: Scores,
    settings: TriageSettings,
    seed: int,
    load: Load,
    most_audited: int | None = None,
) -> list[Pick]:
    """Failures, suspects, low confidence, representative others, and then the audit.

    The places that `most_audited` takes from the audit go to representative episodes.
    """
    rng = np.random.default_rng(seed).spawn(2)[1]
    samples = audit_of(pool, settings, seed, most_audited)
    audit = np.array([row for sample in samples for row in sample.rows], int)

    rows = np.setdiff1d(np.flatnonzero(pool.rankable), audit)
    places = settings.label_budget - len(audit)
    unsure = pool.signals.confidence < settings.confidence_threshold
    plain = int(np.count_nonzero(~(scores.flagged | unsure | pool.low_priority)[rows]))
    freed = max(min(settings.audit_places, int(pool.auditable.sum())) - len(audit), 0)
    ranked_places = places - min(freed + (places - freed) // _PLACES_PER_REPRESENTATIVE, plain)
    ranked = _flagged(pool, scores, rows, ranked_places, rng)
    # With no threshold to say that they are ordinary, episodes go by their scores.
    no_threshold = [group for group, limit in scores.thresholds.items() if limit.value is None]
    doubtful = unsure | (np.isin(pool.groups, no_threshold) & ~(pool.checked & pool.succeeded))
    for own in _by_priority(pool, np.setdiff1d(rows[(doubtful | scores.flagged)[rows]], ranked)):
        ranked = np.concatenate([ranked, _highest(pool, scores, own, ranked_places - len(ranked))])
    others, representatives = np.setdiff1d(rows[~(scores.flagged | unsure)[rows]], ranked), rows[:0]
    for own in _by_priority(pool, others):
        left = places - len(ranked) - len(representatives)
        representatives = np.concatenate([representatives, _spread(pool, own, left, rng)])

    picks = _explained(pool, scores, ranked, load)
    under = f"Its confidence is under the threshold of {settings.confidence_threshold:g}."
    for row in ranked[(unsure & ~scores.flagged)[ranked]]:
        reason = f"{under} {standing_out(pool, scores, row)}".strip()
        picks[row] = picks[row].but(kind="low confidence", reason=reason)
    for row in representatives:
        reason = f"Nothing flagged it. It shows the variety of {len(others):,} such episodes."
        picks[row] = _pick(pool, row, "representative", reason)
    for sample in samples:
        size = f"{len(sample.rows)} of {len(sample.among):,}"
        for row in sample.rows:
            reason = f"Drawn at random, {size}, to measure the success rate."
            picks[row] = Pick(
                episode=pool.ids[row], kind="audit", reason=reason, inclusion=sample.inclusion
            )
    suspicious = np.concatenate([ranked, audit[(scores.flagged | unsure)[audit]]])
    corrections = _corrections(pool, scores, suspicious, settings.correction_budget, rng)
    if not settings.failures_first:
        eligible = audit[(pool.correctable & ~pool.held_out)[audit]]
        corrections = set(rng.permutation(eligible)[: settings.correction_budget])
    return [pick.but(correct=row in corrections) for row, pick in picks.items()]


def shortlist(pool: Pool, scores: Scores, places: int, seed: int, load: Load) -> list[Pick]:
    """With no audit: what is flagged, then the highest other scores. The highest is first."""
    rows = np.flatnonzero(pool.rankable)
    flagged = _flagged(pool, scores, rows, places, np.random.default_rng(seed))
    others = _highest(pool, scores, rows[~scores.flagged[rows]], places - len(flagged))
    chosen = _by_score(scores, np.concatenate([flagged, others]))
    return list(_explained(pool, scores, chosen, load).values())


def _by_priority(pool: Pool, rows: Ints) -> tuple[Ints, Ints]:
    """This period's production, and the rest."""
    return rows[~pool.low_priority[rows]], rows[pool.low_priority[rows]]


def _flagged(pool: Pool, scores: Scores, rows: Ints, places: int, rng: np.random.Generator) -> Ints:
    """This period's failures, its unchecked suspects, other failures, and its near misses.

    Each is spread over its kinds if there are too many.
    """
    own, low_priority = _by_priority(pool, rows)
    suspects = own[(scores.flagged & ~pool.failed)[own]]
    unchecked, near_misses = suspects[~pool.checked[suspects]], suspects[pool.checked[suspects]]
    kept = min(places // _PLACES_PER_UNCHECKED, len(unchecked))
    chosen = _failures(pool, own, places - kept, rng)
    for choose, among in ((_spread, unchecked), (_failures, low_priority), (_spread, near_misses)):
        chosen = np.concatenate([chosen, choose(pool, among, places - len(chosen), rng)])
    return _by_score(scores, chosen)


def _failures(pool: Pool, rows: Ints, places: int, rng: np.random.Generator) -> Ints:
    failed, kept = rows[pool.failed[rows]], math.ceil(places / _PLACES_PER_UNNOTICED)
    unnoticed = _spread(pool, failed[pool.unnoticed[failed]], kept, rng)
    others = _spread(pool, np.setdiff1d(failed, unnoticed), places - len(unnoticed), rng)
    return np.concatenate([unnoticed, others])


def _corrections(
    pool: Pool, scores: Scores, picked: Ints, places: int, rng: np.random.Generator
) -> set[int]:
    # A correction is training data, so a holdout that the audit drew never gets one.
    eligible = picked[(pool.correctable & ~pool.held_out)[picked]]
    failures = eligible[:0]
    for own in _by_priority(pool, eligible):
        failures = np.concatenate([failures, _failures(pool, own, places - len(failures), rng)])
    # A success is worth correcting only as a near miss, on a line where something does fail.
    near_miss = scores.flagged & (pool.failed & ~pool.held_out).any()
    others = eligible[(~pool.failed & (near_miss | ~pool.succeeded))[eligible]]
    return {*failures, *_highest(pool, scores, others, places - len(failures))}


def _explained(pool: Pool, scores: Scores, rows: Ints, load: Load) -> dict[int, Pick]:
    picks = {}
    frames = moments(pool, scores, rows.tolist(), load)
    for row in rows:
        kind: Kind
        score = f"Its score, {scores.values[row]:.2f},"
        if pool.failed[row]:
            kind, why = "failure", how_it_failed(pool, row, frames[row])
        elif scores.flagged[row]:
            kind, why = "suspect", f"It is suspect. {score} is over the threshold."
        else:
            kind, why = "high score", f"{score} is among the highest of those not flagged."
        reason = f"{why} {standing_out(pool, scores, row)}".strip()
        taken_over = bool(pool.failed[row] and pool.taken_over[row])
        picks[row] = _pick(pool, row, kind, reason).but(frame=frames[row], taken_over=taken_over)
    return picks


def _pick(pool: Pool, row: int, kind: Kind, reason: str) -> Pick:
    # The robot's own success flag does not clear an episode that was picked for its score.
    cleared = pool.succeeded[row] and (pool.checked[row] or kind == "representative")
    failed = True if pool.failed[row] else False if cleared else None
    return Pick(episode=pool.ids[row], kind=kind, reason=reason, failed=failed)


def _spread(pool: Pool, rows: Ints, places: int, rng: np.random.Generator) -> Ints:
    features, parts = pool.signals.features, _by_task(pool, rows, places)
    return np.concatenate([rows[:0], *(own[spread(features[own], n, rng)] for own, n in parts)])


def _highest(pool: Pool, scores: Scores, rows: Ints, places: int) -> Ints:
    parts = (_by_score(scores, own)[:n] for own, n in _by_task(pool, rows, places))
    return _by_score(scores, np.concatenate([rows[:0], *parts]))


def _by_task(pool: Pool, rows: Ints, places: int) -> list[tuple[Ints, int]]:
    """Each task's rows, with its part of the places. Those that get none are left out."""
    parts = [rows[pool.shares[rows] == share] for share in np.unique(pool.shares[rows])]
    counts = allocate([len(own) for own in parts], places)
    return [(own, count) for own, count in zip(parts, counts, strict=True) if count]


def _by_score(scores: Scores, rows: Ints) -> Ints:
    return rows[np.argsort(-scores.values[rows], kind="stable")]
