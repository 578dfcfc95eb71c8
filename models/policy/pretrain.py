"""The first policy: imitation in simulation, with one round of DAgger.

Without that round, some seeds give a policy that hovers over the object and never grasps it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.dataset import all_frames
from robot_flywheel.models.policy.export import to_onnx
from robot_flywheel.models.policy.results import as_trained
from robot_flywheel.models.policy.train import train, untrained
from robot_flywheel.models.trainer import Trained
from robot_flywheel.training_set.build import SIMULATED


def imitate(
    episodes: Sequence[Episode],
    coach: Callable[[bytes], list[Episode]],
    settings: Settings,
    seed: int,
) -> Trained | None:
    """A third of the steps make a draft. `coach` labels its mistakes, which train the rest."""
    training, first = settings.pretrain, settings.pretrain.steps // 3 + 1
    frames = all_frames(episodes, settings)
    start = untrained(settings.channels, frames, seed)
    draft = train(start, BatchMix(frames), training.but(steps=first), seed).network
    frames = all_frames(episodes, settings, coach(to_onnx(draft)))
    rest = training.but(steps=training.steps - first + 1)
    trained = as_trained(train(draft, BatchMix(frames), rest, seed + 1))
    return trained and replace(
        trained,
        figures={SIMULATED: len(frames)},
        digests={SIMULATED: frames.digest()},
    )
