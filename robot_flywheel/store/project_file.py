"""`releases/project.json`: which project the store holds, and what its robots may command.

It is apart from the releases, which never change, because limits do. It is there from `init` on.
"""

from pydantic import Field

from robot_flywheel.schema import Frozen
from robot_flywheel.store import folders

PROJECT_FILE = f"{folders.RELEASES}/project.json"


class Bounds(Frozen):
    """Of one element of the action, in its own unit. None is no limit."""

    low: float | None = None
    high: float | None = None
    step: float | None = Field(None, description="The most change from one step to the next.")


class ProjectFile(Frozen):
    format_version: int = 1
    id: str | None = Field(None, description="Differs for a new project in the same place.")
    action_limits: dict[str, Bounds] = Field({}, description="By the action's name.")
    inputs: str = Field("", description="A digest of the settings that the limits came from.")
