"""How `flywheel trial` selects a robot's next episode, and how the robot answers.

The selection names the releases, so it lies with the keys. The reply is hidden, so it is no
delivery.
"""

import re
from contextlib import suppress
from typing import Literal, TypeVar

from pydantic import Field

from robot_flywheel.errors import InputError
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing, Store

BEAT_S = 0.5
"""How often a trial session renews its selection, to show that it is still running."""

M = TypeVar("M", bound=Frozen)


class ReleaseRef(Frozen):
    version: str
    digest: str


class Trial(Frozen):
    token: str = Field(description="New for each selection. It is good for one episode.")
    scene: str
    code: str
    arms: dict[str, ReleaseRef] = Field(
        description="All are loaded, so that no delay tells them apart."
    )
    operator: str | None = None
    task: str | None = Field(None, exclude_if=lambda task: task is None)


class Selection(Frozen):
    format_version: int = 1
    trial: Trial | None = None
    beat: int = 0


class Reply(Frozen):
    format_version: int = 1
    token: str = ""
    state: Literal["ready", "started", "refused"] = "ready"


def check_robot_name(name: str) -> str:
    """It becomes part of keys."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"Name the robot with letters, digits, '-' and '.', not {name!r}.")
    return name


def selection_key(robot: str) -> str:
    return f"{folders.TRIAL_KEYS}/.selected/{robot}.json"


def reply_key(robot: str) -> str:
    return f"{folders.OUTCOMES}/.selected/{robot}.json"


def read_or_blank(store: Store, key: str, model: type[M]) -> tuple[M, str | None]:
    """With its tag for `swap`."""
    with suppress(Missing):
        data, tag = store.read(key)
        return parse_json(model, data, store.locate(key)), tag
    return model(), None


def read_to_replace(store: Store, key: str, model: type[M]) -> tuple[M, str | None]:
    """As `read_or_blank`, but a damaged file is blank too, so that it is written again."""
    tag = None
    with suppress(Missing, InputError):
        data, tag = store.read(key)
        return parse_json(model, data, key), tag
    return model(), tag
