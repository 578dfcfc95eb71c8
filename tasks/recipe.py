"""What fine-tuning is given. The cycle's stage and an experiment both get it from here."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.repaired import repaired
from robot_flywheel.episodes.episode import Episode, Split
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.models.export import from_checkpoint
from robot_flywheel.models.frames import Frames, frames_digest, frames_of, joined
from robot_flywheel.models.network import Network
from robot_flywheel.models.train import Mix, Trained, train, untrained
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.record import ReleaseEntry
from robot_flywheel.project.settings import Settings
from robot_flywheel.project.teaching import teaching, weighed
from robot_flywheel.project.training import Training
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.store.objects import Objects, digest_of
from robot_flywheel.tasks.lessons import Lessons, expert_alone, lessons
from robot_flywheel.tasks.simulate import all_frames
from robot_flywheel.tasks.world import imagined_frames

NO_FRAMES = "No demonstration, correction or labelled success is in the training split."
NOT_FINITE = "Training gave weights that are not numbers. Lower finetune.learning_rate."

_KEPT: dict[tuple, tuple[list[Episode], Frames | None]] = {}
"""The latest candidate's simulation, by what it was made from."""


class Parent(NamedTuple):
    """The release that training starts from."""

    checkpoint: bytes
    weights: bytes

    @classmethod
    def load(cls, objects: Objects, release: ReleaseEntry) -> "Parent":
        return cls(objects.get(release.checkpoint), objects.get(release.digest))


class Recipe(NamedTuple):
    """What `train` is given. Arrays and numbers only, so it can go to a worker."""

    start: Network
    mix: Mix
    settings: Training
    seed: int
    validation: Frames | None
    world_figures: Mapping[str, float] = {}

    def train(self) -> Trained:
        return train(self.start, self.mix, self.settings, self.seed, self.validation)

    def with_real_fraction(self, fraction: float) -> "Recipe":
        """The two simulators share the rest as before."""
        mix = self.mix
        share = mix.repaired_fraction / (1 - mix.real_fraction) if mix.real_fraction < 1 else 0
        mix = mix._replace(real_fraction=fraction, repaired_fraction=share * (1 - fraction))
        return self._replace(mix=mix)

    def without_repaired(self) -> "Recipe":
        """As `calibration.repaired_share: 0` would have it."""
        return self._replace(mix=self.mix._replace(repaired=None, repaired_fraction=0))

    def digests(self) -> dict[str, str]:
        return {name: frames_digest(frames) for name, frames in self._sources().items() if frames}

    def counts(self) -> dict[str, int]:
        return {name: len(one.weights) if one else 0 for name, one in self._sources().items()}

    def _sources(self) -> dict[str, Frames | None]:
        mix = self.mix
        return {
            "real_frames": mix.real,
            "simulated_frames": mix.sim,
            "repaired_frames": mix.repaired,
        }

    def figures(self, trained: Trained) -> dict[str, float | None]:
        at = trained.steps.index(trained.chosen_step)
        return {
            "realised_real_fraction": trained.real_fraction,
            **self.counts(),
            **self.world_figures,
            "training_loss": trained.training_loss[at],
            "validation_loss": trained.validation_loss[at] if trained.validation_loss else None,
            "chosen_step": trained.chosen_step,
        }


class Given(NamedTuple):
    """What a cycle has to learn from."""

    catalogue: Catalogue
    labels: Mapping[str, Consensus]
    calibration: Calibration | None = None

    @classmethod
    def held(cls, held: Holdings, cell: Cell | None) -> "Given":
        return cls(held.seen, held.consensus, held.calibration(cell.shape) if cell else None)


def gather(
    settings: Settings, cycle: int, cell: Cell | None, parent: Parent | None, given: Given
) -> Recipe | None:
    """None if the site has taught nothing: no real frame, and no repair to the simulator."""
    real = _real_frames(given, "training", settings)
    if real is None and len(_simulators(settings, cell, given)) < 2:
        return None
    return _recipe(settings, cycle, cell, parent, given, real)


def gather_control(
    settings: Settings, cycle: int, cell: Cell | None, parent: Parent | None, given: Given
) -> Recipe | None:
    """As `gather`, but simulated frames alone will do. None if there is no frame at all."""
    real = _real_frames(given, "training", settings)
    return _recipe(settings, cycle, cell, parent, given, real)


