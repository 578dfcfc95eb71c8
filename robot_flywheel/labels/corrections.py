"""Which of the scenes that a batch asked for have been corrected."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

ATTEMPTS = 2
"""After this many failed corrections of a scene, nobody waits for another."""


class Progress(NamedTuple):
    corrected: int
    given_up: int
    """Scenes whose every attempt failed."""
    to_do: list[str | None]
    failed: int
    """Attempts, of any scene."""
    unasked: int
    """Corrections that went well, beyond those asked for."""


def progress(asked: Iterable[str | None], attempts: Iterable[tuple[str | None, bool]]) -> Progress:
    """`attempts` has each correction's scene, and whether it went well.

    A scene with no name, on either side, could be any of the other side's.
    """
    wanted, tried = Counter(asked), list(attempts)
    good = Counter(scene for scene, went_well in tried if went_well)
    bad = Counter(scene for scene, went_well in tried if not went_well)
    uncorrected = _unanswered(wanted, good, 1)
    to_do = _unanswered(uncorrected, bad, ATTEMPTS)
    corrected = wanted.total() - uncorrected.total()
    return Progress(
        corrected=corrected,
        given_up=uncorrected.total() - to_do.total(),
        to_do=list(to_do.elements()),
        failed=bad.total(),
        unasked=good.total() - corrected,
    )


def _unanswered(
    wanted: Counter[str | None], given: Counter[str | None], each: int
) -> Counter[str | None]:
    """What is left of `wanted`, when a scene takes `each` of those `given`."""
    wanted, given = wanted.copy(), given.copy()
    named = [scene for scene in wanted if scene is not None]
    pairs = [
        *((scene, scene) for scene in named),
        *((None, scene) for scene in given),
        *((scene, None) for scene in named),
    ]
    for scene, answer in pairs:
        count = min(wanted[scene], given[answer] // each)
        wanted[scene] -= count
        given[answer] -= count * each
    return +wanted
