"""Which channel of a log is which joint or actuator, and in what unit."""

import re
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np
from pydantic import Field

from robot_flywheel.calibration.model import Drive, drives, is_hinge, scalar_joints
from robot_flywheel.calibration.read_logs import LoggedRun
from robot_flywheel.episodes.channels import Channel
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError, choices
from robot_flywheel.schema import Frozen
from robot_flywheel.sheets.sheet import column_key

_ANGLES = {"rad": 1.0, "deg": np.pi / 180}
_LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_OF_RANGE = {"fraction": (0, 1), "percent": (0, 100), "signed-percent": (-100, 100)}
_SPELLINGS = {"radian": "rad", "degree": "deg", "1": "fraction", "%": "percent"}
_FASTEST = {True: 40.0, False: 20.0}
"""In rad/s for a hinge and m/s for a slide: beyond this, a wrong unit is likelier than not."""


class Link(Frozen):
    """The model's value is `zero + scale * channel`."""

    channel: str = Field(description="Its name in the logs.")
    zero: float = Field(0.0, description="The model's value when the channel is 0.")
    scale: float = Field(1.0, description="The model's units in one of the channel's.")


class Wiring(Frozen):
    joints: dict[str, Link] = Field(description="The joints whose position is logged.")
    actuators: dict[str, Link] = Field(description="The actuators whose command is logged.")

    def commands(self, run: LoggedRun) -> Floats:
        """(T, actuators), in the model's units."""
        return _converted(self.actuators, run.action, run.commands, run.name)

    def states(self, run: LoggedRun) -> Floats:
        """(T, joints), in the model's units."""
        return _converted(self.joints, run.state, run.states, run.name)

    def places(self, run: LoggedRun) -> list[int]:
        """Each joint's column in the run's states."""
        return [_place(run.state, link, run.name) for link in self.joints.values()]


def name_key(name: str) -> str:
    """LeRobot's `Elbow-Flex.pos` is the model's `elbow_flex`."""
    return re.sub(r"\.(pos|position|vel|velocity|effort|torque)$", "", column_key(name))


def wire(
    model: mujoco.MjModel, runs: Sequence[LoggedRun], only: Sequence[str] = ()
) -> tuple[Wiring, list[str], list[str]]:
    """The wiring, the joints among it that were asked for, and notes on what was assumed."""
    first, all_drives = runs[0], drives(model)
    moved = {a: model.joint(d.joint).name for a, d in all_drives.items() if d.joint is not None}
    joint_names = {**moved, **{name: name for name in scalar_joints(model)}}
    actuator_names = {**{j: a for a, j in moved.items()}, **{name: name for name in all_drives}}
    sensed = _paired(first.state, joint_names, "joint", first.name)
    driven = _paired(first.action, actuator_names, "actuator", first.name)
    asked = [_asked(name, joint_names, sensed) for name in only] or list(sensed)
    unused = [name for name in first.state.names if name not in sensed.values()]
    unused += [f"action.{name}" for name in first.action.names if name not in driven.values()]
    notes = [f"Not in the model, and not used: {', '.join(unused)}."] if unused else []

    joints: dict[str, Link] = {}
    for joint, channel in sensed.items():
        try:
            joints[joint] = _joint_link(model, joint, channel, runs, notes)
        except InputError:
            if joint in asked:
                raise
            driven = {a: name for a, name in driven.items() if moved.get(a) != joint}
            notes.append(f"{channel} is not in its joint's unit, and is not used.")
    actuators = {
        name: _command_link(model, all_drives[name], channel, joints.get(moved.get(name, "")), runs)
        for name, channel in driven.items()
    }
    if not actuators:
        raise InputError(f"{first.name} has no usable command. Add a column action.NAME.")
    return Wiring(joints=joints, actuators=actuators), asked, notes


def check_start(model: mujoco.MjModel, wiring: Wiring, run: LoggedRun) -> None:
    """Refuse a run in other units than the wiring's, by its commands and first row alone."""
    every, commands = drives(model), wiring.commands(run).T
    odd = [
        joint
        for joint, first in zip(wiring.joints, wiring.states(run)[0], strict=True)
        if model.joint(joint).limited[0] and _outside(first, model.joint(joint).range)
    ]
    for name, values in zip(wiring.actuators, commands, strict=True):
        control = every[name].control
        if model.actuator_ctrllimited[control]:
            odd += [name] if _outside(values, model.actuator_ctrlrange[control], 2.0) else []
    if odd:
        raise InputError(
            f"In {run.name}, {odd[0]} is far outside the model's range. Is it in degrees? A log "
            "must be in the units of those that were calibrated."
        )


def _paired(channel: Channel, names: Mapping[str, str], kind: str, where: str) -> dict[str, str]:
    """The model's name for each element that it has, to the element's."""
    known = {name_key(name): meant for name, meant in names.items()}
    paired: dict[str, str] = {}
    for name in channel.names:
        if kind == "joint" and column_key(name).endswith(
            (".vel", ".velocity", ".effort", ".torque")
        ):
            continue
        if meant := known.get(name_key(name)):
            paired.setdefault(meant, name)
    if not paired:
        option = "--observation" if kind == "joint" else "--action"
        raise InputError(
            f"{where}: none of {', '.join(channel.names[:20])} is a {kind} of the model. Rename "
            f"the columns, or give {option} 'COLUMN as NAME'. {choices(channel.names[0], names)}"
        )
    return paired


