"""The monitor on annotators, and consensus against crowd-kit's Dawid-Skene, on made-up labels.

    .venv/bin/pip install --no-deps --target /tmp/crowdkit crowd-kit==1.4.2
    PYTHONPATH=/tmp/crowdkit .venv/bin/python benchmarks/labels.py

crowd-kit's Dawid-Skene needs only pandas and attrs, which the project's environment has.
"""

import importlib.util
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np

from robot_flywheel.episodes.episode import Outcome
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.quality.dawid_skene import dawid_skene
from robot_flywheel.labels.quality.review import review
from robot_flywheel.labels.settings import QualitySettings

T = TypeVar("T")

OUTCOMES: tuple[Outcome, ...] = ("success", "recovered", "failure")
SETTINGS = QualitySettings(experts=("expert",))
SOUND = [0.05] * 500
SLIPPING = [0.05] * 100 + [0.35] * 100
HISTORIES, SEEDS = 2000, 5


class Checking(NamedTuple):
    gold: float
    overlap: float
    adjudicated: bool
    """Whether an expert answers the episodes on which two annotators disagree."""


class Crowd(NamedTuple):
    episodes: int
    annotators: int
    each: int
    """Labels an episode."""
    classes: int


def history(errors: list[float], checking: Checking, seed: int) -> list[Label]:
    """Labels by `subject`, wrong with these chances in turn, and by three peers at 5%.

    Each is checked or not at random. The unchecked tell the monitor nothing, and are left out.
    """
    rng, labels = random.Random(f"history {seed}"), []

    def say(episode: int, annotator: str, truth: Outcome, error: float) -> Outcome:
        wrong = rng.choice([outcome for outcome in OUTCOMES if outcome != truth])
        outcome = wrong if rng.random() < error else truth
        labels.append(
            Label(episode=str(episode), annotator=annotator, taxonomy_version=1, outcome=outcome)
        )
        return outcome

    for episode, error in enumerate(errors):
        draw = rng.random()
        if draw >= checking.gold + checking.overlap:
            continue
        (truth,) = rng.choices(OUTCOMES, weights=(4, 1, 5))
        if draw < checking.gold:
            say(episode, "expert", truth, 0)
            say(episode, "subject", truth, error)
        else:
            peer = say(episode, f"peer {rng.randrange(3)}", truth, 0.05)
            if say(episode, "subject", truth, error) != peer and checking.adjudicated:
                say(episode, "expert", truth, 0)
    return labels


def paused(errors: list[float], checking: Checking, histories: int) -> tuple[float, float]:
    """The shares of histories that end with the subject paused, and with any peer paused."""
    ends = [
        {a.name for a in review(labels, SETTINGS).annotators if a.status == "paused"}
        for labels in (history(errors, checking, seed) for seed in range(histories))
    ]
    return fmean("subject" in end for end in ends), fmean(bool(end - {"subject"}) for end in ends)


def votes(crowd: Crowd, seed: int) -> tuple[list[tuple[str, str, int]], list[int]]:
    """Votes and the truth. Annotators are right 50 to 95% of the time, each with own habits."""
    rng = np.random.default_rng(seed)
    shape = (crowd.annotators, crowd.classes)
    habits = rng.dirichlet(np.ones(crowd.classes), shape) * (1 - np.eye(crowd.classes))
    skill = rng.uniform(0.55, 0.9, (crowd.annotators, 1)) + rng.uniform(-0.05, 0.05, shape)
    confusion = habits / habits.sum(axis=2, keepdims=True) * (1 - skill[..., None])
    confusion += skill[..., None] * np.eye(crowd.classes)
    truth = rng.choice(crowd.classes, crowd.episodes, p=rng.dirichlet(np.full(crowd.classes, 4)))
    who = rng.random((crowd.episodes, crowd.annotators)).argsort(axis=1)[:, : crowd.each]
    said = (confusion[who, truth[:, None]].cumsum(2) > rng.random((*who.shape, 1))).argmax(2)
    cast = [(str(e), str(who[e, n]), int(said[e, n])) for e, n in np.ndindex(who.shape)]
    return cast, truth.tolist()


def share_right(answers: Any, truth: list[int]) -> float:
    return fmean(answers[str(episode)] == value for episode, value in enumerate(truth))


def timed(work: Callable[[], T]) -> tuple[T, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def crowd_kit() -> Any:
    """Its DawidSkene, without running the packages' `__init__`, which imports text models."""
    for name in ("crowdkit.aggregation", "crowdkit.aggregation.classification"):
        spec = importlib.util.find_spec(name)
        assert spec, f"{name} is not installed"
        sys.modules[name] = importlib.util.module_from_spec(spec)
    return importlib.import_module("crowdkit.aggregation.classification.dawid_skene").DawidSkene


def watch() -> None:
    print("gold  overlap  adjudicated  caught  a peer paused  sound one paused")
    for checking in (
        Checking(0.25, 0, False),
        Checking(0.15, 0.10, True),
        Checking(0.02, 0.23, True),
        Checking(0.15, 0.10, False),
        Checking(0.02, 0.23, False),
    ):
        caught, peers = paused(SLIPPING, checking, HISTORIES)
        false, _ = paused(SOUND, checking, HISTORIES)
        gold, overlap, adjudicated = checking
        print(f"{gold:4.0%} {overlap:8.0%} {adjudicated!s:>12}", end="")
        print(f"{caught:8.1%} {peers:14.1%} {false:17.1%}")


def consensus() -> None:
    import pandas as pd

    oracle = crowd_kit()
    for crowd in (
        Crowd(100, 5, 3, 3),
        Crowd(2000, 10, 3, 3),
        Crowd(2000, 30, 5, 7),
        Crowd(10_000, 50, 5, 3),
    ):
        figures = []
        for seed in range(SEEDS):
            cast, truth = votes(crowd, seed)
            table = pd.DataFrame(cast, columns=["task", "worker", "label"])
            ours, our_s = timed(partial(dawid_skene, cast, {}))
            theirs, their_s = timed(partial(oracle().fit_predict, table))
            figures.append((share_right(ours, truth), share_right(theirs, truth), our_s, their_s))
        right, their_right, our_s, their_s = np.mean(figures, axis=0).tolist()
        print(f"{crowd}: {right:.2%} in {our_s:.3f} s; crowd-kit {their_right:.2%}", end="")
        print(f" in {their_s:.3f} s; {their_s / our_s:.1f} times as fast")


def whole_review() -> None:
    cast, _ = votes(Crowd(25_000, 50, 2, 3), seed=0)
    labels = [
        Label(episode=episode, annotator=annotator, taxonomy_version=1, outcome=OUTCOMES[value])
        for episode, annotator, value in cast
    ]
    _, seconds = timed(partial(review, labels, SETTINGS))
    print(f"Reviewing {len(labels):,} labels, all overlapped: {seconds:.1f} s")


if __name__ == "__main__":
    watch()
    consensus()
    whole_review()
