"""How a policy does in simulation."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes, widened
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.simulators.simulator import INCIDENTS, MakePolicy, Simulator
from robot_flywheel.stats.rates import Rate, auroc, exact_rate

WIDER = 0.5
"""Of a range's width, at each end."""


class Score(NamedTuple):
    success: Rate
    figures: dict[str, float]
    succeeded: Mask
    """By scene."""
    doubt: Floats
    """The lowest confidence in each scene, negated. NaN where there is none."""


def score_in_simulation(
    simulator: Simulator, policy: MakePolicy, settings: Settings, stream: str = "score"
) -> Score:
    scenes = scored_scenes(simulator, settings, stream)
    return _score(simulator, roll_out(simulator.rollout(policy), scenes, "Scoring in simulation"))


def scored_scenes(simulator: Simulator, settings: Settings, stream: str = "score") -> Scenes:
    """A `stream` has the same scenes for every release, and none of them is trained on."""
    return simulator.draw(Scenes.numbered(settings.evaluation.sim_episodes, settings.seed, stream))


def confidence_auroc(
    simulator: Simulator, policy: MakePolicy, settings: Settings, usual: Score
) -> tuple[float | None, int]:
    """How well the lowest confidence in an episode predicts failure, and how many failed.

    A good policy hardly fails where it was trained, so these scenes come from ranges twice as
    wide, as far as that keeps each value's sign. With none to widen, the `usual` scenes serve.
    """
    wider, score = {name: widened(span, WIDER) for name, span in simulator.ranges.items()}, usual
    with suppress(Unsupported):
        if wider != simulator.ranges:
            harder, count = simulator.with_ranges(wider), settings.evaluation.sim_episodes
            scenes = harder.draw(Scenes.numbered(count, settings.seed, "wider"))
            score = _score(harder, roll_out(harder.rollout(policy), scenes, "Checking confidence"))
    known = ~np.isnan(score.doubt)
    failed = ~score.succeeded[known]
    return auroc(score.doubt[known], failed), int(failed.sum())


def _score(simulator: Simulator, attempts: Sequence[Attempt]) -> Score:
    """An incident with no signal has no rate. Some signal only when it happens."""
    success = exact_rate(sum(one.success for one in attempts), len(attempts))
    assert success is not None
    rates = {}
    for event in (*INCIDENTS, "diverged"):
        rate = float(np.mean([getattr(one, event) for one in attempts]))
        if rate or event in (*simulator.incidents, "diverged"):
            rates[f"{event}_rate"] = rate
    doubt = [
        np.nan if one.diverged or (sure := one.episode.confidence) is None else -sure.min()
        for one in attempts
    ]
    return Score(success, rates, np.array([one.success for one in attempts]), np.array(doubt))
