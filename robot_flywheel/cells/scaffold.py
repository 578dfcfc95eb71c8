"""The files of a new cell: a worked example, or the start of one around a user's model."""

import json
import os
from pathlib import Path
from string import Template

import mujoco

from robot_flywheel.errors import InputError

_TEMPLATES = Path(__file__).with_name("templates")
_JOINT_UNITS = {mujoco.mjtJoint.mjJNT_HINGE: "rad", mujoco.mjtJoint.mjJNT_SLIDE: "m"}
_EFFORT_UNITS = {"rad": "N m", "m": "N"}


def example_files(file: str) -> dict[str, str]:
    """By name: the cell, its model and a site to rehearse at."""
    stem = file.removesuffix(".py")
    site = Template((_TEMPLATES / "example.site.yaml").read_text())
    return {
        file: (_TEMPLATES / "example.py").read_text(),
        f"{stem}.xml": (_TEMPLATES / "example.xml").read_text(),
        f"{stem}.site.yaml": site.substitute(file=json.dumps(file)),
    }


def cell_around(mjcf: Path, folder: Path) -> str:
    """The source of a cell in `folder`. The model stays where it is, with its meshes."""
    try:
        model = mujoco.MjModel.from_xml_path(str(mjcf))
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load {mjcf}: {error}".strip()) from None
    every = [model.joint(index) for index in range(model.njnt)]
    units = [_JOINT_UNITS.get(mujoco.mjtJoint(joint.type[0])) for joint in every]
    joints = {joint.name: unit for joint, unit in zip(every, units, strict=True) if unit}
    joints.pop("", None)
    if not joints or not model.nu:
        led = " A mocap body is no actuator: for its Gymnasium environment, use --env."
        raise InputError(
            f"{mjcf} needs a named hinge or slide joint, and an actuator. Add them."
            + led * bool(model.nmocap)
        )

    actuators, limits = {}, {}
    for actuator in map(model.actuator, range(model.nu)):
        name = actuator.name or f"actuator_{actuator.id}"
        on_joint = actuator.trntype[0] == mujoco.mjtTrn.mjTRN_JOINT and actuator.gear[0] == 1
        actuators[name] = _unit_of(actuator, units[actuator.trnid[0]] if on_joint else None)
        if actuator.ctrllimited[0]:
            limits[name] = tuple(actuator.ctrlrange.round(6).tolist())
    substeps = max(round(0.05 / model.opt.timestep), 1)
    facts = {
        "name": mjcf.stem,
        "mjcf": os.path.relpath(mjcf.resolve(), folder),
        "joints": joints,
        "actuators": actuators,
        "limits": limits,
        "fps": round(1 / (substeps * model.opt.timestep), 6),
    }
    source = Template((_TEMPLATES / "from_model.py.in").read_text())
    return source.substitute({key: repr(fact) for key, fact in facts.items()})


def _unit_of(actuator: mujoco.MjModel, joint_unit: str | None) -> str:
    if joint_unit is None:
        return "1"
    if actuator.biasprm[1]:
        return joint_unit
    return f"{joint_unit}/s" if actuator.biasprm[2] else _EFFORT_UNITS[joint_unit]
