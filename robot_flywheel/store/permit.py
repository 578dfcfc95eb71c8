"""`releases/exploration.json`: which robots may explore, how far and how often.

It is apart from `current.json`, in which robots of version 0.1.0 refuse a key that they do not
know. They never read this file, and so never explore.
"""

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from robot_flywheel.schema import Frozen
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store
from robot_flywheel.store.selection import read_or_blank

PERMIT = f"{folders.RELEASES}/exploration.json"


class Allowance(Frozen):
    """Of one robot's exploring episodes in the period."""

    received: NonNegativeInt = Field(description="Those that the flywheel has.")
    limit: NonNegativeInt = Field(description="The most that it may have run, those included.")


class Permit(Frozen):
    """By default it allows nothing."""

    format_version: int = 1
    revision: int = Field(0, description="Rises with every change.")
    period: int = Field(0, description="When it changes, robots begin their counts again.")
    release: str | None = Field(None, description="The only one that may explore.")
    share: float = Field(0, ge=0, lt=1, description="The chance that an episode explores.")
    deviation: dict[str, NonNegativeFloat] = Field({}, description="By the action's name.")
    allowances: dict[str, Allowance] = Field({}, description="By robot. Others do not explore.")


def read_permit(store: Store) -> tuple[Permit, str | None]:
    """With its tag for `swap`."""
    return read_or_blank(store, PERMIT, Permit)
