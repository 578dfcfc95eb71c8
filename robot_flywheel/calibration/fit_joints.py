"""Fitting the joints and actuators of a cell's model to each robot's episodes."""

from collections.abc import Iterator, Mapping, Sequence

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from robot_flywheel.calibration import intervals
from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.cell_wiring import wire_cell
from robot_flywheel.calibration.fit_parameters import Round, fit_parameters, refine, windows_of
from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.parameters import apply, parameters_of
from robot_flywheel.calibration.read_logs import LoggedRun
from robot_flywheel.calibration.record import Estimate, FittedModel
from robot_flywheel.calibration.screening import screen
from robot_flywheel.calibration.tracks import Stretch
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.motion import STATE
from robot_flywheel.errors import InputError
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes

_ROUND = Round(100_000, 5)
"""Far less than `flywheel calibrate` spends, since this runs for each robot in each cycle."""
_LEFT_TO_THE_CELL = ("mass", "bias", "backlash")
"""A load differs from scene to scene, and the cell's own code reads the joints."""
_OF_JOINT = ("dof_damping", "dof_frictionloss", "dof_armature", "dof_solimp")
_OF_ACTUATOR = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


def fit_joints(
    cell: Cell, fleet: Mapping[str, Sequence[LoggedEpisode]], most: int
) -> Iterator[tuple[str, FittedModel, dict[str, Estimate]]]:
    """Each robot that can be fitted, from its first `most` episodes."""
    if not (wired := wire_cell(cell)):
        return
    model, delay, wiring = wired
    _stage_middle(cell, model)
    asked = _without_objects(model, list(wiring.joints))
    for robot, logged in fleet.items():
        simulator = JointSimulator(model, wiring, delay)
        runs = [_as_run(cell, one.episode) for one in logged[:most]]
        try:
            tracks, joints, _ = screen(runs, simulator, asked)
        except InputError:  # too little moves
            continue
        if windows := windows_of(simulator, [Stretch.whole(one) for one in tracks]):
            yield robot, *_fit(simulator, joints, windows, 1 / cell.channels.fps)


def _fit(
    simulator: JointSimulator, joints: list[str], windows: list[Stretch], period: float
) -> tuple[FittedModel, dict[str, Estimate]]:
    model, delay = simulator.model, simulator.latency_s
    every = parameters_of(simulator, joints, period)
    *parameters, latency = [one for one in every if one.kind not in _LEFT_TO_THE_CELL]
    x, _ = fit_parameters(simulator, [*parameters, latency], windows, [_ROUND])
    # A cell delays by whole control steps, so the rest is fitted again with that held.
    steps = max(round((latency.decode(x[-1]) - delay) / period), 0)
    simulator.latency_s = delay + steps * period
    x, objective = refine(simulator, parameters, windows, x[:-1], _ROUND)
    estimates = intervals.estimates(objective, x, x, intervals.covariance(objective, x), joints)
    apply(simulator, parameters, x)
    dofs = [model.joint(joint).dofadr[0] for joint in joints]
    actuators = [model.actuator(one.target).id for one in parameters if one.kind == "gain"]
    fields = {
        field: {row: getattr(model, field)[row].tolist() for row in rows}
        for fields, rows in ((_OF_JOINT, dofs), (_OF_ACTUATOR, actuators))
        for field in fields
    }
    return FittedModel(latency_steps=steps, fields=fields), estimates


def _stage_middle(cell: Cell, model: mujoco.MjModel) -> None:
    """Give the model the values of a scene in the middle of the cell's ranges."""
    middle = {name: np.mean([span], axis=1) for name, span in cell.ranges.items()}
    physics = staged(cell, cell.draw_given(Scenes.numbered(1, "fit"), middle)).physics
    for field in MODEL_FIELDS:
        if (values := physics.expanded(field)) is not None:
            setattr(model.opt if "." in field else model, field.removeprefix("opt."), values[0])


def _without_objects(model: mujoco.MjModel, joints: list[str]) -> list[str]:
    """Turn off objects' contacts, since no log says where they were. Gives the joints to fit.

    A finger that stalls on an object would then pass for one with great friction. So where there
    are objects, the last joint of each limb stays as the cell has it. Validation has them again.
    """
    dofs = [model.joint(joint).dofadr[0] for joint in joints]
    trees = model.body_treeid[model.geom_bodyid]
    objects = (trees >= 0) & ~np.isin(trees, model.dof_treeid[dofs])
    if not objects.any():
        return joints
    model.geom_contype[objects] = model.geom_conaffinity[objects] = 0
    inner = set()
    for dof in dofs:
        while (dof := model.dof_parentid[dof]) >= 0:
            inner.add(dof)
    return [joint for joint, dof in zip(joints, dofs, strict=True) if dof in inner]


def _as_run(cell: Cell, episode: Episode) -> LoggedRun:
    action, state = cell.channels.action, cell.channels.observations[STATE]
    limits = np.array([cell.action_limits.get(name, (-np.inf, np.inf)) for name in action.names])
    commands, states = episode.action.clip(*limits.T), episode.observations[STATE].astype(float)
    times = np.arange(len(episode)) / cell.channels.fps
    return LoggedRun(episode.id, episode.id, None, times, action, commands, state, states, None)
