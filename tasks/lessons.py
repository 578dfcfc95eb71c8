"""Fine-tuning's simulated episodes: the expert's or the demonstrations', and the corrections'."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from robot_flywheel import progress
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.demonstrations import (
    as_sources,
    corrections_as_sources,
    demonstrations,
    multiplies_corrections,
    uses_expert,
)
from robot_flywheel.project.settings import Settings
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.sources import Source
from robot_flywheel.tasks.multiply import coached_episodes, multiply
from robot_flywheel.tasks.simulate import expert_coaching, expert_episodes

_HOSTS = 20
"""How many of an expert's episodes corrections are let into."""


class Lessons(NamedTuple):
    episodes: list[Episode]
    """Successes."""
    coach: Callable[[bytes], list[Episode]] = lambda weights: []
    """Gives the right answers in the states that an ONNX policy gets itself into."""


def expert_alone(cell: Cell, settings: Settings) -> bool:
    """Whether the lessons owe nothing to real episodes."""
    return uses_expert(cell, settings) and not multiplies_corrections(cell, settings)


def lessons(
    cell: Cell,
    settings: Settings,
    seed: int,
    training: Catalogue,
    labels: Mapping[str, Consensus],
    corrections: Iterable[str],
) -> Lessons:
    """All of it counts as simulated: a correction that only suits the site fails here, and goes."""
    if uses_expert(cell, settings):
        episodes = expert_episodes(cell, settings, seed)
        coach = partial(expert_coaching, cell, settings=settings, seed=seed)
        hosts = [] if expert_alone(cell, settings) else as_sources(cell, episodes[:_HOSTS], {})
    elif cell.can_follow:
        hosts = as_sources(cell, demonstrations(training, labels), labels)
        episodes = _made(cell, "demonstrations", hosts, settings.pretrain.attempts, settings, seed)
        coach = partial(coached_episodes, cell, hosts, settings=settings, seed=seed)
    else:
        return Lessons([])
    if episodes and multiplies_corrections(cell, settings) and (names := list(corrections)):
        sources = corrections_as_sources(cell, training.stream(names), labels, hosts)
        attempts = settings.finetune.correction_attempts
        episodes += _made(cell, "corrections", sources, attempts, settings, seed)
    return Lessons(episodes, coach)


def _made(
    cell: Cell, kind: str, sources: Sequence[Source], attempts: int, settings: Settings, seed: int
) -> list[Episode]:
    if not sources:
        progress.say(
            kind,
            "None in the training split is sound and has known phases, so none is multiplied. "
            "Deliver some, and have their phases marked or give the cell `segments`.",
        )
        return []
    episodes = multiply(cell, sources, attempts, settings, seed, kind).episodes
    advice = "" if episodes else " Run `flywheel check`, and look at simulation.ranges."
    progress.say(
        kind, f"{len(sources)} gave {len(episodes):,} successes in {attempts:,} scenes.{advice}"
    )
    return episodes
