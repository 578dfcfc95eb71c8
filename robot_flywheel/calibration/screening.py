"""Leaving out, by name, what is damaged, blocked or tells nothing, and splitting the rest."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.read_logs import LoggedRun
from robot_flywheel.calibration.tracks import (
    MIN_ROWS,
    Stretch,
    Track,
    duration,
    evenly,
    period_of,
    spans,
)
from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.episodes.integrity import GAP_PERIODS
from robot_flywheel.errors import InputError
from robot_flywheel.schema import Frozen

VALIDATION_SHARE = 0.2
_FEWEST_ROWS = 100
_STILL_S = 0.4


class LeftOut(Frozen):
    kind: Literal["blocked", "still", "damaged", "duplicate", "uncommanded"] = Field(
        description="Why."
    )
    run: str | None = Field(None, description="The run, or null for all of them.")
    joint: str | None = Field(None, description="The joint, or null for all of them.")
    seconds: tuple[tuple[float, float], ...] = Field((), description="When, if not throughout.")
    message: str = Field(description="The same in words.")


def screen(
    runs: Sequence[LoggedRun], simulator: JointSimulator, asked: Sequence[str]
) -> tuple[list[Track], list[str], list[LeftOut]]:
    """The tracks to use, the joints that they tell about, and what was left out."""
    left_out: list[LeftOut] = []
    tracks = list(_sound(runs, simulator, left_out))
    if (rows := sum(len(track.times) for track in tracks)) < _FEWEST_ROWS:
        why = f" {left_out[0].message}" if left_out else ""
        raise InputError(f"The logs have {rows} usable rows, and {_FEWEST_ROWS} are needed.{why}")
    width = max(4, round(_STILL_S / period_of(map(Stretch.whole, tracks))))
    joints, moving = [], np.zeros(len(tracks), bool)
    for column, joint in enumerate(simulator.wiring.joints):
        positions = [track.states[:, column] for track in tracks]
        band = _band(positions)
        still = [_still(position, width, band) for position in positions]
        moves = np.array([np.ptp(position) > 2 * band for position in positions])
        drives = simulator.drives.items()
        own = [name for name, drive in drives if drive.joint == simulator.model.joint(joint).id]
        commanded = [name for name in own if name in simulator.wiring.actuators]
        blocked = (
            list(_blocked(tracks, simulator, column, commanded[0], still)) if commanded else []
        )
        if joint in asked:
            left_out += blocked
            if own and not commanded:
                message = f"{joint} is left out: its commands are not in the logs."
                left_out.append(LeftOut(kind="uncommanded", joint=joint, message=message))
            elif not moves.any():
                message = f"{joint} is left out: it never moves, so it tells nothing."
                left_out.append(LeftOut(kind="still", joint=joint, message=message))
            else:
                joints.append(joint)
                moving |= moves
        for track in tracks if joint not in joints else ():
            track.usable[:, column] = False
    if not joints:
        raise InputError(
            f"No joint can be fitted. {' '.join(one.message for one in left_out[-6:])} "
            "`flywheel excite` writes a routine to record."
        )
    for track in (track for track, moves in zip(tracks, moving, strict=True) if not moves):
        message = f"{track.name} is left out: nothing moves in it."
        left_out.append(LeftOut(kind="still", run=track.name, message=message))
    kept = [one for one, moves in zip(tracks, moving, strict=True) if moves and one.usable.any()]
    return kept, joints, left_out


def split(tracks: Sequence[Track]) -> tuple[list[Stretch], list[Stretch]]:
    """Training and validation: by whole runs, or if they are few or lopsided, each one's end."""
    whole = [Stretch.whole(track) for track in tracks]
    held = evenly(whole, round(VALIDATION_SHARE * len(whole)))
    training = [one for one in whole if one not in held]
    if len(whole) >= 5 and duration(held) < duration(training):
        moved = [sum(np.ptp(one.states, axis=0) for one in part) for part in (training, whole)]
        if np.all(moved[0] >= 0.4 * moved[1]):  # no joint moves in validation alone
            return training, held
    cuts = [round((1 - VALIDATION_SHARE) * one.stop) for one in whole]
    pairs = list(zip(whole, cuts, strict=True))
    return [a._replace(stop=cut) for a, cut in pairs], [a._replace(start=cut) for a, cut in pairs]


