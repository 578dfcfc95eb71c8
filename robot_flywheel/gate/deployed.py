"""Judging a candidate in simulation as a robot would run it: told that it is at the site."""

from collections.abc import Callable
from typing import TypeAlias

from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.validation import Exemplars
from robot_flywheel.robot.release import Release
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of
from robot_flywheel.stage.policies import flagged
from robot_flywheel.training_set.build import CALIBRATED
from robot_flywheel.training_set.data import TrainingData

Mode: TypeAlias = Callable[[Release], Policy]
DEPLOYED: Mode = Release.deployed_in_simulation
UNADAPTED: Mode = Release.simulated


def simulator_for(context: Context) -> Simulator:
    """The calibrated one if it trained the candidate, since only then is it known to fit."""
    simulator = context.required_simulator()
    manifest = context.data.release(context.candidate).manifest
    used_it = CALIBRATED in manifest.lineage.digests
    if used_it and (found := context.data.calibration(simulator.fingerprint)):
        return simulator.calibrated(found, context.settings.calibration.but(aimed_share=0))
    if manifest.kind == "outside" and metrics_of(context.cycle, "finetune").get("improved_frames"):
        raise Unsupported(
            f"{context.candidate} has learnt offsets that suit the site, and cannot be told that "
            "it is in a simulator."
        )
    return simulator


def adaptation(context: Context, simulator: Simulator) -> str | None:
    """The evidence, if there is any, that the candidate departs from this simulator rightly.

    A policy that has learnt to push through the site's friction overshoots where there is less.
    It differs from a broken one in that what it does at the site is closer to the `Exemplars`.
    """
    if simulator.is_calibrated:
        return None
    given, release = TrainingData.of(context.data, None), context.data.release(context.candidate)
    for split in ("validation", "training"):
        if driven := Exemplars.of(given, split, context.settings):
            with flagged(release, real=True) as ours, flagged(release, real=False) as theirs:
                agreement = driven.compare(ours, theirs)
            evidence = (
                "The drop comes from adapting to the site, which differs from this simulator. With "
                "real = 0 it passes, and real = 1 cuts its error on {} {} episodes from {:.3f} to "
                "{:.3f}."
            ).format(len(driven.frames.episodes), split, *reversed(agreement.errors))
            return evidence if agreement.closer() else None
    return None
