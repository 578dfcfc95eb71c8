"""The training set: one function builds it, and every trainer gets the same frames and weights."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Self

from robot_flywheel.calibration.record import Calibration
from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode, Split
from robot_flywheel.robot.release import Release
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.training_set.correction_weights import with_corrections_raised
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.demonstrations import uses_expert
from robot_flywheel.training_set.improved import with_improved
from robot_flywheel.training_set.latency import latency_defeats_expert
from robot_flywheel.training_set.sample_weights import training_episodes, weighted_episodes
from robot_flywheel.training_set.samples import Reason, Sample, Samples
from robot_flywheel.training_set.sim_data import (
    ignores_real_data,
    recorded_samples,
    simulated_samples,
)
from robot_flywheel.training_set.successes import own_successes

REAL, SIMULATED, CALIBRATED = "real_frames", "simulated_frames", "repaired_frames"
"""The parts' names in a release's lineage and in the stage's metrics."""


@dataclass(frozen=True)
class TrainingSet:
    """Each part is loaded or simulated when first read. `Trainer.select` may drop some first."""

    data: TrainingData
    real: Samples
    validation: Samples
    """Real frames to choose a checkpoint by. They never train."""
    simulated: Samples
    calibrated: Samples
    """From the calibrated simulator. A policy is told that these are real."""
    real_fraction: float
    """Of the frames that training draws, if there are simulated ones."""
    calibrated_share: float
    """Of the rest."""
    recorded: Samples = field(default_factory=Samples)
    """Those of `simulated` that the user delivered."""
    is_adapted: bool = False
    """Whether the release that training starts from has learnt from the site."""
    latency_matters: Callable[[], bool] = bool
    """Whether the site's latency defeats the expert, whom `calibrated` shows allowing for it."""
    filmed: "Callable[[], TrainingSet] | None" = None
    """Builds it again with video of the simulator's episodes, if that has cameras."""
    drawn: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The height and width of each of those cameras."""
    cameras: tuple[str, ...] = ()
    """Those of which every episode has video, once a trainer has asked for any."""
    notes: tuple[str, ...] = ()
    """Sentences on what was left out."""
    figures: dict[str, float] = field(default_factory=dict)

    def without_real(self, reason: Reason) -> Self:
        return replace(self, real=self.real.where(lambda one: one.reason != reason))

    def without_calibrated(self) -> Self:
        return replace(self, calibrated=Samples(), calibrated_share=0)

    def only_calibrated(self) -> Self:
        """The user's own recordings keep their share."""
        share = self.calibrated_share if self.recorded else 1
        return replace(self, simulated=self.recorded, calibrated_share=share)

    def without_simulation(self) -> Self:
        return self.simulating_only(Samples())

    def simulating_only(self, recorded: Samples) -> Self:
        return replace(
            self.without_calibrated(), simulated=recorded, recorded=recorded, filmed=None
        )

    def parts(self) -> dict[str, Samples]:
        return {REAL: self.real, SIMULATED: self.simulated, CALIBRATED: self.calibrated}

    def digests(self) -> dict[str, str]:
        return {name: part.digest for name, part in self.parts().items() if part}

    def episodes(self) -> list[str]:
        """The catalogue's that train, by id."""
        return [one.episode.id for one in (*self.real, *self.recorded) if one.reason != "imagined"]


def build_training_set(
    settings: Settings,
    cycle: int,
    data: TrainingData,
    simulator: Simulator | None,
    start: Release | None,
    carried: dict[str, Samples] | None = None,
) -> TrainingSet:
    """Training starts from the release `start`, whose own mistakes in simulation are added.

    Sets that are built with the same `carried` share the simulated episodes that no real data
    affects, as a candidate's and its control's do.
    """
    seed, share = seed_of(settings.seed, cycle, "finetune"), settings.calibration.repaired_share
    simulated = calibrated = Samples()
    is_adapted = bool(start and {REAL, CALIBRATED} & start.manifest.lineage.digests.keys())
    if simulator:
        simulated = Samples(partial(simulated_samples, simulator, settings, seed, data, start))
        if carried is not None and ignores_real_data(simulator, settings):
            key = f"simulated in cycle {cycle} from {start and start.manifest.digest}"
            simulated = carried.setdefault(key, simulated)
    recorded = Samples(partial(recorded_samples, data, settings))
    if len(data.catalogue.view("simulated").table):
        simulated = Samples(partial(chain, simulated, recorded))
    if twin := _calibrated(settings, data, simulator):
        episodes = math.ceil(share * settings.pretrain.episodes)
        fewer = settings.but(pretrain=settings.pretrain.but(episodes=episodes))
        own = seed_of(seed, "repaired")
        calibrated = Samples(partial(simulated_samples, twin, fewer, own, data, start))
    built = TrainingSet(
        data,
        real=real_samples(data, "training", settings),
        validation=real_samples(data, "validation", settings),
        simulated=simulated,
        calibrated=calibrated,
        is_adapted=is_adapted,
        recorded=recorded,
        real_fraction=settings.finetune.real_fraction,
        calibrated_share=share if twin else 0,
    )
    if twin and uses_expert(twin, settings):
        built = replace(built, latency_matters=partial(latency_defeats_expert, twin))
    if simulator and simulator.pictures:
        filmed = partial(build_training_set, settings, cycle, data, simulator.filming(), start)
        built = replace(built, filmed=filmed, drawn=simulator.pictures)
    if settings.world_model.imagine and built.real:
        from robot_flywheel.experimental.world_model_uses import with_imagined

        return with_imagined(built, settings, seed)
    return built


def real_samples(data: TrainingData, split: Split, settings: Settings) -> Samples:
    weighted = partial(weighted_episodes, data.catalogue.view(split), data.labels, settings)
    # A published method is its weights.
    share = settings.finetune.correction_share * (settings.finetune.weighting == "labels")

    def load() -> list[Sample]:
        samples = (Sample(one, weights, _reason(one)) for one, weights in weighted())
        found = with_improved(with_corrections_raised(samples, share), data, split, settings)
        if split == "training" and not any(one.reason == "improved" for one in found):
            found += own_successes(found, data, settings)
        return found

    return Samples(load)


def _reason(episode: Episode) -> Reason:
    if episode.origin.purpose == "demonstration":
        return "demonstration"
    return "correction" if episode.takeover.any() else "autonomous"


def _calibrated(
    settings: Settings, data: TrainingData, simulator: Simulator | None
) -> Simulator | None:
    chosen, found = settings.calibration, data.calibration
    if not (simulator and found and chosen.enabled and chosen.repaired_share):
        return None
    return simulator.calibrated(_without_held_out(found, settings, data), chosen)


def _without_held_out(found: Calibration, settings: Settings, data: TrainingData) -> Calibration:
    trains = set(training_episodes(data.catalogue.view("training"), data.labels, settings))
    return found.but(failures=[one for one in found.failures if one.episode in trains])
