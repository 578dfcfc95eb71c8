"""How much of people's time a cycle may ask for, and how it is shared."""

from pydantic import Field

from robot_flywheel.schema import Frozen


class TriageSettings(Frozen):
    label_budget: int = Field(
        80, ge=0, description="The most episodes to label in a cycle. With 0, triage picks none."
    )
    correction_budget: int = Field(
        40, ge=0, description="The corrections wanted in a cycle, takeovers included."
    )
    false_alarm_rate: float = Field(
        0.05,
        gt=0,
        lt=1,
        description="The share of a release's successes that its score may flag as suspect.",
    )
    confidence_threshold: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Episodes with a confidence under this are picked after failures and suspects.",
    )
    audit_share: float = Field(
        0.25,
        ge=0,
        le=1,
        description="The share of the label budget drawn at random, if outcomes are unknown.",
    )
    failures_first: bool = Field(
        True, description="If false, the whole batch is drawn at random, as a baseline for a study."
    )
    learns: bool = Field(
        True,
        exclude_if=bool,
        description="Whether triage learns from known outcomes and annotators' onsets.",
    )

    @property
    def audit_places(self) -> int:
        least = int(self.audit_share > 0 and self.label_budget > 1)
        return max(round(self.label_budget * self.audit_share), least)
