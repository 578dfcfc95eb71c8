"""A calibrated model as files that stock MuJoCo loads from any folder."""

import math
import re
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import mujoco

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.model import BACKLASH, is_hinge
from robot_flywheel.calibration.parameters import Parameter

MODEL = "calibrated.xml"


def with_values(
    spec: mujoco.MjSpec, simulator: JointSimulator, parameters: Sequence[Parameter]
) -> mujoco.MjSpec:
    """A copy with the simulator's values for these parameters, but for its latency."""
    spec, model = spec.copy(), simulator.model
    _fix_inertias(spec, model, [one.target for one in parameters if one.kind == "mass"])
    for one in parameters:
        if one.kind == "friction":
            joint, fitted = spec.joint(one.target), model.joint(one.target)
            joint.damping[0], joint.armature = fitted.damping[0], fitted.armature[0]
            joint.frictionloss, joint.springdamper = fitted.frictionloss[0], (0, 0)
            joint.stiffness[0] = fitted.stiffness[0]
            joint.solimp_friction = model.dof_solimp[fitted.dofadr[0]]
        elif one.kind == "backlash":
            joint, limits = (
                spec.joint(one.target + BACKLASH),
                model.joint(one.target + BACKLASH).range,
            )
            in_degrees = is_hinge(model, one.target) and joint.parent.compiler.degree
            joint.range = limits * (180 / math.pi if in_degrees else 1)
    for actuator in spec.actuators:
        # All of them, since a damping ratio would be worked out again from the new masses.
        fitted = model.actuator(actuator.name)
        actuator.gainprm, actuator.biasprm = fitted.gainprm, fitted.biasprm
        actuator.forcerange = fitted.forcerange
    return spec


def model_files(spec: mujoco.MjSpec, simulator: JointSimulator) -> dict[str, bytes]:
    """One XML file with the simulator's latency, and the assets it names."""
    spec, model = spec.copy(), simulator.model
    for actuator in spec.actuators:
        if simulator.latency_s and actuator.name in simulator.wiring.actuators:
            # At exactly a whole number of steps, rounding makes MuJoCo one late half of the time.
            actuator.delay = round(simulator.latency_s - 1e-7, 9)
            actuator.nsample = math.ceil(simulator.latency_s / model.opt.timestep) + 1
    return _bundled(spec)


def assets_in(folder: Path) -> set[Path]:
    """The files that `model_files` made for the calibration that is in this folder, if any."""
    with suppress(FileNotFoundError, ElementTree.ParseError):
        elements = ElementTree.parse(folder / MODEL).iter()
        named = {value for one in elements for key, value in one.items() if key.startswith("file")}
        return {folder / name for name in named if re.fullmatch(r"assets/\d+-[^/]+", name)}
    return set()


def _fix_inertias(spec: mujoco.MjSpec, model: mujoco.MjModel, bodies: list[str]) -> None:
    compiler, modes = spec.compiler, mujoco.mjtInertiaFromGeom
    if compiler.settotalmass > 0 or compiler.inertiafromgeom == modes.mjINERTIAFROMGEOM_TRUE:
        compiler.settotalmass, compiler.inertiafromgeom = -1, modes.mjINERTIAFROMGEOM_AUTO
        bodies = [model.body(i).name for i in range(1, model.nbody) if model.body_mass[i] > 0]
    for name in bodies:
        body, fitted = spec.body(name), model.body(name)
        body.explicitinertial, body.fullinertia[0] = True, math.nan
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.mass, body.inertia = fitted.mass[0], fitted.inertia
        body.ipos, body.iquat = fitted.ipos, fitted.iquat


def _bundled(spec: mujoco.MjSpec) -> dict[str, bytes]:
    """MuJoCo's archive keeps each asset's whole path. Here they move to one folder."""
    spec.compiler.savecompiled = False  # which keeps every digit
    with tempfile.TemporaryDirectory() as folder:
        spec.encode(str(path := Path(folder, "model.mjz")), spec.compile())
        with zipfile.ZipFile(path) as archive:
            packed = {name: archive.read(name) for name in archive.namelist()}
    root = ElementTree.fromstring(packed.pop("model.xml"))
    folders = [""]
    for compiler in root.iter("compiler"):
        folders += [compiler.attrib.pop(key, "") for key in ("meshdir", "texturedir", "assetdir")]
        compiler.attrib.pop("strippath", None)
    moved = {
        name: f"assets/{i}-{PurePosixPath(name).name}" for i, name in enumerate(sorted(packed))
    }
    for element in root.iter():
        for key, value in element.items():
            places = (str(PurePosixPath(folder, value)) for folder in reversed(folders))
            if key.startswith("file") and (name := next((p for p in places if p in moved), None)):
                element.set(key, moved[name])
                if "name" not in element.attrib:
                    element.set("name", PurePosixPath(value).stem)
    xml = ElementTree.tostring(root, encoding="unicode") + "\n"
    return {MODEL: xml.encode(), **{moved[name]: data for name, data in packed.items()}}
