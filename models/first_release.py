"""Training a project's first release in simulation, and scoring it there."""

from collections.abc import Callable
from typing import NamedTuple

from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.catalogue.project_data import ENCODER_CHECKPOINT
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.models.encoders.cycle import first_encoder
from robot_flywheel.models.policy.pretrain import imitate
from robot_flywheel.models.release import as_release, store_release
from robot_flywheel.robot.release import ENCODER, Release
from robot_flywheel.simulators.scoring import confidence_auroc, score_in_simulation
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import ReleaseEntry
from robot_flywheel.store.objects import digest_of


class FirstRelease(NamedTuple):
    release: Release
    entry: ReleaseEntry
    success: float
    metrics: dict[str, float | None]
    outputs: dict[str, bytes]


def train_first_release(
    context: Context, episodes: list[Episode], coach: Callable[[bytes], list[Episode]]
) -> FirstRelease | None:
    """None if training gave weights that are not numbers."""
    settings, seed = context.settings, context.seed("pretrain")
    simulator = context.required_simulator()
    if (trained := imitate(episodes, coach, settings, seed)) is None:
        return None
    encoder = first_encoder(context, simulator.renderer()) if simulator.has_camera else {}
    release = as_release(context, trained, None, {}, encoder.get(ENCODER))
    entry = store_release(context, release, trained)
    if encoder:
        entry = entry.but(encoder_checkpoint=digest_of(encoder[ENCODER_CHECKPOINT]))
    score = score_in_simulation(simulator, release.deployed_in_simulation, settings)
    auroc, failures = confidence_auroc(simulator, release.deployed_in_simulation, settings, score)
    metrics = {
        **rate_figures("sim_success", score.success),
        **score.figures,
        **trained.figures,
        "confidence_auroc": auroc,
        "confidence_auroc_failures": failures,
    }
    return FirstRelease(
        release, entry, score.success.value, metrics, {**trained.outputs, **encoder}
    )
