"""Simulated episodes to imitate: an expert's, multiplied ones, and the user's own recordings."""

from collections.abc import Iterator, Sequence
from functools import partial

from robot_flywheel import progress
from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import InputError, Unsupported
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.robot.release import Release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim import divergence
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sources import Source
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.training_set.correction_weights import with_corrections_raised
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.demonstrations import (
    as_sources,
    corrections_as_sources,
    demonstrations,
    multiplies_corrections,
    uses_expert,
)
from robot_flywheel.training_set.label_weights import frame_weights
from robot_flywheel.training_set.latency import lead_in, sent_early, without_latency
from robot_flywheel.training_set.multiply import coached_episodes, multiply
from robot_flywheel.training_set.sample_weights import training_episodes
from robot_flywheel.training_set.samples import Sample

_HOSTS = 20
"""How many of an expert's episodes corrections are spliced into."""


def simulated_samples(
    simulator: Simulator, settings: Settings, seed: int, data: TrainingData, start: Release | None
) -> Iterator[Sample]:
    """Successes, and then the right actions in the states that `start` gets itself into.

    A policy that predicts chunks would take those for a path, so only a built-in one is coached.
    """
    view, splices = data.catalogue.view("training"), multiplies_corrections(simulator, settings)
    if by_expert := uses_expert(simulator, settings):
        episodes = expert_episodes(simulator, settings, seed)
        coach = partial(expert_coaching, simulator, settings=settings, seed=seed)
        hosts = as_sources(simulator.follower(), episodes[:_HOSTS], {}) if splices else []
    elif simulator.can_follow:
        cell, attempts = simulator.follower(), settings.pretrain.attempts
        hosts = as_sources(cell, demonstrations(view, data.labels), data.labels)
        episodes = _multiplied(cell, "demonstrations", hosts, attempts, settings, seed)
        coach = partial(coached_episodes, cell, hosts, settings=settings, seed=seed)
    else:
        return
    if not episodes:
        return
    yield from (Sample.whole(one, "expert" if by_expert else "multiplied") for one in episodes)

    chosen = view.table.loc[training_episodes(view, data.labels, settings)]
    corrections = chosen.index[
        chosen["takeover_frames"].gt(0) & chosen["purpose"].ne("demonstration")
    ]
    if splices and len(corrections):  # one that only suits the site fails here, and is dropped
        cell, attempts = simulator.follower(), settings.finetune.correction_attempts
        sources = corrections_as_sources(cell, view.stream(corrections), data.labels, hosts)
        made = _multiplied(cell, "corrections", sources, attempts, settings, seed)
        yield from (Sample.whole(one, "multiplied") for one in made)
    if start and start.manifest.kind == "onnx":
        yield from (Sample.whole(one, "coached") for one in coach(start.weights))


def recorded_samples(data: TrainingData, settings: Settings) -> list[Sample]:
    """Recordings from the user's own simulator. There, the log's word for a success is enough."""
    view, tuning, samples = data.catalogue.view("simulated"), settings.finetune, []
    for one in view.stream(view.table.index):
        logged = Consensus("success", None, None, False) if one.reported_success else None
        label = data.labels.get(one.id, logged)
        weights = frame_weights(one, label, settings.channels.fps, tuning.autonomous_weight)
        samples.append(Sample(one, weights, "recorded"))
    return with_corrections_raised(samples, tuning.correction_share)


def ignores_real_data(simulator: Simulator, settings: Settings) -> bool:
    """Whether `simulated_samples` gives the same, whatever its `data`."""
    return uses_expert(simulator, settings) and not multiplies_corrections(simulator, settings)


def expert_episodes(simulator: Simulator, settings: Settings, seed: int) -> list[Episode]:
    """The expert's successes. A site may be beyond it, but its own simulator may not."""
    scenes = simulator.draw(Scenes.numbered(settings.pretrain.episodes, seed))
    expert, lead = simulator.expert(settings.pretrain.wander), lead_in(simulator, scenes)
    attempts = roll_out(expert, without_latency(scenes, lead), "Simulating")
    if not (simulator.is_calibrated or any(one.success for one in attempts)):
        advice = "Narrow simulation.ranges."
        if diverged := sum(one.diverged for one in attempts):
            advice = divergence.describe(diverged, len(scenes))
        raise InputError(
            f"The expert of {simulator.name} failed in all {len(scenes)} scenes. {advice} Then "
            "start the cycle again with `flywheel cancel`."
        )
    return [
        sent_early(one.episode, n) for one, n in zip(attempts, lead, strict=True) if one.success
    ]


def expert_coaching(
    simulator: Simulator, weights: bytes, settings: Settings, seed: int
) -> list[Episode]:
    """The expert's actions in the states that this ONNX policy gets itself into.

    Without them, some seeds give a policy that hovers over the object for ever.
    """
    try:
        coached = simulator.coach(partial(OnnxPolicy, weights, real=simulator.is_calibrated))
    except Unsupported:
        return []
    scenes = simulator.draw(Scenes.numbered(settings.pretrain.episodes // 3 + 1, seed, "coach"))
    attempts = roll_out(coached, scenes, "Coaching in simulation")
    led = zip(attempts, lead_in(simulator, scenes), strict=True)
    return [sent_early(one.episode, lead) for one, lead in led if not one.diverged]


def _multiplied(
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
