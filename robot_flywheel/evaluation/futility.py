"""When more pairs are not worth running: the test is futile, or a canary can take over.

Neither is a verdict. Stopping early promotes nobody, so the gate's error rates still hold.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from robot_flywheel.evaluation.gate import Ruling, rule
from robot_flywheel.evaluation.pairs import Outcomes
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.forecast import Score, chance_of_gain, chance_of_verdict
from robot_flywheel.stats.sequential import GATE_WEIGHTS, WEIGHTS

_LIKELY, _SOON = 0.25, 500
"""Trials go on while they have this chance of a promotion. A canary goes on while it has of a veto
within that many pairs, since a veto bars an override and tells the next cycle what to mend.
"""
_REJECTION = 0.1
"""Trials go on while they have this chance of one. It is lower, because a canary would run that
candidate with nobody beside it, and may not record its incidents.
"""
_POWER_LOST = 0.03
"""The most that a handover may lower the chance of a promotion."""
_LEAST_PAIRS = 20
"""With fewer, a forecast is mostly its prior."""


class EarlyStop(Frozen):
    reason: Literal["no gain", "no verdict", "canary"]
    pairs_left: int = Field(description="The pairs that the forecast was about.")
    limit: float = Field(description="The gain that is ruled out, or else the chance not reached.")

    @property
    def futile(self) -> bool:
        return self.reason != "canary"

    def describe(self) -> str:
        if self.reason == "no gain":
            return f"A gain of {100 * self.limit:g} points or more is ruled out."
        chance = f"under a {100 * self.limit:g}% chance of showing it better"
        kind = "pairs" if self.futile else "pairs of trials"
        return f"Another {self.pairs_left:,} {kind} have {chance}."


def futility(outcomes: Outcomes, left: int, settings: EvaluationSettings) -> EarlyStop | None:
    """Why `left` more pairs are not worth running."""
    stop = _futile(_score(outcomes), left, settings) if _can_forecast(outcomes, settings) else None
    # Once success is settled, the pairs that remain are for the guards.
    if stop is None or (ruling := rule(outcomes, settings)).success.verdict != "inconclusive":
        return None
    return stop if _chance_of_veto(outcomes, ruling, min(left, _SOON)) < _LIKELY else None


def end_of_trials(
    outcomes: Outcomes, left: int, canary: int, settings: EvaluationSettings
) -> EarlyStop | None:
    """Why the plan's `left` scenes need not be run, if `canary` pairs could follow them."""
    if not _can_forecast(outcomes, settings):
        return None
    score = _score(outcomes)
    if _chance(score.reversed, left, settings) >= _REJECTION:
        return None
    stop = futility(outcomes, left + canary, settings) or _handover(score, left, canary, settings)
    if stop is None or (ruling := rule(outcomes, settings)).success.verdict != "inconclusive":
        return None
    must_clear = (
        one
        for one in ruling.guards
        if one.name in outcomes.tasks or (one.kind == "incident" and one.pairs)
    )
    if not stop.futile and any(one.state != "clear" for one in must_clear):
        return None
    return stop if _chance_of_veto(outcomes, ruling, left) < _REJECTION else None


def _can_forecast(outcomes: Outcomes, settings: EvaluationSettings) -> bool:
    """A first release's trials go on: they set its level, and its failures are corrected next."""
    paired = outcomes.success.shape[1] == 2
    return bool(settings.futility and paired and outcomes.fresh.sum() >= _LEAST_PAIRS)


def _score(outcomes: Outcomes) -> Score:
    return Score.of((outcomes.success[:, 0] - outcomes.success[:, 1])[outcomes.fresh])


def _chance(score: Score, more: int, settings: EvaluationSettings) -> float:
    return chance_of_verdict(score, more, settings.alpha, GATE_WEIGHTS)


def _futile(score: Score, left: int, settings: EvaluationSettings) -> EarlyStop | None:
    if chance_of_gain(score, settings.min_gain) < settings.futility:
        return EarlyStop(reason="no gain", pairs_left=left, limit=settings.min_gain)
    if _chance(score, left, settings) < settings.futility:
        return EarlyStop(reason="no verdict", pairs_left=left, limit=settings.futility)
    return None


def _handover(
    score: Score, left: int, canary: int, settings: EvaluationSettings
) -> EarlyStop | None:
    """A short canary cannot make up for the pairs that the trials leave out."""
    if not canary or _chance(score, left, settings) >= _LIKELY:
        return None
    alone = _chance(score, canary, settings)
    if alone < max(settings.futility, _chance(score, left + canary, settings) - _POWER_LOST):
        return None
    return EarlyStop(reason="canary", pairs_left=left, limit=_LIKELY)


def _chance_of_veto(outcomes: Outcomes, ruling: Ruling, left: int) -> float:
    """The likeliest. An incident's tolerance is taken as 0, which errs towards more pairs."""
    chances = [0.0]
    for guard in (one for one in ruling.guards if one.pairs):
        if guard.kind == "incident":
            events = outcomes.incidents[:, :, INCIDENTS.index(guard.name)]
            rows = np.isfinite(events.sum(axis=1))
        else:
            events, rows = 1 - outcomes.success, outcomes.slices[guard.name]
        score = Score.of(events[rows, 0] - events[rows, 1])
        more = round(left * rows[outcomes.fresh].mean())
        chances.append(chance_of_verdict(score, more, guard.alpha, WEIGHTS))
    return max(chances)
