"""The runs in the logs that a person names, as they were logged."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Channel
from robot_flywheel.episodes.episode import Episode, Floats, Ints
from robot_flywheel.episodes.logs.attempts import Attempts
from robot_flywheel.episodes.logs.layout import Log
from robot_flywheel.episodes.logs.table import read_text_table
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.motion import STATE
from robot_flywheel.episodes.opening import recordings_at, store_of
from robot_flywheel.episodes.recording import Recording, read_recording
from robot_flywheel.episodes.sidecar import read_sidecars, sidecar_keys, with_units
from robot_flywheel.errors import InputError

SHEETS = (".csv", ".tsv", ".xlsx")
MAX_PERIOD_S = 1.0
_ROW = "observation.row"


@dataclass(frozen=True, eq=False)
class LoggedRun:
    name: str
    label: str
    """What its log calls it."""
    robot: str | None
    times: Floats
    """(T,) seconds from its first row."""
    action: Channel
    commands: Floats
    state: Channel
    states: Floats
    rows: Ints | None
    """(T,) rows of its sheet, if it came from one."""


class Source(NamedTuple):
    """One log or dataset."""

    path: Path
    key: str
    """Its path below the folder that was named."""
    runs: list[LoggedRun]
    sheet: tuple[Log, str] | None
    """A sheet's parsed columns, and the name of its column of times."""
    damage: list[str]
    """Why episodes could not be read."""


def read_sources(paths: Sequence[Path], mapping: TableMapping | None = None) -> list[Source]:
    found: dict[Path, Source] = {}
    for path in paths:
        for key in recordings_at(path):
            where = (path.parent if path.is_file() else path) / key
            if where.resolve() not in found:
                found[where.resolve()] = _read(path, key, where, mapping)
    return list(found.values())


def _read(named: Path, key: str, path: Path, mapping: TableMapping | None) -> Source:
    sheet = None
    if path.is_file() and path.suffix.lower() in SHEETS:
        recording, sheet = _open_sheet(path, mapping)
    else:
        recording = read_recording(store_of(named), key, mapping)
    action, state = recording.channels.action, recording.channels.observations.get(STATE)
    if state is None or not action.names:
        raise InputError(
            f"{path} needs commands in columns like action.NAME, and joint positions in columns "
            f"like {STATE}.NAME. Rename them, or name them with --action and --observation."
        )
    if recording.channels.fps < 1 / MAX_PERIOD_S:
        raise InputError(
            f"{path} has a row every {1 / recording.channels.fps:.3g} s, and the limit is "
            f"{MAX_PERIOD_S:g} s. If its times are not in seconds, give --time-unit."
        )
    key = key or path.resolve().name
    stem = key.removesuffix(path.suffix) if path.is_file() else key
    runs, damage = [], []
    for one in recording.unchecked():
        if not isinstance(one, Episode):
            damage += [f"{path}: {one.message}"] if one.damaging else []
            continue
        times = one.timestamps.astype(float) - float(one.timestamps[0])
        label = one.origin.name or str(one.index)
        name = stem if len(recording.indices) == 1 else f"{stem}, episode {label}"
        if not (forwards := np.diff(times) >= 0).all():
            raise InputError(
                f"{path}: in {name}, time is missing or runs backwards after "
                f"{times[forwards.argmin()]:g} s. Sort the rows, or number the runs in a column "
                "called episode."
            )
        rows = one.observations[_ROW][:, 0].astype(int) if sheet else None
        commands, states = one.action.astype(float), one.observations[STATE].astype(float)
        runs.append(
            LoggedRun(name, label, one.origin.robot, times, action, commands, state, states, rows)
        )
    return Source(path, key, runs, sheet, damage)


def _open_sheet(path: Path, mapping: TableMapping | None) -> tuple[Recording, tuple[Log, str]]:
    """As `read_recording`, with each frame's row as a channel, so that it can be written back."""
    sidecars = read_sidecars(store_of(path), sidecar_keys(path.name, is_file=True))
    merged = TableMapping()
    for layer in (*(sidecar.mapping for sidecar in sidecars.values()), mapping):
        merged = layer.over(merged) if layer else merged
    with path.open("rb") as stream:
        log = read_text_table(stream, merged, str(path))
    log.layout.channels[_ROW] = {"row": _ROW}
    log.numbers[_ROW] = np.arange(len(log.seconds), dtype=float)
    source = Attempts(log, merged.fps, path.stem, str(path))
    units = {key: each[0] if len(each) == 1 else each for key, each in merged.units.items()}
    source.channels = with_units(source.channels, units, f"The mapping of {path}")
    return Recording(source, sidecars), (log, merged.time)
