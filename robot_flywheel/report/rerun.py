"""Failures, run again by both releases in the simulator."""

from collections.abc import Callable, Collection
from typing import NamedTuple, TypeVar

import mujoco
import numpy as np

from robot_flywheel.errors import FlywheelError, Unsupported
from robot_flywheel.gate.deployed import simulator_for
from robot_flywheel.gate.simulation import SIMULATION, SimulationReport
from robot_flywheel.report.content import Replay
from robot_flywheel.report.past import stored
from robot_flywheel.report.replay import replay
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.scoring import scored_scenes
from robot_flywheel.simulators.simulator import MakePolicy, Simulator
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of

T = TypeVar("T")


class Ending(NamedTuple):
    attempt: Attempt
    mode: str | None
    """None for a success."""


class Rerun(NamedTuple):
    incumbent: Ending
    candidate: Ending
    twin: Simulator
    scene: Scenes


def reruns(context: Context, episodes: Collection[str]) -> tuple[dict[str, Rerun], str]:
    """By episode, for those whose scene calibration found; and why another has none."""
    ran = _or_why_not(lambda: _ran(context, episodes))
    if isinstance(ran, str):
        return {}, ran
    return ran, "The calibrated simulator does not reproduce it."


def filmed_rerun(context: Context, rerun: Rerun) -> Replay | None:
    caption = (
        "Not the robot: the scene of one such failure, rebuilt in the calibrated simulator. "
        "It does not show a fix at the site."
    )
    ran = rerun.incumbent.attempt, rerun.candidate.attempt
    film = _or_why_not(lambda: replay(rerun.twin, rerun.scene, _policies(context), caption, ran))
    return None if isinstance(film, str) or film.incumbent != rerun.incumbent.mode else film


def from_the_check(context: Context) -> Replay | str:
    """The simulation check's first scene that the weaker release failed, or why there is none."""
    cycle, report = context.cycle, stored(context, "simulation", SIMULATION, SimulationReport)
    if not (report and report.failed and cycle.incumbent):
        return ""
    if not any(report.failed.values()):
        return "Neither release failed in the simulation check."
    weaker = max((cycle.incumbent, context.candidate), key=lambda one: len(report.failed[one]))
    failed, calibrated = (
        report.failed[weaker],
        metrics_of(cycle, "simulation")["calibrated_simulator"],
    )
    caption = (
        f"Not the robot: the first scene that {weaker} failed in the "
        f"{'calibrated ' * bool(calibrated)}simulator, where it failed {len(failed):,} of "
        f"{report.success[weaker].n:,}. The site's failures may look different."
    )

    def film() -> Replay:
        policies = _policies(context)
        simulator = simulator_for(context) if calibrated else context.required_simulator()
        scene = scored_scenes(simulator, context.settings).take(slice(failed[0], failed[0] + 1))
        return replay(simulator, scene, policies, caption)

    if isinstance(found := _or_why_not(film), str):
        return found
    again = found.incumbent if weaker == cycle.incumbent else found.candidate
    return f"{weaker} did not fail again when it was filmed." if again is None else found


def _or_why_not(run: Callable[[], T]) -> T | str:
    try:
        return run()
    except Unsupported as cause:
        return str(cause)
    except (FlywheelError, ValueError, ArithmeticError, mujoco.FatalError) as error:
        return f"The simulator could not be run: {error}"  # the cell may have changed since


def _policies(context: Context) -> list[MakePolicy]:
    if context.settings.simulation is None:
        raise Unsupported("The project has no simulator.")
    versions = [one for one in (context.cycle.incumbent, context.cycle.candidate) if one]
    if len(versions) < 2:
        raise Unsupported("There are not two releases to compare.")
    if any(context.record.release(one).kind == "outside" for one in versions):
        raise Unsupported("An external checkpoint is not run for a report.")
    if not all(camera.triggered for camera in context.settings.channels.cameras):
        raise Unsupported("A policy that takes video is not run for a report.")
    return [context.data.release(one).deployed_in_simulation for one in versions]


def _ran(context: Context, episodes: Collection[str]) -> dict[str, Rerun]:
    policies, simulator = _policies(context), context.required_simulator()
    if (calibration := context.data.calibration(simulator.fingerprint)) is None:
        raise Unsupported("The simulator has no calibration.")
    if not (failures := [one for one in calibration.failures if one.episode in episodes]):
        return {}
    twin = simulator.calibrated(calibration, context.settings.calibration.but(aimed_share=0))
    names = [one.episode for one in failures]
    values = {key: np.array([one.values[key] for one in failures]) for key in failures[0].values}
    scenes = twin.draw_given(Scenes.named(names, "replay"), values)
    old, new = (
        [
            Ending(one, None if one.success else twin.failure_mode(one))
            for one in twin.rollout(policy)(scenes)
        ]
        for policy in policies
    )
    return {
        name: Rerun(old[row], new[row], twin, scenes.take(slice(row, row + 1)))
        for row, name in enumerate(names)
    }
