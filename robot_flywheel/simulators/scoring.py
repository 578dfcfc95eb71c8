"""How a policy does in simulation."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Mask
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.scenes import Scenes, widened
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.simulators.simulator import MakePolicy, Simulator
from robot_flywheel.stats.rates import Rate, auroc, exact_rate


class Score(NamedTuple):
    success: Rate
    figures: dict[str, float]
    succeeded: Mask
    """By scene."""


def score_in_simulation(
    simulator: Simulator, policy: MakePolicy, settings: Settings, stream: str = "score"
) -> Score:
    """A `stream` has the same scenes for every release, and none of them is trained on."""
    scenes = Scenes.numbered(settings.evaluation.sim_episodes, settings.seed, stream)
    attempts = roll_out(simulator.rollout(policy), simulator.draw(scenes), "Scoring in simulation")
    success = exact_rate(sum(one.success for one in attempts), len(attempts))
    assert success is not None
    rates = {
        f"{event}_rate": float(np.mean([getattr(one, event) for one in attempts]))
        for event in ("damage", "collision", "near_miss", "diverged")
    }
    return Score(success, rates, np.array([one.success for one in attempts]))


def confidence_auroc(
    simulator: Simulator, policy: MakePolicy, settings: Settings
) -> tuple[float | None, int]:
    """How well the lowest confidence in an episode predicts failure, and how many failed.

    A good policy hardly fails where it was trained, so these scenes come from ranges twice as
    wide, as far as that keeps each value's sign.
    """
    wider = {name: widened(span, 0.5) for name, span in simulator.ranges.items()}
    try:
        harder = simulator.with_ranges(wider)
    except Unsupported:
        harder = simulator
    scenes = harder.draw(Scenes.numbered(settings.evaluation.sim_episodes, settings.seed, "wider"))
    attempts = roll_out(harder.rollout(policy), scenes, "Checking confidence")
    attempts = [one for one in attempts if not one.diverged and one.episode.confidence is not None]
    failed = np.array([not one.success for one in attempts], bool)
    doubt = np.array([-np.min(one.episode.confidence) for one in attempts])  # type: ignore[arg-type]
    return auroc(doubt, failed), int(failed.sum())
