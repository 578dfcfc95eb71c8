"""A strategy, and its results on one seed."""

from collections.abc import Mapping
from operator import not_
from typing import Any, Literal, TypeAlias

from pydantic import Field

from robot_flywheel.schema import Frozen

TARGET = 0.95
"""The success for which effort is counted."""

Sections: TypeAlias = Mapping[str, Mapping[str, Any]]


class Method(Frozen):
    """Everything that decides what is learned."""

    first: Sections = Field({}, description="Changes to the settings of the first policy.")
    then: Sections = Field({}, description="Changes from the first triage on.")
    people: Literal["as described", "noisy", "biased"] = "as described"
    checks: bool = Field(True, description="Whether labels and corrections are checked.")
    supervised_minutes: float = Field(
        0, description="If any, there is no triage: operators watch ordinary work for this long."
    )
    gated: bool = Field(
        False, exclude_if=not_, description="If not, every candidate goes to production."
    )
    explore: bool = Field(False, exclude_if=not_, description="As `demo --explore`.")
    outcomes_only: bool = Field(False, exclude_if=not_, description="As `demo --outcomes-only`.")

    @property
    def explores(self) -> bool:
        """It then has the demo's settings for that, with `then` over them."""
        return self.explore or self.outcomes_only or "exploration" in self.then


class Strategy(Frozen):
    name: str
    method: Method = Method()
    cycles: int = 2
    persists: int = Field(0, description="It goes on to this many until it reaches the target.")
    learns_for: int | None = Field(None, description="After these cycles its policy is left alone.")


class Step(Frozen):
    """A release's true success, and what had been spent when it went to the site."""

    success: float
    corrections: int = 0
    human_minutes: float = 0
    cpu_s: float = 0
    extra_failures: float = Field(0, exclude_if=not_, description="Of exploring, as estimated.")
    conclusion: str | None = Field(None, description="Of the cycle that led to it.")


class StrategyRun(Frozen):
    format_version: int = 1
    steps: tuple[Step, ...] = Field(description="The first policy, then one for each cycle.")

    @property
    def at_target(self) -> Step | None:
        return next((step for step in self.steps if step.success >= TARGET), None)

    def as_far_as(self, strategy: Strategy) -> "StrategyRun | None":
        """Cut to where the strategy stops, or None if it has further to go."""
        for cycles in range(strategy.cycles, len(self.steps)):
            part = self.but(steps=self.steps[: cycles + 1])
            if part.at_target or cycles >= strategy.persists:
                return part
        return None


def merged(*changes: Sections) -> Sections:
    sections = sorted({name for one in changes for name in one})
    return {s: {k: v for one in changes for k, v in one.get(s, {}).items()} for s in sections}
