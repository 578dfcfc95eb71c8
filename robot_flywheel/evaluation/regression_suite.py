"""The regression suite: scenes that the site sets up in the same way for every candidate."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from robot_flywheel.evaluation.plans import StagedScene
from robot_flywheel.evaluation.settings import RegressionSettings
from robot_flywheel.evaluation.slices import slice_name

PAST_FAILURES = "past failures"
AS_SCENE = "As scene "


class Failure(NamedTuple):
    """A held-out episode that failed. Nothing was trained on it, or on its scene."""

    episode: str
    cycle: int
    scene: str | None
    place: str
    """Where to find it, for a site that does not name its scenes."""
    mode: str | None
    task: str = ""


def suite_scenes(
    failures: Sequence[Failure], settings: RegressionSettings, vetoed: Sequence[str] = ()
) -> list[StagedScene]:
    """Past failures, then the protected slices by turns, so that any part covers them all.

    The slices in `vetoed` are protected too.
    """
    past = [
        StagedScene(
            f"suite-{one.episode}",
            f"{AS_SCENE}{one.scene}" if one.scene else f"As {one.place}",
            (PAST_FAILURES, *([f"{PAST_FAILURES}: {one.mode}"] if one.mode else [])),
            one.task,
        )
        for one in _kept(failures, settings)
    ]
    protected = {slice_name(setup): setup for setup in (*vetoed, *settings.protected)}
    return past + [
        StagedScene(
            f"suite-{hashlib.sha256(name.encode()).hexdigest()[:6]}-{n:03d}", setup, (name,)
        )
        for n in range(1, settings.slice_scenes + 1)
        for name, setup in protected.items()
    ]


def _kept(failures: Sequence[Failure], settings: RegressionSettings) -> list[Failure]:
    """Each cycle adds its first few, taking the modes by turns. When full, the oldest leave."""
    distinct = {one.scene or one.episode: one for one in reversed(failures)}
    seen, turns = Counter[tuple[int, str | None]](), {}
    for one in reversed(distinct.values()):
        turns[one] = seen[one.cycle, one.mode]
        seen[one.cycle, one.mode] += 1
    kept: list[Failure] = []
    for cycle in sorted({one.cycle for one in turns}):
        own = sorted((one for one in turns if one.cycle == cycle), key=turns.__getitem__)
        kept += own[: settings.added_a_cycle]
    return kept[max(0, len(kept) - settings.max_failures) :]
