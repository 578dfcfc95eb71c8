"""What `flywheel compare` answers."""

from pydantic import Field

from robot_flywheel.schema import Frozen
from robot_flywheel.stats.difference import Difference
from robot_flywheel.stats.rates import Rate
from robot_flywheel.stats.sequential import Verdict


class PolicyRate(Rate):
    """The success rate, or mean score, of one policy in one group, with a 95% interval."""

    group: str | None
    policy: str
    successes: int = Field(description="Trials with the top score.")
    aborted: int = Field(description="Trials cut short, which count as failures.")


class Comparison(Frozen):
    group: str | None
    verdict: Verdict = Field("inconclusive", description="The candidate against the baseline.")
    stopped_at: int | None = Field(None, description="The pair, from 1, that decided it.")
    paired: bool = False
    pairs: int = Field(0, description="Scenes that both policies ran.")
    wins: int = Field(0, description="Of those scenes, the ones where the candidate did better.")
    losses: int = Field(0, description="And where it did worse.")
    p_value: float | None = Field(None, description="If unpaired: the lesser one-sided p-value.")
    gap: Difference | None = Field(None, description="Candidate minus baseline, over every row.")
    more_trials: int | None = Field(None, description="Of each policy, if inconclusive.")
    warnings: tuple[str, ...] = ()
    differences: tuple[float, ...] = Field((), exclude=True, description="The pairs tested.")


class Findings(Frozen):
    baseline: str | None
    candidate: str | None
    alpha: float
    graded: bool = Field(description="Whether any score lies between failure and success.")
    rates: tuple[PolicyRate, ...]
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]


class Ranking(Frozen):
    group: str | None
    correlation: float | None
    mmrv: float | None
    real: tuple[float, ...]
    simulated: tuple[float, ...]
    warnings: tuple[str, ...] = ()
