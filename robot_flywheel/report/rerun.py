"""The site's failures, run again by both releases in the calibrated simulator."""

from collections.abc import Collection
from typing import NamedTuple

import mujoco
import numpy as np

from robot_flywheel.errors import FlywheelError
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context


class Ending(NamedTuple):
    attempt: Attempt
    mode: str | None
    """None for a success."""


class Rerun(NamedTuple):
    incumbent: Ending
    candidate: Ending


def reruns(context: Context, episodes: Collection[str]) -> tuple[dict[str, Rerun], str]:
    """By episode, for those whose scene calibration found; and why another has none."""
    if context.settings.simulation is None:
        return {}, "The project has no simulator."
    versions = [context.cycle.incumbent, context.cycle.candidate]
    if len(known := [one for one in versions if one]) < 2:
        return {}, ""
    if any(context.record.release(one).kind == "outside" for one in known):
        return {}, "An external checkpoint is not run for a report."
    if not all(camera.triggered for camera in context.settings.channels.cameras):
        return {}, "A policy that takes video is not run for a report."
    try:
        return _ran(context, context.required_simulator(), known, episodes)
    except (FlywheelError, ValueError, ArithmeticError, mujoco.FatalError) as error:
        return {}, f"The simulator could not be run: {error}"  # the cell may have changed since


def _ran(
    context: Context, simulator: Simulator, versions: list[str], episodes: Collection[str]
) -> tuple[dict[str, Rerun], str]:
    if (calibration := context.data.calibration(simulator.fingerprint)) is None:
        return {}, "The simulator has no calibration."
    unreproduced = "The calibrated simulator does not reproduce it."
    if not (failures := [one for one in calibration.failures if one.episode in episodes]):
        return {}, unreproduced
    twin = simulator.calibrated(calibration, context.settings.calibration.but(aimed_share=0))
    names = [one.episode for one in failures]
    values = {key: np.array([one.values[key] for one in failures]) for key in failures[0].values}
    scenes = twin.draw_given(Scenes.named(names, "replay"), values)
    old, new = (
        [
            Ending(one, None if one.success else twin.failure_mode(one))
            for one in twin.rollout(context.data.release(version).deployed_in_simulation)(scenes)
        ]
        for version in versions
    )
    return dict(zip(names, map(Rerun, old, new), strict=True)), unreproduced
