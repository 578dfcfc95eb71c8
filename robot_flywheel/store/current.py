"""`releases/current.json`: which releases the robots should run."""

from pydantic import Field

from robot_flywheel.schema import Frozen
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store
from robot_flywheel.store.selection import read_or_blank

CURRENT = f"{folders.RELEASES}/current.json"


class Current(Frozen):
    format_version: int = 1
    revision: int = Field(default=0, description="Rises with every change.")
    production: str | None = None
    canary: str | None = None
    share: float = Field(default=0, ge=0, le=1, description="The canary's share of episodes.")
    digests: dict[str, str] = Field(default={}, description="Of the releases named above.")
    levels: dict[str, str] = Field(default={}, description="How far each has been shown to work.")


def read_current(store: Store) -> tuple[Current, str | None]:
    """With its tag for `swap`. Before the first release it names none."""
    return read_or_blank(store, CURRENT, Current)
