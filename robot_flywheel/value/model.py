"""The value model: from each frame, the chance of success and the time to it.

    model = ValueModel(zip(episodes, successes), seed)
    for value in model.predict(episodes): ...

Every prediction is out of fold, for the fitted episodes as for new ones. On a simulated
pick-place and on Meta-World's, these trees matched or beat boosting and a small network, and were
clearly better from the first frame.
"""

from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, Ints, Mask
from robot_flywheel.episodes.tasks import metric_name, task_key, usual_tasks
from robot_flywheel.errors import InputError
from robot_flywheel.value.forest import CrossFitted, folds_of
from robot_flywheel.value.history import history
from robot_flywheel.value.sample import FrameSample, Known, sample_frames
from robot_flywheel.value.skill import FEWEST_EPISODES, Skill, group_means, skill_of, too_few

_CHANCE_TREES, _TIME_TREES = 16, 8
_NUMBERS_AT_ONCE = 2_000_000
_OTHER_TASKS = "other tasks"


class Value(NamedTuple):
    """For an episode of T frames. A part is None where it did not pass validation."""

    chance: Floats | None
    """(T,) that the policy succeeds from each frame, before that frame's action."""
    seconds: Floats | None
    """(T,) from each frame to the end, if it succeeds."""


class Validation(NamedTuple):
    """Of one task. The base rate is that of the same task and release."""

    episodes: int
    chance: Skill
    start: Skill
    """The chance at the first frame alone: whether failure can be told from the scene."""
    time: Skill
    """Against the usual duration less the time so far."""


