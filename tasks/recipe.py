"""What fine-tuning is given. The cycle's stage and an experiment both get it from here."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from robot_flywheel.episodes.episode import Episode, Mask
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.labels.weights import frame_weights, segment_boosts
from robot_flywheel.models.export import from_checkpoint
from robot_flywheel.models.frames import Frames, frames_digest, frames_of
from robot_flywheel.models.network import Network
from robot_flywheel.models.train import Mix, Trained, untrained
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.record import ReleaseEntry
from robot_flywheel.project.settings import Settings
from robot_flywheel.project.training import Training
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.store.objects import Objects
from robot_flywheel.tasks.lessons import Lessons, expert_alone, lessons
from robot_flywheel.tasks.simulate import all_frames

NO_FRAMES = "No demonstration, correction or labelled success is in the training split."
NOT_FINITE = "Training gave weights that are not numbers. Lower finetune.learning_rate."

_KEPT: dict[str, Frames] = {}
"""The latest candidate's simulated frames, by their digest."""


class Parent(NamedTuple):
    """The release that training starts from."""

    checkpoint: bytes
    weights: bytes

    @classmethod
    def load(cls, objects: Objects, release: ReleaseEntry) -> "Parent":
        return cls(objects.get(release.checkpoint), objects.get(release.digest))


class Recipe(NamedTuple):
    """The arguments of `train`, in order. Arrays and numbers only, so it can go to a worker."""

    start: Network
    mix: Mix
    settings: Training
    seed: int
    validation: Frames | None

    def digests(self) -> dict[str, str]:
        sources = {"real_frames": self.mix.real, "simulated_frames": self.mix.sim}
        return {name: frames_digest(frames) for name, frames in sources.items() if frames}

    def counts(self) -> dict[str, int]:
        sources = {"real_frames": self.mix.real, "simulated_frames": self.mix.sim}
        return {name: len(frames.weights) if frames else 0 for name, frames in sources.items()}

    def figures(self, trained: Trained) -> dict[str, float | None]:
        at = trained.steps.index(trained.chosen_step)
        return {
            "realised_real_fraction": trained.real_fraction,
            **self.counts(),
            "training_loss": trained.training_loss[at],
            "validation_loss": trained.validation_loss[at] if trained.validation_loss else None,
            "chosen_step": trained.chosen_step,
        }


def gather(
    settings: Settings,
    cycle: int,
    cell: Cell | None,
    parent: Parent | None,
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
) -> Recipe | None:
    """None if there is no real frame to learn from."""
    if (real := _real_frames(catalogue.view("training"), labels, settings)) is None:
        return None
    seed = seed_of(settings.seed, cycle, "finetune")
    sim = _simulated(settings, seed, cell, parent, catalogue, labels)
    mix = Mix(sim, real, settings.finetune.real_fraction)
    return _recipe(settings, seed, parent, mix, catalogue, labels)


def keep_for_control(recipe: Recipe) -> None:
    """Spare the control from simulating the same frames, if it runs in this process."""
    _KEPT.clear()
    if recipe.mix.sim:
        _KEPT[frames_digest(recipe.mix.sim)] = recipe.mix.sim


def gather_control(
    settings: Settings,
    cycle: int,
    cell: Cell | None,
    parent: Parent | None,
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
    simulated_digest: str | None,
) -> Recipe | None:
    """As `gather`, but simulated frames alone will do. None if there is no frame at all."""
    seed = seed_of(settings.seed, cycle, "finetune")
    sim = _KEPT.pop(simulated_digest or "", None)
    # What was multiplied for the candidate holds the data that the control must do without.
    if not (sim and cell and expert_alone(cell, settings)):
        sim = _simulated(settings, seed, cell, parent, catalogue, labels)
    real = _real_frames(catalogue.view("training"), labels, settings)
    mix = Mix(sim, real, settings.finetune.real_fraction)
    return _recipe(settings, seed, parent, mix, catalogue, labels)


def simulated_episodes(
    settings: Settings,
    cycle: int,
    cell: Cell | None,
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
) -> list[Episode]:
    """The successful simulated episodes that this cycle's fine-tuning would use."""
    seed = seed_of(settings.seed, cycle, "finetune")
    return _lessons(settings, seed, cell, catalogue, labels).episodes


def _simulated(
    settings: Settings,
    seed: int,
    cell: Cell | None,
    parent: Parent | None,
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
) -> Frames | None:
    episodes, coach = _lessons(settings, seed, cell, catalogue, labels)
    if not episodes:
        return None
    return all_frames([*episodes, *(coach(parent.weights) if parent else [])], settings)


def _lessons(
    settings: Settings,
    seed: int,
    cell: Cell | None,
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
) -> Lessons:
    if cell is None:
        return Lessons([])
    view = catalogue.view("training")
    chosen = view.table.loc[teaching(view, labels, settings)]
    driven = chosen["takeover_frames"].gt(0) & chosen["purpose"].ne("demonstration")
    return lessons(cell, settings, seed, view, labels, chosen.index[driven])


def _recipe(
    settings: Settings,
    seed: int,
    parent: Parent | None,
    mix: Mix,
    catalogue: Catalogue,
    labels: Mapping[str, Consensus],
) -> Recipe | None:
    if (frames := mix.real or mix.sim) is None:
        return None
    if parent:
        start = from_checkpoint(parent.checkpoint, settings.channels)
    else:
        start = untrained(settings.channels, frames, seed)
    validation = _real_frames(catalogue.view("validation"), labels, settings)
    return Recipe(start, mix, settings.finetune, seed, validation)


def teaching(view: Catalogue, labels: Mapping[str, Consensus], settings: Settings) -> list[str]:
    """The episodes in which a person drove, or that a person has judged."""
    table, chosen = view.table, settings.finetune.data
    table = table[table["purpose"].isin(chosen.purposes) & table["cycle"].ge(chosen.since_cycle)]
    table = table[table["robot"].isin(chosen.robots)] if chosen.robots else table
    useful = table.index[table["takeover_frames"].gt(0) | table.index.isin(labels)]
    return [name for name in useful if not (name in labels and labels[name].exclude)]


def driven_well(
    view: Catalogue, labels: Mapping[str, Consensus], fps: float, most: int | None = None
) -> dict[Episode, Mask]:
    """The frames that a policy's actions are compared with, for each episode that has any.

    With `most`, from no more episodes than that, evenly spaced.
    """
    driven = view.table.index[view.table["takeover_frames"] > 0]
    episodes = view.episodes(driven[:: len(driven) // most + 1] if most else driven)
    masks = {one: frame_weights(one, labels.get(one.id), fps, 0) > 0 for one in episodes}
    return {episode: mask for episode, mask in masks.items() if mask.any()}


def _real_frames(
    view: Catalogue, labels: Mapping[str, Consensus], settings: Settings
) -> Frames | None:
    useful, tuning = teaching(view, labels, settings), settings.finetune
    boosts = segment_boosts([labels[name] for name in useful if name in labels], tuning.balance)
    weigh = partial(
        frame_weights,
        fps=settings.channels.fps,
        autonomous_weight=tuning.autonomous_weight,
        boosts=boosts,
    )
    weighted = (
        (episode, weigh(episode, labels.get(name)))
        for name, episode in zip(useful, view.stream(useful), strict=True)
    )
    return frames_of(weighted, settings.channels)
