"""The decision on a candidate: one test of success, and safety guards that can veto it.

Each guard has two sequential tests. One looks for harm, and vetoes the candidate. The guards share
`veto_alpha`. The other looks for the absence of harm beyond a margin, and clears the guard. The
success test can finish in a dozen pairs, which is too few to show a rare collision. So trials stop
early only when every incident guard is clear. The same holds for each task, since a gain in the
others can decide the success test before a broken task has had enough trials for a veto.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.evaluation.pairs import Outcomes
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.sequential import (
    GATE_WEIGHTS,
    EValues,
    Evidence,
    e_value_paths,
    e_values_above,
    e_values_below,
    first_crossing,
)

CLEARING_ERROR = 0.2
"""The highest probability of clearing harm as large as the margin."""


class Guard(Frozen):
    name: str
    kind: Literal["incident", "slice"]
    state: Literal["vetoed", "clear", "open"]
    pairs: int = Field(description="The pairs in which it was recorded.")
    candidate: int = Field(description="Its incidents, or its failures in the slice.")
    incumbent: int | None
    alpha: float = Field(description="This guard's share of veto_alpha.")
    vetoed_at: int | None = Field(description="The pair, from 1, among all of the candidate's.")

    def describe(self) -> str:
        what = f"failures in '{self.name}'" if self.kind == "slice" else self.name.replace("_", "-")
        rival = "" if self.incumbent is None else f" against {self.incumbent:,}"
        return f"{what}, {self.candidate:,}{rival} in {self.pairs:,} scenes"


class Ruling(Frozen):
    verdict: Literal["promote", "reject", "open"]
    success: Evidence
    guards: tuple[Guard, ...]
    ready_at: int | None = Field(description="The first pair at which trials could have stopped.")

    @property
    def vetoes(self) -> list[Guard]:
        return [guard for guard in self.guards if guard.state == "vetoed"]


class _GuardResult(NamedTuple):
    guard: Guard
    clear: Mask
    """(N,) after each pair."""


def rule(outcomes: Outcomes, settings: EvaluationSettings) -> Ruling:
    """A veto anywhere in `outcomes` stands, even if success was settled before it."""
    fresh, paired = outcomes.success[outcomes.fresh], outcomes.success.shape[1] == 2
    threshold, e_values = settings.levels.supervised, success_e_values(fresh, settings)
    success = first_crossing(e_values, settings.alpha)
    incidents = list(_incident_guards(outcomes, settings))
    slices = list(_slice_guards(outcomes, settings))
    guards = [one.guard for one in (*incidents, *slices)]

    counted = np.cumsum(outcomes.fresh)
    # A first release has no incumbent's rate to compare with, so its guards need not clear.
    safe = np.all([one.clear for one in incidents if paired and one.guard.pairs], axis=0)
    all_run = counted >= settings.max_trial_pairs
    ready = (safe | all_run) & (counted >= success.pairs)
    for task in (one for one in slices if one.guard.name in outcomes.tasks):
        rows, margin = outcomes.slices[task.guard.name], settings.safety.task_margin
        lost = np.cumsum(rows * (outcomes.success[:, 1] - outcomes.success[:, 0]))
        ready &= (task.clear | all_run) & (lost < margin * np.cumsum(rows) - 1e-9)
    # A lead can be lost after it decided the test, as when a policy fails once the robot is warm.
    lead = outcomes.success[:, 0] - (outcomes.success[:, 1] if paired else threshold)
    ready &= (success.verdict == "better") & (np.cumsum(lead * outcomes.fresh) > 0)
    if success.verdict == "better" and lead[outcomes.fresh].sum() < 0:
        success = _unless_reversed(success, e_values, settings.alpha)
    rejected = success.verdict == "worse" or any(guard.vetoed_at for guard in guards)
    return Ruling(
        verdict="reject" if rejected else "promote" if ready[-1:].any() else "open",
        success=success,
        guards=guards,
        ready_at=_first(ready),
    )


def _unless_reversed(first: Evidence, e_values: EValues, alpha: float) -> Evidence:
    """`worse`, if the e-value against the candidate later passed the threshold too."""
    if (at := _first(e_values.worse >= -np.log10(alpha))) is None:
        return first
    better, worse = (path[at - 1] for path in e_values)
    return Evidence(verdict="worse", pairs=at, stopped_at=at, better=better, worse=worse)


def success_e_values(success: Floats, settings: EvaluationSettings) -> EValues:
    """The e-values of the success test, from the (N, policies) outcomes of new scenes."""
    if success.shape[1] == 2:
        return e_value_paths(success[:, 0] - success[:, 1], weights=GATE_WEIGHTS)
    return e_value_paths(success[:, 0], settings.levels.supervised)


def _incident_guards(outcomes: Outcomes, settings: EvaluationSettings) -> Iterator[_GuardResult]:
    alpha = settings.safety.veto_alpha / 2 / len(INCIDENTS)
    for place, kind in enumerate(INCIDENTS):
        if limit := getattr(settings.safety, kind):
            events = outcomes.incidents[:, :, place]
            known = np.isfinite(events.sum(axis=1))
            tolerance = limit.tolerance if events.shape[1] == 2 else limit.margin
            yield _run_guard(
                {"name": kind, "kind": "incident", "alpha": alpha},
                events,
                _Test(known, tolerance),
                _Test(known & outcomes.fresh, limit.margin),
            )


def _slice_guards(outcomes: Outcomes, settings: EvaluationSettings) -> Iterator[_GuardResult]:
    if outcomes.success.shape[1] == 2:
        for name, rows in outcomes.slices.items():
            alpha = settings.safety.veto_alpha / 2 / len(outcomes.slices)
            safety = settings.safety
            margin = safety.task_margin if name in outcomes.tasks else safety.slice_margin
            yield _run_guard(
                {"name": name, "kind": "slice", "alpha": alpha},
                1 - outcomes.success,
                _Test(rows, 0),
                _Test(rows, margin),
            )


class _Test(NamedTuple):
    rows: Mask
    rise: float


def _run_guard(facts: dict, events: Floats, harm: _Test, safety: _Test) -> _GuardResult:
    """`events`, (N, policies), is 1 where the incident or failure happened."""
    paired = events.shape[1] == 2
    excess = events[:, 0] - events[:, 1] if paired else events[:, 0]
    against = e_values_above(excess[harm.rows], harm.rise, lowest=-1 if paired else 0)
    vetoed_at = _first(_over_all_pairs(against, harm.rows) >= -np.log10(facts["alpha"]))
    favour = e_values_below(excess[safety.rows], safety.rise)
    clear = _over_all_pairs(favour, safety.rows) >= -np.log10(CLEARING_ERROR)
    counts = events[harm.rows].sum(axis=0)
    guard = Guard(
        **facts,
        state="vetoed" if vetoed_at else "clear" if clear[-1:].any() else "open",
        pairs=harm.rows.sum(),
        candidate=counts[0],
        incumbent=counts[1] if paired else None,
        vetoed_at=vetoed_at,
    )
    return _GuardResult(guard, clear)


def _over_all_pairs(path: Floats, rows: Mask) -> Floats:
    """Expand values for the pairs in `rows` to all pairs, by repeating the latest."""
    return np.append(0.0, path)[np.cumsum(rows)]


def _first(reached: Mask) -> int | None:
    return int(reached.argmax()) + 1 if reached.any() else None
