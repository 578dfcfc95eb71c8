"""The words that a project's annotators may use, and how they changed between versions."""

import re
from collections.abc import Mapping
from typing import Literal, Self, TypeAlias, get_args

from pydantic import Field, field_validator, model_validator

from robot_flywheel.errors import choices
from robot_flywheel.labels.label import NEW_FAILURE_MODE, Track
from robot_flywheel.schema import Frozen
from robot_flywheel.sheets.sheet import column_key

Group: TypeAlias = Literal[
    "failure_modes", "phases", "events", "gripper_states", "materials", "lighting"
]
Successors: TypeAlias = str | tuple[str, ...] | None
"""What became of a class: one name if renamed or merged, several if split, none if removed."""

TRACKS: Mapping[Track, Group] = {"phase": "phases", "event": "events", "gripper": "gripper_states"}
"""The groups whose classes are marked on frames."""
CHOICES: Mapping[str, Group] = {
    "failure_mode": "failure_modes",
    "material": "materials",
    "lighting": "lighting",
}
"""The fields of a label that hold one class for the whole episode."""


class Taxonomy(Frozen):
    version: int = Field(
        default=1, ge=1, description="Raise it when a class is added, removed or redefined."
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
    phases: dict[str, str] = Field(
        default={
            "reach": "Moving towards the object.",
            "grasp": "Taking hold of it.",
            "carry": "Moving with it.",
            "place": "Putting it down and letting go.",
        },
        description="The parts of the job, marked as ranges of frames. Empty asks for none.",
    )
    events: dict[str, str] = Field(
        default={
            "contact": "The robot or its load touches something.",
            "grasped": "The hold on the object becomes firm.",
            "released": "The object leaves the gripper.",
        },
        description="Grasp and contact events, marked on frames. Empty asks for none.",
    )
    gripper_states: dict[str, str] = Field(
        default={
            "open": "Open, and holding nothing.",
            "holding": "Closed on the object.",
            "closed_empty": "Closed on nothing.",
        },
        description="The gripper's states, marked as ranges of frames. Empty asks for none.",
    )
    materials: dict[str, str] = Field(
        default={
            "rigid": "It keeps its shape when gripped.",
            "deformable": "It bends or dents when gripped.",
            "fragile": "It breaks when gripped too hard.",
        },
        description="What the object can be made of. Empty asks for none.",
    )
    lighting: dict[str, str] = Field(
        default={
            "normal": "Evenly lit.",
            "dim": "Too dark to see the object well.",
            "glare": "Reflections or bright light hide part of the scene.",
        },
        description="How the scene can be lit. Empty asks for none.",
    )
    keypoints: dict[str, str] = Field(
        default={},
        description="Points on the object, marked on an episode's first frame. Needs a camera.",
    )
    landmarks: dict[str, str] = Field(
        default={},
        description="Fixed points of the cell, marked on a few frames to calibrate the camera.",
    )
    changes: dict[int, dict[Group, dict[str, Successors]]] = Field(
        default={},
        description="By version and group, what became of each old class: a name if it was "
        "renamed or merged, a list if it was split, null if it was removed.",
    )

    def classes(self, group: Group) -> dict[str, str]:
        """Today's names, and what annotators are told about each."""
        return dict(getattr(self, group))

    @property
    def points(self) -> dict[str, str]:
        """The keypoints, then the landmarks."""
        return self.keypoints | self.landmarks

    def names(self, group: Group, since: int) -> list[str]:
        """Every name that a label of version `since` may hold: today's, then retired ones."""
        retired = [old for _, renames in self._changes(group, since) for old in renames]
        built_in = [NEW_FAILURE_MODE] if group == "failure_modes" else []
        return list(dict.fromkeys([*self.classes(group), *built_in, *retired]))

    def follow(self, group: Group, name: str, since: int) -> str | int:
        """Today's name for a class of version `since`, or the version that split or removed it."""
        for version, renames in self._changes(group, since):
            successors = _listed(renames.get(name, name))
            if len(successors) != 1:
                return version
            (name,) = successors
        return name

    def _changes(self, group: Group, since: int) -> list[tuple[int, dict[str, Successors]]]:
        return [(v, self.changes[v].get(group, {})) for v in sorted(self.changes) if v > since]

    @field_validator(*get_args(Group), "keypoints", "landmarks")
    @classmethod
    def _names_can_be_typed(cls, classes: dict[str, str]) -> dict[str, str]:
        seen: dict[str, str] = {}
        for name in classes:
            # Label Studio would read a $ in a name as a variable.
            if not re.fullmatch(r"\w([\w /-]*\w)?", name):
                raise ValueError(f"rename {name!r}, using letters, digits, spaces, _, - and / only")
            if column_key(name) in ("unsure", column_key(NEW_FAILURE_MODE)):
                raise ValueError(f"annotators can always answer {name!r}. Remove it")
            first = seen.setdefault(column_key(name), name)
            if first != name:
                raise ValueError(f"{first!r} and {name!r} read the same in a sheet. Rename one")
        return classes

    @model_validator(mode="after")
    def _points_can_be_typed(self) -> Self:
        for name in self.points:
            if re.search(r"(^| )[\d/-]", name):
                raise ValueError(f"{name!r} would be read as a position. Join its words with _")
        for name in self.landmarks:
            if column_key(name) in map(column_key, self.keypoints):
                raise ValueError(f"{name!r} is both a keypoint and a landmark. Rename one")
        return self

    @model_validator(mode="after")
    def _changes_lead_to_today(self) -> Self:
        for version, groups in self.changes.items():
            if not 2 <= version <= self.version:
                raise ValueError(
                    f"changes lists version {version}, and the taxonomy's is {self.version}. List "
                    "a change under the version that made it, from 2, and raise `version` to match"
                )
            for group, renames in groups.items():
                known = self.names(group, version)
                for old, successor in renames.items():
                    if unknown := [new for new in _listed(successor) if new not in known]:
                        raise ValueError(
                            f"changes.{version}.{group} turns {old!r} into {unknown[0]!r}, "
                            f"which is not in {group}. {choices(unknown[0], known)}"
                        )
        return self


def _listed(successors: Successors) -> tuple[str, ...]:
    return (successors,) if isinstance(successors, str) else successors or ()
