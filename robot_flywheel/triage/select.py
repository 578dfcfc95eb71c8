"""Which episodes are worth a person's time, within a budget, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.schema import Frozen
from robot_flywheel.triage.settings import TriageSettings
from robot_flywheel.triage.spread import spread

Kind: TypeAlias = Literal["failure", "low confidence", "representative", "audit"]

_PLACES_PER_REPRESENTATIVE = 10
"""One place in this many is kept from the suspects, so that people also see ordinary work."""


@dataclass(frozen=True, eq=False)
class Pool:
    """The N episodes to choose from."""

    ids: Sequence[str]
    failed: Mask
    """(N,) known or reported to have failed."""
    confidence: Floats
    """(N,) in 0..1, or NaN where it was not logged."""
    features: Floats
    """(N, F) from `summarise`."""
    auditable: Mask
    """(N,) in the population whose success rate the audit measures."""
    rankable: Mask
    """(N,) may be picked for how it looks. A holdout may not."""
    correctable: Mask
    """(N,) an operator could set up its scene again."""

    def __post_init__(self) -> None:
        if {len(column) for column in vars(self).values()} != {len(set(self.ids))}:
            raise ValueError("A pool needs distinct ids, and one row for each in every array.")


class Pick(Frozen):
    episode: str = Field(description="The episode's id.")
    kind: Kind = Field(description="The rule that picked it.")
    reason: str = Field(description="Why, as a sentence.")
    correct: bool = Field(False, description="Whether an operator should correct it too.")
    inclusion: float | None = Field(None, description="An audit item's chance of being drawn.")


def select(pool: Pool, settings: TriageSettings, seed: int) -> list[Pick]:
    """Failures, then low confidence, then representative others, then the audit."""
    audit_rng, rng = np.random.default_rng(seed).spawn(2)
    # Drawn first, with a generator of its own: nothing about an episode may sway its chance.
    auditable = np.flatnonzero(pool.auditable)
    audits = min(round(settings.label_budget * settings.audit_share), len(auditable))
    audit = np.sort(audit_rng.choice(auditable, audits, replace=False))

    rankable = np.setdiff1d(np.flatnonzero(pool.rankable), audit)
    failed, unsure, others = _sort_out(pool, rankable, settings)
    places = settings.label_budget - audits
    kept = min(places // _PLACES_PER_REPRESENTATIVE, len(others))
    failures = _spread(pool, failed, places - kept, rng)
    doubts = unsure[: places - kept - len(failures)]
    representatives = _spread(pool, others, places - len(failures) - len(doubts), rng)
    corrections = _corrections(pool, np.concatenate([failures, doubts, audit]), settings, rng)

    def pick(row: int, kind: Kind, reason: str) -> Pick:
        return Pick(
            episode=pool.ids[row],
            kind=kind,
            reason=reason,
            correct=row in corrections,
            inclusion=audits / len(auditable) if kind == "audit" else None,
        )

    as_failure = f"It failed. {_coverage(failures, failed, 'failures')}"
    as_other = f"Nothing flagged it. {_coverage(representatives, others, 'such episodes')}"
    as_audit = f"Drawn at random, {audits} of {len(auditable)}, to measure the success rate."
    under = f"is under the threshold of {settings.confidence_threshold:g}."
    return [
        *(pick(row, "failure", as_failure) for row in failures),
        *(
            pick(row, "low confidence", f"Its confidence, {pool.confidence[row]:.3g}, {under}")
            for row in doubts
        ),
        *(pick(row, "representative", as_other) for row in representatives),
        *(pick(row, "audit", as_audit) for row in audit),
    ]


def _sort_out(pool: Pool, rows: Ints, settings: TriageSettings) -> tuple[Ints, Ints, Ints]:
    """`rows` as failures, those under the threshold with the least sure first, and the others."""
    failed = pool.failed[rows].astype(bool)
    low = ~failed & (pool.confidence[rows] < settings.confidence_threshold)
    unsure = rows[low][np.argsort(pool.confidence[rows[low]], kind="stable")]
    return rows[failed], unsure, rows[~failed & ~low]


def _spread(pool: Pool, rows: Ints, places: int, rng: np.random.Generator) -> Ints:
    return rows[spread(pool.features[rows], places, rng)]


def _corrections(
    pool: Pool, picked: Ints, settings: TriageSettings, rng: np.random.Generator
) -> set[int]:
    # A correction is training data, so a holdout that the audit drew never gets one.
    eligible = picked[np.logical_and(pool.correctable, pool.rankable)[picked]]
    failed, unsure, _ = _sort_out(pool, eligible, settings)
    failures = _spread(pool, failed, settings.correction_budget, rng)
    return {*failures, *unsure[: settings.correction_budget - len(failures)]}


def _coverage(picked: Ints, among: Ints, noun: str) -> str:
    if len(picked) == len(among):
        return f"The budget covers all {noun} ({len(among)})."
    return f"It is among {len(picked)} chosen to cover the variety of {len(among)} {noun}."
