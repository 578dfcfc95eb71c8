"""What a world model gives a cycle: imagined frames for fine-tuning, and surprise for triage."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.experimental.imagined_rollouts import disagreement_limit, imagine
from robot_flywheel.experimental.world_model import Tape, WorldModel, open_loop_errors, train_world
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.models.policy.train import one_thread
from robot_flywheel.training_set.build import TrainingSet
from robot_flywheel.training_set.label_weights import frame_weights
from robot_flywheel.training_set.sample_weights import training_episodes
from robot_flywheel.training_set.samples import Sample, Samples

HORIZONS = (1, 5, 10)
_FEWEST_TRANSITIONS, _MOST_FRAMES = 200, 60_000


def with_imagined(training_set: TrainingSet, settings: Settings, seed: int) -> TrainingSet:
    """Imagined frames count among the real ones."""
    catalogue, labels, *_ = training_set.data
    made = (*training_set.simulated, *training_set.calibrated)
    simulated = [one.episode for one in made if one.reason != "coached"]
    chosen = training_episodes(catalogue.view("training"), labels, settings)
    imagined, figures = imagined_samples(settings, seed, simulated, catalogue, labels, chosen)
    real = Samples(lambda: (*training_set.real, *imagined))
    return replace(training_set, real=real, figures=figures)


def imagined_samples(
    settings: Settings,
    seed: int,
    simulated: Sequence[Episode],
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
    chosen_ids: Collection[str] | None = None,
) -> tuple[list[Sample], dict[str, float]]:
    """Samples to join to the real ones, and figures. With `chosen_ids`, only around those.

    They need a correction to start from, and validation episodes to set the cut-off.
    """
    channels, chosen = settings.channels, settings.world_model
    training, excluded = catalogue.view("training"), [e for e in labels if labels[e].exclude]
    real, validation = (
        _tape(view, view.table.index.difference(excluded, sort=False), settings)
        for view in (training, catalogue.view("validation"))
    )
    if not (real and validation):
        return [], {}
    some = simulated[:: sum(map(len, simulated)) // _MOST_FRAMES + 1]
    sim = Tape.of(some, channels) if some else None
    model = train_world(channels, real, sim, chosen.steps, seed)
    with one_thread():
        figures = _errors(model, validation)
        if not (corrections := _corrections(training, labels, chosen_ids, settings)):
            return [], figures
        limit = disagreement_limit(model, validation)
        rollouts, begun = imagine(model, channels, corrections, limit, chosen, seed)
    figures["imagined_frames"] = count = sum(one.imagined for one in rollouts)
    if not count:
        return [], figures
    figures["imagined_share_cut"] = 1 - count / (begun * chosen.rollout_steps)
    weight = chosen.imagined_weight * sum(weights.sum() for _, weights in corrections) / count
    return [
        Sample(one, weight * (np.arange(len(one)) >= len(one) - imagined), "imagined")
        for one, imagined in rollouts
    ], figures


def surprises(
    settings: Settings, seed: int, catalogue: Catalogue, ids: Sequence[str], sound: Collection[str]
) -> Floats:
    """(N,) for `ids`, or NaN throughout if there is too little to learn from.

    Two models each learn from half of the `sound` episodes in the training split, and each judges
    the other half. So no episode looks familiar for having been trained on.
    """
    training, channels = catalogue.view("training"), settings.channels
    usable = training.table.index[training.table.index.isin(sound)]
    halves = usable[::2], usable[1::2]
    models = []
    for half in halves:
        if (tape := _tape(training, half, settings)) is None:
            return np.full(len(ids), np.nan)
        models.append(train_world(channels, tape, None, settings.world_model.steps, seed))
    # The rest take turns, so that they are judged as the two halves are.
    judge = {id_: n % 2 for n, id_ in enumerate(ids)}
    judge |= dict.fromkeys(halves[0], 1) | dict.fromkeys(halves[1], 0)
    with one_thread():
        named = zip(ids, catalogue.stream(ids), strict=True)
        return np.array([models[judge[e]].surprise(Tape.of([one], channels)) for e, one in named])


def _tape(view: Catalogue, ids: pd.Index, settings: Settings) -> Tape | None:
    """Of those episodes or, if they are many, of some, evenly spaced. None if they are too few."""
    frames = view.table.loc[ids, "frames"]
    frames = frames.iloc[:: frames.sum() // _MOST_FRAMES + 1]
    if (frames - 1).sum() < _FEWEST_TRANSITIONS:
        return None
    return Tape.of(list(view.stream(frames.index)), settings.channels)


def _corrections(
    training: Catalogue,
    labels: Mapping[str, Consensus],
    chosen_ids: Collection[str] | None,
    settings: Settings,
) -> list[tuple[Episode, Floats]]:
    """Episodes in which a person put a failure right, with the weights of the frames they drove."""
    table, fps = training.table, settings.channels.fps
    ids = table.index[table["takeover_frames"].gt(0) & table["purpose"].ne("demonstration")]
    ids = ids if chosen_ids is None else ids[ids.isin(chosen_ids)]
    named = zip(ids, training.stream(ids), strict=True)
    weighted = ((one, frame_weights(one, labels.get(id_), fps, 0)) for id_, one in named)
    return [(one, weights) for one, weights in weighted if weights.any()]


def _errors(model: WorldModel, validation: Tape) -> dict[str, float]:
    """RMSE in each element's standard deviations, averaged over the elements that move."""
    moving, spread = model.moving.numpy(), model.spread.numpy()
    return {
        f"world_error_{steps}_{name}": float(np.mean(error[moving] / spread[moving]))
        for steps in HORIZONS
        for name, error in open_loop_errors(model, validation, steps).items()
        if moving.any()
    }
