"""A mapping applied to the columns that one log has."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.lerobot.info import CONFIDENCE, SUCCESS, TAKEOVER
from robot_flywheel.episodes.logs.log_camera import LogCamera
from robot_flywheel.episodes.mapping import TableMapping, channel_key
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sheets.sheet import column_key

MAX_VALUES = 50_000_000
"""Frames times columns, in one log."""

_USUAL = {
    "episode": ("episode", "episode_index"),
    "marker": (),
    "takeover": ("takeover", *TAKEOVER),
    "success": (SUCCESS,),
    "confidence": (CONFIDENCE,),
}
_FACTS = ("robot", "operator", "release", "scene")


@dataclass(frozen=True)
class Layout:
    channels: dict[str, dict[str, str]]
    """For each channel, `action` among them, each element's name to its column."""
    signals: dict[str, str]
    """The columns of those of marker, takeover, success and confidence that the log has."""
    facts: dict[str, str]
    """Likewise for text: episode, robot, operator, release, scene and conditions.NAME."""

    @property
    def elements(self) -> list[str]:
        return [column for channel in self.channels.values() for column in channel.values()]

    @property
    def sensed(self) -> list[str]:
        commands = set(self.channels["action"].values())
        return [column for column in self.elements if column not in commands] or self.elements

    @property
    def numeric(self) -> list[str]:
        return list(dict.fromkeys([*self.elements, *self.signals.values()]))


class Log(NamedTuple):
    """The columns that a layout uses, each as (T,). A missing number is NaN."""

    layout: Layout
    seconds: Floats
    zero: datetime | None
    """The moment at which `seconds` is 0, if the log says. It may lack a zone."""
    numbers: dict[str, Floats]
    texts: dict[str, NDArray[np.str_]]
    findings: list[Finding]
    silent: frozenset[str] = frozenset()
    """The columns of a bag's topics that had no message."""
    cameras: Mapping[str, LogCamera] = {}


def lay_out(mapping: TableMapping, columns: Sequence[str], where: str) -> Layout:
    """`columns` are spelled as `column_key` spells them, and leave out the time."""
    ignored = {column for pattern in mapping.ignore for column in _match(pattern, columns, where)}
    free = [column for column in columns if column not in ignored]
    signals = {}
    for role, usual in _USUAL.items():
        if declared := getattr(mapping, role):
            signals[role] = _single(declared, columns, where)
        elif found := [column for column in usual if column in free]:
            signals[role] = found[0]
    facts = {name: name for name in free if name in _FACTS or name.startswith("conditions.")}
    if (episode := signals.pop("episode", None)) and not mapping.marker:
        facts["episode"] = episode

    # A wildcard takes only what nothing else has claimed, so that `*` means "the rest".
    claimed = ignored | {*signals.values(), *facts.values()}
    usual_action = ["action"] if any(is_under(one, "action") for one in free) else []
    wanted = {"action": mapping.action or usual_action}
    wanted |= {channel_key(name): patterns for name, patterns in mapping.observations.items()}
    if not mapping.observations:
        keys = (".".join(one.split(".")[:2]) for one in free if one.startswith("observation."))
        wanted |= {key: [key] for key in keys}
    if len(wanted) == 1:
        raise InputError(
            f"{where} has no column like observation.state.NAME. Say which columns are observed, "
            "as in --observation 'Speed_*,Tool', and which one numbers the attempts, with "
            f"--episode. {choices('', columns)}"
        )
    channels = {}
    for key, patterns in wanted.items():
        channels[key] = _elements(patterns, columns, ignored, claimed, where)
        claimed |= set(channels[key].values())
    return Layout(channels, signals, facts)


def check_values(frames: int, columns: int, where: str) -> None:
    if frames * columns > MAX_VALUES:
        raise InputError(
            f"{where} gives {frames:,} frames of {columns:,} columns, and the limit is "
            f"{MAX_VALUES:,} values. Split it into several files, or lower --fps."
        )


def _elements(
    patterns: Sequence[str],
    columns: Sequence[str],
    ignored: set[str],
    claimed: set[str],
    where: str,
) -> dict[str, str]:
    names: dict[str, str] = {}
    for pattern in patterns:
        if renamed := re.fullmatch(r"(.+) as (\S+)", pattern):
            names[_single(renamed[1], columns, where)] = renamed[2]
            continue
        left_out = claimed if "*" in pattern else ignored
        found = [column for column in _match(pattern, columns, where) if column not in left_out]
        if not found:
            raise InputError(f"{where}: every column that fits {pattern!r} is ignored or in use.")
        stem = column_key(pattern).removesuffix(".*")
        names |= {column: column.removeprefix(f"{stem}.") for column in found}
    if len(set(names.values())) < len(names):  # such as positions and velocities of one joint
        return {column: column for column in names}
    return {name: column for column, name in names.items()}


def _single(pattern: str, columns: Sequence[str], where: str) -> str:
    found = _match(pattern, columns, where)
    if len(found) > 1:
        raise InputError(f"{where}: {pattern!r} must be one column. {choices('', found)}")
    return found[0]


def _match(pattern: str, columns: Sequence[str], where: str) -> list[str]:
    key = column_key(pattern)
    # Brackets are common in headers, as in `force [N]`, so only the star is special.
    wild = key.replace("[", "[[]").replace("?", "[?]")
    if found := [one for one in columns if is_under(one, key) or fnmatchcase(one, wild)]:
        return found
    raise InputError(f"{where} has no column {pattern!r}. {choices(key, columns)}")


def is_under(column: str, stem: str) -> bool:
    return column == stem or column.startswith(f"{stem}.")
