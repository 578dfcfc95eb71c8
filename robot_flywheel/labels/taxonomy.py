"""The words that a project's annotators may use."""

import re

from pydantic import Field, field_validator

from robot_flywheel.episodes.sheets import column_key
from robot_flywheel.schema import Frozen


class Taxonomy(Frozen):
    version: int = Field(
        default=1, ge=1, description="Raise it when a failure mode is added, removed or redefined."
    )
    failure_modes: dict[str, str] = Field(
        default={
            "missed_grasp": "The robot never got hold of the object.",
            "dropped": "The object slipped or fell while it was held.",
            "misplaced": "The object ended in the wrong place or pose.",
            "damaged": "The object was crushed, bent or marked.",
            "collision": "The robot or its load hit something.",
            "stalled": "The robot stopped, dithered or ran out of time.",
            "other": "None of these. Say what happened in the note.",
        },
        min_length=1,
        description="Each way an episode can go wrong: its name, and what annotators are told.",
    )

    @field_validator("failure_modes")
    @classmethod
    def _names_can_be_typed(cls, modes: dict[str, str]) -> dict[str, str]:
        seen: dict[str, str] = {}
        for name in modes:
            # Label Studio would read a $ in a name as a variable.
            if not re.fullmatch(r"\w([\w /-]*\w)?", name):
                raise ValueError(f"rename {name!r}, using letters, digits, spaces, _, - and / only")
            first = seen.setdefault(column_key(name), name)
            if first != name:
                raise ValueError(f"{first!r} and {name!r} read the same in a sheet. Rename one")
        return modes
