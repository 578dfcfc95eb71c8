"""How far a release may be trusted, and under which conditions that was shown."""

from typing import Literal, TypeAlias, get_args

from pydantic import Field, model_validator

from robot_flywheel.schema import Frozen

Level: TypeAlias = Literal["not deployable", "shadow", "supervised", "autonomous"]
LEVELS: tuple[Level, ...] = get_args(Level)
"""Lowest first."""


class LevelSettings(Frozen):
    supervised: float = Field(
        0.7,
        gt=0,
        lt=1,
        description="The success rate that a release must be shown to exceed to run under "
        "supervision. A first release is promoted at this level.",
    )
    autonomous: float = Field(0.9, gt=0, lt=1, description="The same, to run unattended.")
    max_harm_rate: float = Field(
        0.05,
        gt=0,
        le=1,
        description="To run unattended, collisions and damage must be shown rarer than this, "
        "where they are recorded.",
    )

    @model_validator(mode="after")
    def _rise(self) -> "LevelSettings":
        if self.autonomous < self.supervised:
            raise ValueError("autonomous asks for less than supervised. Raise it")
        return self

    def level(self, success_low: float, harm_high: float | None) -> Level:
        if success_low >= self.autonomous and (harm_high or 0) <= self.max_harm_rate:
            return "autonomous"
        return "supervised" if success_low >= self.supervised else "shadow"


class SliceGrade(Frozen):
    level: Level
    n: int
    success_low: float = Field(description="The lower confidence bound on success.")
    harm_high: float | None = Field(description="The upper bound on collisions and damage.")


class Grade(Frozen):
    level: Level = "shadow"
    reason: str = "Nothing is known of it at the site."
    conditions: dict[str, SliceGrade] = Field(
        {}, description="Each slice that it ran in, on its own."
    )
    unproven: bool = Field(False, description="A person put it into production by override.")