def simulated_episodes(
    settings: Settings, cycle: int, cell: Cell | None, given: Given
) -> list[Episode]:
    """The successful simulated episodes that this cycle's fine-tuning would use."""
    seed = seed_of(settings.seed, cycle, "finetune")
    worlds = _simulators(settings, cell, given)
    return [one for world in worlds for one in _lessons(*world, seed, given).episodes]


def _simulators(settings: Settings, cell: Cell | None, given: Given) -> list[tuple[Cell, Settings]]:
    """The cell, and its repaired twin if it has one. They share the episodes to simulate."""
    repair, pretrain = settings.calibration, settings.pretrain
    if not (cell and given.calibration and repair.enabled and repair.repaired_share):
        return [(cell, settings)] if cell else []
    taught = set(teaching(given.catalogue.view("training"), given.labels, settings))
    failures = [one for one in given.calibration.failures if one.episode in taught]
    twin, share = (
        repaired(cell, given.calibration.but(failures=failures), repair),
        repair.repaired_share,
    )
    return [
        (one, settings.but(pretrain=pretrain.but(episodes=math.ceil(part * pretrain.episodes))))
        for one, part in ((cell, 1 - share), (twin, share))
    ]


def _simulated(
    cell: Cell, settings: Settings, seed: int, parent: Parent | None, given: Given
) -> tuple[list[Episode], Frames | None]:
    # The control asks for the same frames as the candidate, unless real episodes shaped them.
    key = (
        type(cell),
        cell.shape,
        settings.model_dump_json(),
        seed,
        parent and digest_of(parent.weights),
    )
    is_shared = expert_alone(cell, settings) and not cell.like_the_site
    if is_shared and key in _KEPT:
        return _KEPT.pop(key)
    episodes, coach = _lessons(cell, settings, seed, given)
    if not episodes:
        return [], None
    made = episodes, all_frames([*episodes, *(coach(parent.weights) if parent else [])], settings)
    if is_shared and parent:
        _KEPT.clear()
        _KEPT[key] = made
    return made


def _lessons(cell: Cell, settings: Settings, seed: int, given: Given) -> Lessons:
    view = given.catalogue.view("training")
    chosen = view.table.loc[teaching(view, given.labels, settings)]
    driven = chosen["takeover_frames"].gt(0) & chosen["purpose"].ne("demonstration")
    seed = seed_of(seed, "repaired") if cell.like_the_site else seed
    return lessons(cell, settings, seed, view, given.labels, chosen.index[driven])


def _recipe(
    settings: Settings,
    cycle: int,
    cell: Cell | None,
    parent: Parent | None,
    given: Given,
    real: Frames | None,
) -> Recipe | None:
    seed, tuning = seed_of(settings.seed, cycle, "finetune"), settings.finetune
    # The cell is simulated in full, since its twin may yet be left out.
    worlds = [(cell, settings), *_simulators(settings, cell, given)[1:]] if cell else []
    made = [_simulated(*one, seed, parent, given) for one in worlds]
    sim, fixed = [*(frames for _, frames in made), None, None][:2]
    figures: dict[str, float] = {}
    if real and settings.world_model.imagine:
        episodes = [one for some, _ in made for one in some]
        useful = teaching(given.catalogue.view("training"), given.labels, settings)
        dreamt, figures = imagined_frames(settings, seed, episodes, *given[:2], useful)
        real = joined([real, dreamt]) if dreamt else real
    if (frames := real or sim) is None:
        return None
    if parent:
        start = from_checkpoint(parent.checkpoint, settings.channels)
    else:
        start = untrained(settings.channels, frames, seed)
    simulated = 1 - tuning.real_fraction if real else 1
    share = simulated * settings.calibration.repaired_share
    mix = Mix(sim, real, tuning.real_fraction, fixed, share)
    validation = _real_frames(given, "validation", settings)
    return Recipe(start, mix, tuning, seed, validation, figures)


def _real_frames(given: Given, split: Split, settings: Settings) -> Frames | None:
    weighted = weighed(given.catalogue.view(split), given.labels, settings)
    return frames_of(weighted, settings.channels, settings.pretrain.context)