class ValueModel:
    def __init__(
        self,
        outcomes: Iterable[tuple[Episode, bool | None]],
        seed: int,
        channels: Collection[str] | None = None,
    ) -> None:
        """Reads each episode and its success once, oldest first, and keeps a sample of frames.

        One with no outcome is passed over. One that was taken over is a failure up to that frame.
        `channels` are the observations to use, if some episodes have others too.
        """
        rng, self._channels = np.random.default_rng(seed), channels
        sample = sample_frames(((self._narrowed(one), good) for one, good in outcomes), rng)
        known, self._seed, self._width = sample.known, seed, sample.rows.shape[1]
        self._tasks = [*usual_tasks(one.task for one in known), _OTHER_TASKS]
        self._task_numbers = {task_key(text): at for at, text in enumerate(self._tasks[:-1])}
        releases = dict.fromkeys(one.release for one in known)
        self._releases = {release: at for at, release in enumerate(releases)}
        self._chance: CrossFitted | None = None
        self._time: CrossFitted | None = None
        self.validation: dict[str, Validation] = {}
        """By task. Rare tasks and free text are judged together."""
        if known:
            self._fit(sample, rng)

    def validation_of(self, task: str | None) -> Validation:
        nothing = Skill(unused="no episode has an outcome")
        name = self._tasks[self._task_number(task)]
        return self.validation.get(name, Validation(0, nothing, nothing, nothing))

    def predict(self, episodes: Iterable[Episode]) -> Iterator[Value]:
        """In order, holding only a few at a time."""
        batch, frames = list[Episode](), 0
        for episode in episodes:
            batch.append(episode)
            if (frames := frames + len(episode)) * self._width > _NUMBERS_AT_ONCE:
                yield from self._predict(batch)
                batch, frames = [], 0
        yield from self._predict(batch)

    def at_start(self, episodes: Iterable[Episode]) -> Floats:
        """(N,) the chance of success from the scene alone, or NaN where that failed validation."""
        if all(one.start.unused or one.chance.unused for one in self.validation.values()):
            return np.array([np.nan for _ in episodes])
        starts = list(map(start_of, episodes))
        return np.array(
            [
                np.nan
                if value.chance is None or self.validation_of(one.origin.task).start.unused
                else value.chance[0]
                for one, value in zip(starts, self.predict(starts), strict=True)
            ]
        )

    def metrics(self) -> dict[str, float]:
        """For a stage's result. With several tasks, the skills are named by task."""
        found = {"value_episodes": float(sum(one.episodes for one in self.validation.values()))}
        for task, one in self.validation.items():
            own = f"task/{metric_name(task)}/" if len(self.validation) > 1 else ""
            found[f"{own}value_used"] = float(not one.chance.unused)
            for name, skill in (("chance", one.chance), ("start", one.start), ("time", one.time)):
                if skill.value is not None:
                    found[f"{own}value_{name}_skill"] = skill.value
        return found

    def describe(self) -> str:
        """A sentence for each task: how good its chance of success is, or why it is unused."""
        said = []
        for task, one in (self.validation or {"": self.validation_of(None)}).items():
            subject = "The value model" + (f" for '{task}'" if len(self.validation) > 1 else "")
            said.append(
                f"{subject} is unused: {one.chance.unused}."
                if one.chance.unused
                else f"{subject} removes {one.chance.value:.0%} of the base rate's squared error, "
                f"on {one.episodes:,} held-out episodes."
            )
        return " ".join(said)

    def _fit(self, sample: FrameSample, rng: np.random.Generator) -> None:
        known, own, first = sample.known, sample.episode, sample.first
        context = self._context([(one.task, one.release) for one in known])
        rows, folds = np.hstack([sample.rows, context[own]]), self._folds(known)[own]
        success = np.array([one.success for one in known])
        tasks = np.array([self._task_number(one.task) for one in known])
        groups = (tasks * len(self._releases) + context[:, -1].astype(int))[own]
        durations, elapsed = np.array([one.seconds for one in known])[own], sample.rows[:, -1]
        good = success[own].astype(float)
        # The root keeps a timeout that was wrongly logged as a success from outweighing the rest.
        left = np.where(success[own], np.sqrt(np.maximum(durations - elapsed, 0)), np.nan)
        chance: Floats = np.zeros(len(rows))
        time = chance
        if not too_few(success):
            self._chance = CrossFitted(rows, good, folds, _CHANCE_TREES, rng, first)
            chance = self._chance.predict(rows, folds)
        if not _too_few_successes(success) and good.any():
            self._time = CrossFitted(rows, left, folds, _TIME_TREES, rng, first)
            time = self._time.predict(rows, folds)

        def of_chance(at: Mask) -> Skill:
            return skill_of(chance[at], group_means(good[at], groups[at]), good[at], own[at])

        def of_time(at: Mask) -> Skill:
            usual = group_means(durations[at], groups[at]) - elapsed[at]
            return skill_of(time[at], np.sqrt(np.maximum(usual, 0)), left[at], own[at])

        for task in np.unique(tasks):
            its, at = success[tasks == task], (tasks == task)[own]
            few, few_successes = too_few(its), _too_few_successes(its)
            self.validation[self._tasks[task]] = Validation(
                episodes=len(its),
                chance=few or of_chance(at),
                start=few or of_chance(at & first),
                time=few_successes or of_time(at & success[own]),
            )

    def _predict(self, batch: list[Episode]) -> Iterator[Value]:
        if not (batch and (self._chance or self._time)):
            yield from (Value(None, None) for _ in batch)
            return
        histories = [history(self._narrowed(one)) for one in batch]
        for episode, past in zip(batch, histories, strict=True):
            if past.shape[1] != self._width:
                raise InputError(f"{episode.id} has other channels than the value model's.")
        own = np.repeat(np.arange(len(batch)), [len(one) for one in batch])
        context = self._context([(one.origin.task, one.origin.release) for one in batch])
        rows, folds = np.hstack([np.vstack(histories), context[own]]), self._folds(batch)[own]
        chance, time = (
            forest.predict(rows, folds) if forest else np.zeros(len(rows))
            for forest in (self._chance, self._time)
        )
        ends = np.cumsum([len(one) for one in batch])
        for episode, end in zip(batch, ends, strict=True):
            passed, frames = self.validation_of(episode.origin.task), slice(end - len(episode), end)
            yield Value(
                None if passed.chance.unused else chance[frames],
                None if passed.time.unused else np.square(time[frames]),
            )

    def _narrowed(self, episode: Episode) -> Episode:
        return episode if self._channels is None else episode.observing(self._channels)

    def _context(self, origins: list[tuple[str | None, str | None]]) -> Floats:
        """(N, tasks + 1) which task, then which release. An unknown release counts as the last."""
        tasks = np.eye(len(self._tasks))[[self._task_number(task) for task, _ in origins]]
        releases = [self._releases.get(one, len(self._releases) - 1) for _, one in origins]
        return np.hstack([tasks, np.array(releases)[:, None]], dtype=np.float32)

    def _task_number(self, task: str | None) -> int:
        return self._task_numbers.get(task_key(task), len(self._task_numbers))

    def _folds(self, episodes: list[Known] | list[Episode]) -> Ints:
        return folds_of((one.id for one in episodes), self._seed)


def start_of(episode: Episode) -> Episode:
    """Its first frame. A plain part is a view, which would keep the whole in memory."""
    return deepcopy(replace(episode.part(0, 1), known_as=episode.id, origin=episode.origin))


def _too_few_successes(success: Mask) -> Skill | None:
    if (successes := int(success.sum())) >= FEWEST_EPISODES:
        return None
    return Skill(unused=f"it needs {FEWEST_EPISODES} successes, and has {successes}")