def _asked(name: str, joint_names: Mapping[str, str], sensed: Mapping[str, str]) -> str:
    for alias, joint in reversed(list(joint_names.items())):
        if name_key(alias) == name_key(name) and joint in sensed:
            return joint
    raise InputError(
        f"--joints: {name!r} is not a joint in both the model and the logs. {choices(name, sensed)}"
    )


def _joint_link(
    model: mujoco.MjModel, joint: str, channel: str, runs: Sequence[LoggedRun], notes: list[str]
) -> Link:
    if unit := _declared(runs[0].state, channel):
        link = _in_unit(model, joint, channel, unit)
    else:
        link = Link(channel=channel)
    columns = [run.states[:, _place(run.state, link, run.name)] for run in runs]
    limits = model.joint(joint).range if model.joint(joint).limited[0] else None
    for run, column in zip(runs, columns, strict=True):
        values = link.zero + link.scale * column
        if limits is not None and _outside(values, limits):
            if not unit and not _outside(np.concatenate(columns), np.array([0, 1]), 0.05):
                notes.append(
                    f"{channel} exceeds its joint's range, so 0 to 1 is read as that range."
                )
                return _in_unit(model, joint, channel, "fraction")
            problem = f"and the model's range is {limits[0]:.3g} to {limits[1]:.3g}"
        elif not unit and _speed(run.times, values) > _FASTEST[is_hinge(model, joint)]:
            problem = f"at up to {_speed(run.times, values):.0f} a second"
        else:
            continue
        own, other, word = ("rad", "deg", "degrees")
        if not is_hinge(model, joint):
            own, other, word = ("m", "mm", "millimetres")
        raise InputError(
            f"In {run.name}, {channel} runs from {np.nanmin(values):.4g} to "
            f"{np.nanmax(values):.4g} if read in {own}, {problem}. If the logs are in {word}, add "
            f"--unit state={other}. Give one unit, or one for each column, from: "
            f"{', '.join([*_ANGLES, *_LENGTHS, *_OF_RANGE])}."
        )
    return link


def _command_link(
    model: mujoco.MjModel,
    drive: Drive,
    channel: str,
    sensed: Link | None,
    runs: Sequence[LoggedRun],
) -> Link:
    """A target is in its joint's unit, unless the logs say otherwise."""
    link = Link(channel=channel)
    if drive.joint is not None and drive.kind in ("position", "velocity"):
        if unit := _declared(runs[0].action, channel):
            sensed = _in_unit(model, model.joint(drive.joint).name, channel, unit)
        if sensed and (sensed.zero, sensed.scale) != (0, 1):
            zero = sensed.zero if drive.kind == "position" else 0.0
            link = Link(channel=channel, zero=zero / drive.reach, scale=sensed.scale / drive.reach)
    limits = model.actuator_ctrlrange[drive.control]
    for run in runs if model.actuator_ctrllimited[drive.control] else ():
        values = link.zero + link.scale * run.commands[:, _place(run.action, link, run.name)]
        if _outside(values, limits, 2.0):
            raise InputError(
                f"In {run.name}, the command {channel} runs from {np.nanmin(values):.4g} to "
                f"{np.nanmax(values):.4g}, and its ctrlrange is {limits[0]:.3g} to {limits[1]:.3g}."
                " If it is a target in degrees, add --unit action=deg. Otherwise convert it."
            )
    return link


def _in_unit(model: mujoco.MjModel, joint: str, channel: str, unit: str) -> Link:
    scales = _ANGLES if is_hinge(model, joint) else _LENGTHS
    key = unit.casefold().removesuffix("/s").removesuffix("s")
    key = _SPELLINGS.get(key, key)
    if key in scales:
        return Link(channel=channel, scale=scales[key])
    shares = _OF_RANGE if model.joint(joint).limited[0] else {}
    if key not in shares:
        raise InputError(f"{channel} cannot be in {unit!r}. {choices(unit, [*scales, *shares])}")
    (low, high), (least, most) = model.joint(joint).range, shares[key]
    scale = (high - low) / (most - least)
    return Link(channel=channel, zero=low - least * scale, scale=scale)


def _declared(channel: Channel, name: str) -> str | None:
    return channel.units[channel.names.index(name)] if channel.units else None


def _outside(values: Floats, limits: Floats, slack: float = 0.5) -> bool:
    """Whether more than a stray value lies beyond the limits by this share of their width."""
    margin = slack * (limits[1] - limits[0])
    return bool(np.mean((values < limits[0] - margin) | (values > limits[1] + margin)) > 0.01)


def _speed(times: Floats, values: Floats) -> float:
    if len(times) < 4 or not (period := np.median(np.diff(times))):
        return 0.0
    return float(np.quantile(np.nan_to_num(np.abs(np.diff(values))), 0.9) / period)


def _place(channel: Channel, link: Link, where: str) -> int:
    for key in (column_key, name_key):
        if key(link.channel) in (keys := [key(name) for name in channel.names]):
            return keys.index(key(link.channel))
    raise InputError(
        f"{where} lacks the command or position of {link.channel}. Every log needs the same "
        f"columns. It has: {', '.join(channel.names)}."
    )


def _converted(links: Mapping[str, Link], channel: Channel, values: Floats, where: str) -> Floats:
    columns = [
        one.zero + one.scale * values[:, _place(channel, one, where)] for one in links.values()
    ]
    return np.column_stack(columns)
