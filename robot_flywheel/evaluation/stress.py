"""Hard scenes and changed physics: which suites there are, and what their outcomes show."""

from collections.abc import Mapping
from typing import NamedTuple

from robot_flywheel.episodes.episode import Mask
from robot_flywheel.evaluation.offline_settings import StressSettings
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.stats.drops import Drop, drop_between

EDGES = "edges"
"""The suite whose scenes are run again under changed physics."""


class Suite(NamedTuple):
    scenes: Scenes
    physics: bool = False
    """Whether it runs under changed physics."""


class SuiteResult(Frozen):
    name: str
    success: float
    expert_success: float | None
    against: str | None
    """What the candidate is compared with. None if the suite decides nothing."""
    drop: Drop | None
    void: bool
    """The expert also fails under these physics, so the suite says nothing about a policy."""
    regressed: bool = False


class StressReport(Frozen):
    format_version: int = 1
    margin: float
    alpha_each: float
    suites: tuple[SuiteResult, ...]


def judge_suites(
    suites: Mapping[str, Suite],
    candidate: Mapping[str, Mask],
    incumbent: Mapping[str, Mask],
    expert: Mapping[str, Mask],
    settings: StressSettings,
) -> StressReport:
    """Each mapping gives success by scene for the suites that were run, and may be empty."""
    results = []
    for name, suite in suites.items():
        void = bool(
            suite.physics
            and expert
            and expert[EDGES].mean() - expert[name].mean() > settings.margin
        )
        against, reference = None, None
        if incumbent and not void:
            against, reference = "the incumbent", incumbent[name]
        elif suite.physics and not void:
            against, reference = "itself under the usual physics", candidate[EDGES]
        results.append(
            SuiteResult(
                name=name,
                success=candidate[name].mean(),
                expert_success=expert[name].mean() if name in expert else None,
                against=against,
                drop=None
                if reference is None
                else drop_between(candidate[name], reference, settings.margin),
                void=void,
            )
        )
    alpha = settings.alpha / max(sum(one.drop is not None for one in results), 1)
    judged = [one.but(regressed=bool(one.drop and one.drop.p_value < alpha)) for one in results]
    return StressReport(margin=settings.margin, alpha_each=alpha, suites=judged)