def _sound(
    runs: Sequence[LoggedRun], simulator: JointSimulator, left_out: list[LeftOut]
) -> Iterator[Track]:
    """Each run once, cut where numbers or rows are missing."""
    seen: dict[bytes, str] = {}
    for run in runs:
        commands, states = simulator.wiring.commands(run), simulator.wiring.states(run)
        if (content := commands.tobytes() + states.tobytes()) in seen:
            message = f"{run.name} is left out: it repeats {seen[content]}."
            left_out.append(LeftOut(kind="duplicate", run=run.name, message=message))
            continue
        seen[content] = run.name
        steps = np.diff(run.times)
        longest = GAP_PERIODS * np.median(steps) if len(steps) else 0.0
        gaps: list[int] = (np.flatnonzero(steps > longest) + 1).tolist()
        parts = [
            slice(start, stop)
            for first, last in spans(np.isfinite(np.hstack([commands, states])).all(axis=1))
            for start, stop in pairwise([first, *(g for g in gaps if first < g < last), last])
            if stop - start >= MIN_ROWS and run.times[stop - 1] > run.times[start]
        ]
        if parts != [slice(0, len(run.times))]:
            lost = len(run.times) - sum(part.stop - part.start for part in parts)
            message = (
                f"{run.name} is used in {len(parts)} parts, without {lost:,} of its rows. A part "
                f"needs {MIN_ROWS} rows with no empty cell and no gap in time."
            )
            links = [*simulator.wiring.actuators.values(), *simulator.wiring.joints.values()]
            if (missing := np.isnan(np.hstack([commands, states])).sum(axis=0)).any():
                message += f" {links[missing.argmax()].channel} has {missing.max():,} empty cells."
            left_out.append(LeftOut(kind="damaged", run=run.name, message=message))
        for part in parts:
            name = (
                run.name if len(parts) == 1 else f"{run.name}, from {run.times[part.start]:.1f} s"
            )
            usable = np.ones(states[part].shape, bool)
            yield Track(name, run.times[part], commands[part], states[part], usable)


def _band(positions: Sequence[Floats]) -> float:
    """How far a joint may seem to move while at rest: its sensor's noise, or one count."""
    third = np.abs(np.concatenate([np.diff(one, 3) for one in positions]))
    noise = np.median(third) / 0.6745 / np.sqrt(20)
    span = np.ptp(np.concatenate(positions))
    steps = np.abs(np.concatenate([np.diff(one) for one in positions]))
    return float(max(6 * noise, 0.003 * span, 1.5 * steps[steps > 0].min(initial=span)))


def _still(position: Floats, width: int, band: float) -> Mask:
    quiet = maximum_filter1d(position, width) - minimum_filter1d(position, width) <= band
    return maximum_filter1d(quiet, width)


def _blocked(
    tracks: Sequence[Track],
    simulator: JointSimulator,
    column: int,
    actuator: str,
    still: list[Mask],
) -> Iterator[LeftOut]:
    """Mark where a joint rests though it is driven far harder than usually moves it."""
    model, drive = simulator.model, simulator.drives[actuator]
    joint, place = model.joint(drive.joint), list(simulator.wiring.actuators).index(actuator)
    limited = model.actuator_ctrllimited[drive.control]
    limits = model.actuator_ctrlrange[drive.control] if limited else (-np.inf, np.inf)
    commands = [track.commands[:, place].clip(*limits) for track in tracks]
    span = np.ptp(np.concatenate(commands))
    if servo := drive.kind == "position":
        lags = [
            np.abs(drive.reach * command - track.states[:, column])
            for command, track in zip(commands, tracks, strict=True)
        ]
        usual = np.concatenate(lags)[~np.concatenate(still)]
        typical = 4 * np.median(usual) if len(usual) else 0.0
        most = max(typical, 0.12 * span * abs(drive.reach), 1e-3 if span else np.inf)
    for index, track in enumerate(tracks):
        found: list[tuple[float, float, float]] = []
        position = track.states[:, column]
        rests = spans(still[index])
        if servo:  # the plainest first, since it shows where an obstacle is
            rests.sort(key=lambda rows: -lags[index][slice(*rows)].max())
        for start, stop in rests:
            rows, rest = slice(start, stop), float(np.median(position[start:stop]))
            if joint.limited[0] and np.abs(joint.range - rest).min() < 0.01 * np.ptp(joint.range):
                continue  # the model has that stop
            if servo:
                known = any(abs(rest - one[2]) < 0.01 * np.ptp(position) for one in found)
                far = lags[index][rows] > (typical / 2 if known else most)
                pushed = far.mean() * np.ptp(track.times[rows]) > _STILL_S
            else:
                pushed = np.ptp(commands[index][rows]) > 0.6 * span
            if pushed:
                edges = track.times[[start, stop - 1]] + [-_STILL_S, _STILL_S]
                track.usable[slice(*np.searchsorted(track.times, edges)), column] = False
                # The simulated joint stops too, so that it does not drag the others.
                track.commands[rows, place] = rest / drive.reach if servo else 0.0
                found.append((round(track.times[start], 2), round(track.times[stop - 1], 2), rest))
        if found := sorted(found):
            when = ", ".join(f"{start:.1f} to {stop:.1f} s" for start, stop, _ in found[:6])
            message = (
                f"{joint.name} is blocked in {track.name}: it rests at {found[-1][2]:.3g} while "
                f"commanded to move. Left out: {when}{' and more' if found[6:] else ''}."
            )
            seconds = tuple(one[:2] for one in found)
            yield LeftOut(
                kind="blocked", run=track.name, joint=joint.name, seconds=seconds, message=message
            )
