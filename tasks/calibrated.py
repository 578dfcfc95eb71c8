"""Whether the calibrated simulator trains the candidate, decided on validation episodes.

It passes for the site, so where it lacks the cause of a failure it contradicts the corrections.
Predicting the site's motion well does not rule that out. Training both ways does.
"""

from collections.abc import Mapping
from typing import NamedTuple

from robot_flywheel.models.export import to_onnx
from robot_flywheel.models.train import Trained
from robot_flywheel.project.settings import Settings
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.tasks.recipe import Given, Recipe
from robot_flywheel.tasks.validation import Driven


class Choice(NamedTuple):
    recipe: Recipe
    trained: Trained | None = None
    """If choosing took training."""
    reason: str = ""
    figures: Mapping[str, float] = {}


def choose(recipe: Recipe, given: Given, settings: Settings) -> Choice:
    """The recipe as it is, or without its calibrated simulator."""
    without = recipe.without_repaired()
    if not recipe.mix.counts(recipe.settings.batch_size)[1]:
        return Choice(without)
    if not (recipe.mix.real and Driven.of(given, "training", settings)):
        reason = "The calibrated simulator is used: there is no correction for it to contradict."
        return Choice(recipe, None, reason, {"calibrated_simulator_used": 1})
    if (driven := Driven.of(given, "validation", settings)) is None:
        reason = "The calibrated simulator is left out: no validation correction can vouch for it."
        return Choice(without, None, reason, {"calibrated_simulator_used": 0})

    ours, theirs = recipe.train(), without.train()
    agreement = driven.compare(*(OnnxPolicy(to_onnx(one.network)) for one in (ours, theirs)))
    (error, other), episodes = agreement.errors, len(driven.frames.episodes)
    worse = agreement.worse_in
    reason = (
        f"The calibrated simulator is {'used' if agreement.closer else 'left out'}: on {episodes} "
        f"validation episodes the error is {error:.3f} with it and {other:.3f} without"
        + (f", and clearly worse with it for {', '.join(worse)}." if worse else ".")
    )
    figures = {
        "calibrated_simulator_used": int(agreement.closer),
        "calibrated_simulator_episodes": episodes,
        "error_with_calibrated_simulator": error,
        "error_without_calibrated_simulator": other,
    }
    chosen = (recipe, ours) if agreement.closer else (without, theirs)
    return Choice(*chosen, reason, {k: x for k, x in figures.items() if x < float("inf")})
