"""Which cameras a candidate must keep, and the episodes that stand in the way."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import pandas as pd

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.video import is_filmed, read_frames
from robot_flywheel.errors import choices
from robot_flywheel.state.project import Project
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store
from robot_flywheel.training_set.build import TrainingSet, real_samples
from robot_flywheel.training_set.sample_weights import training_episodes
from robot_flywheel.training_set.samples import Sample, Samples
from robot_flywheel.training_set.shortfall import DataMissing, unnarrowed


class CameraCoverage(NamedTuple):
    """LeRobot needs each camera in each episode, and a blank picture would teach a falsehood."""

    episodes: tuple[str, ...]
    filmed: dict[str, set[str]]
    """Each camera that any episode declares, to the episodes whose video is there."""

    @classmethod
    def of(cls, store: Store, episodes: Sequence[Episode]) -> "CameraCoverage":
        cameras = sorted({camera for one in episodes for camera in one.videos})
        filmed = {
            key: {one.id for one in episodes if is_filmed(store, one, key)} for key in cameras
        }
        return cls(tuple(one.id for one in episodes), filmed)

    @property
    def cameras(self) -> tuple[str, ...]:
        """Those that have any video."""
        return tuple(camera for camera, episodes in self.filmed.items() if episodes)

    def lacking(self, cameras: Iterable[str]) -> list[str]:
        have = [self.filmed.get(camera, set()) for camera in cameras]
        return [one for one in self.episodes if not all(one in filmed for filmed in have)]

    def gap(self, cameras: Sequence[str], table: pd.DataFrame) -> str:
        """Which episodes lack which of those cameras, as the start of a sentence."""
        lacking = self.lacking(cameras)
        names = Counter(
            one.removeprefix(f"{folders.RECORDINGS}/") for one in table["recording"][lacking]
        )
        more = f" and {len(names) - 3:,} more recordings" * (len(names) > 3)
        return (
            f"{len(lacking):,} of {len(self.episodes):,} real episodes, in "
            f"{', '.join(list(names)[:3])}{more}, have no video from "
            f"{' and '.join(one for one in cameras if self.lacking([one]))}"
        )

    def lost_camera(self, needed: Mapping[str, str], table: pd.DataFrame) -> str | None:
        """If a camera would be lost. `needed` says of each who has it: "which v1 takes"."""
        if not (lost := [camera for camera in needed if self.lacking([camera])]):
            return None
        mends = ["Deliver the video"]
        if len(self.lacking(needed)) < len(self.episodes):
            mends += [
                "withdraw those recordings",
                f"set outside.cameras to [{', '.join(needed)}] to train without them",
            ]
        return (
            f"{self.gap(lost, table)}, {needed[lost[0]]}. {', or '.join(mends)}. "
            "To train without a camera, leave it out of that list: outside.cameras: [] has none."
        )

    def lost_episodes(self, listed: Sequence[str], table: pd.DataFrame, cycle: int) -> str | None:
        """If the cameras that the owner listed leave nothing to train on, or nothing new."""
        for camera in listed:
            if camera not in self.cameras:
                return (
                    f"outside.cameras has {camera!r}, and no episode to train on has its video. "
                    f"{choices(camera, self.cameras)}"
                )
        lacking = set(self.lacking(listed))
        new = {one for one in self.episodes if table["cycle"][one] == cycle} or set(self.episodes)
        if not new <= lacking:
            return None
        return (
            f"{self.gap(listed, table)}, which leaves nothing new to train on. Deliver the video, "
            "or change outside.cameras."
        )


def with_video(
    training_set: TrainingSet,
    project: Project,
    settings: Settings,
    cycle: int,
    taken: Mapping[str, str],
) -> TrainingSet:
    """For a trainer that reads video: only episodes that have every camera; or `DataMissing`.

    `taken` has the cameras that must not be lost, each with the release that takes it.
    """
    listed, table = project.settings.outside.cameras, training_set.data.catalogue.table
    recorded = training_set.real.where(lambda one: one.reason != "imagined")
    deciding = recorded.where(lambda one: one.reason != "successful") or training_set.recorded
    coverage = CameraCoverage.of(project.store, [one.episode for one in deciding])
    if listed is None:
        others = coverage.cameras or _cameras_passed_over(training_set, project.store, settings)
        needed = dict.fromkeys(others, "which other episodes have")
        needed |= {camera: f"which {release} takes" for camera, release in taken.items()}
        cause = coverage.lost_camera(needed, table)
    else:
        cause = coverage.lost_episodes(listed, table, cycle)
    if cause and coverage.episodes:
        raise DataMissing(cause)

    cameras, notes = coverage.cameras if listed is None else listed, []
    if listed is None and (absent := sorted(coverage.filmed.keys() - cameras)):
        notes.append(f"No real episode has its video from {' and '.join(absent)}.")
    if not cameras:
        return replace(training_set, notes=tuple(notes))
    if lacking := set(coverage.lacking(cameras)):
        notes.append(f"{coverage.gap(cameras, table)}, so they are left out.")
        view = training_set.data.catalogue.view("training")
        # Some weights are shares of the whole, so they are worked out again. A success with no
        # video still shows which offset is best: without it, its offset would seem only to fail.
        gone = lacking - {one.episode.id for one in recorded if one.reason == "improved"}
        rest = training_set.data._replace(
            catalogue=replace(view, table=view.table.drop(list(gone), errors="ignore"))
        )
        checked = set(coverage.episodes) - lacking
        recorded = real_samples(rest, "training", settings).where(
            lambda one: one.episode.id in checked or one.reason == "successful"
        )

    def has_video(sample: Sample) -> bool:
        return all(is_filmed(project.store, sample.episode, key) for key in cameras)

    # Nobody chose those successes, and a line may film only its failures.
    recorded = recorded.where(lambda one: one.reason != "successful" or has_video(one))
    delivered = training_set.recorded
    shown = [one.episode for one in deciding if one.episode.id not in lacking]
    unlike = _unlike(training_set.drawn, cameras, project.store, shown)
    if settings.simulation and unlike:
        which = f" of {settings.simulation.cell}" * bool(delivered)
        notes.append(f"Simulated episodes{which} have {unlike}, so they are left out.")
    filmed = delivered.where(has_video)
    if unfilmed := len(delivered) - len(filmed):
        notes.append(
            f"{unfilmed:,} of {len(delivered):,} recorded simulated episodes lack video from "
            f"{' or '.join(cameras)}, so they are left out."
        )
    if unlike or not training_set.filmed:
        training_set = training_set.simulating_only(filmed)
    else:
        again = training_set.filmed()
        own = again.simulated.where(lambda one: one.reason != "recorded")
        simulated = Samples(partial(chain, own, filmed))
        training_set = replace(
            training_set, simulated=simulated, calibrated=again.calibrated, recorded=filmed
        )
    return replace(training_set, real=recorded, cameras=cameras, notes=tuple(notes))


def _unlike(
    drawn: Mapping[str, tuple[int, int]],
    cameras: Sequence[str],
    store: Store,
    episodes: Sequence[Episode],
) -> str:
    """What the simulator's episodes have, if not video like that of these."""
    if not drawn:
        return "no video"
    for camera in cameras:
        if camera not in drawn:
            return f"no video from {camera}"
        for episode in episodes[:1]:
            (picture,) = read_frames(store, episode.videos[camera], 1)
            if picture.shape[:2] != drawn[camera]:
                return f"{camera} of the size {drawn[camera]}, not {picture.shape[:2]}"
    return ""


def _cameras_passed_over(
    training_set: TrainingSet, store: Store, settings: Settings
) -> tuple[str, ...]:
    """Those of the episodes that `finetune.data` leaves out."""
    view, labels = training_set.data.catalogue.view("training"), training_set.data.labels
    chosen = set(training_episodes(view, labels, settings))
    others = [
        one for one in training_episodes(view, labels, unnarrowed(settings)) if one not in chosen
    ]
    return CameraCoverage.of(store, view.episodes(others)).cameras
