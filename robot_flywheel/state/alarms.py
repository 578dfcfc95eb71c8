"""What the production monitor keeps in the record."""

from datetime import date
from typing import Literal, TypeAlias

from pydantic import Field

from robot_flywheel.schema import Frozen

Kind: TypeAlias = Literal["success", "takeovers", "drift", "condition", "release", "fall"]

KEPT = 20
"""How many alarms the record keeps: the latest."""


class Alarm(Frozen):
    number: int = 0
    cycle: int = Field(0, description="The latest cycle when it was raised.")
    kind: Kind
    robots: tuple[str, ...]
    release: str | None
    since: date | None = Field(description="By the episodes' own dates, if they have any.")
    message: str
    ended: bool = Field(False, description="The robot has since changed to the right release.")


class MonitorState(Frozen):
    inputs: str | None = Field(None, description="A digest of the data that it last saw.")
    memory: str | None = Field(None, description="The digest of its baselines and detectors.")
    alarms: tuple[Alarm, ...] = ()
    roll_back: Alarm | None = Field(None, description="A fall that has yet to be acted on.")

    def raised_since(self, earlier: "MonitorState") -> list[Alarm]:
        last = earlier.alarms[-1].number if earlier.alarms else 0
        return [alarm for alarm in self.alarms if alarm.number > last]
