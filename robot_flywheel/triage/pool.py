"""The episodes that triage chooses from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.episodes.tasks import task_key, usual_tasks
from robot_flywheel.triage.signals import Signals


class Outcomes(NamedTuple):
    """Episodes whose outcome is known. The fields are as in `Pool`."""

    ids: Sequence[str]
    groups: Sequence[str]
    tasks: Sequence[str | None]
    summaries: Floats
    """(N, F) from `Signals.summaries`."""
    failed: Mask
    checked: Mask

    def only(self, kept: Mask) -> "Outcomes":
        return Outcomes._make(
            one[kept] if isinstance(one, np.ndarray) else list(compress(one, kept)) for one in self
        )

    def after(self, earlier: "Outcomes") -> "Outcomes":
        return Outcomes._make(
            np.concatenate([old, new]) if isinstance(new, np.ndarray) else [*old, *new]
            for old, new in zip(earlier, self, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Pool:
    """N episodes. Every mask is (N,)."""

    ids: Sequence[str]
    groups: Sequence[str]
    """Each episode's group, such as its release. It is compared only within that group."""
    signals: Signals
    failed: Mask
    """Failed, according to the most trusted source. A takeover is a failure."""
    taken_over: Mask
    unnoticed: Mask
    """Failed the line's check, though the robot reported success."""
    succeeded: Mask
    """Succeeded, according to the most trusted source."""
    checked: Mask
    """Has an outcome from someone other than the robot."""
    held_out: Mask
    """May be audited, but shapes no score, threshold or ranked pick."""
    labelled: Mask
    """Has a label, so ranking it would gain nothing."""
    auditable: Mask
    """In the population whose success rate the audit measures."""
    correctable: Mask
    """An operator could set up its scene again."""
    low_priority: Mask
    """Is not from this period's production, so it is picked only if budget is left."""
    strata: Sequence[str]
    """What the audit is stratified by."""
    tasks: Sequence[str | None] | None = None
    """Each episode's instruction, if there are any."""
    earlier: Outcomes | None = None
    """Other episodes for the score to learn from."""
    onsets: Mapping[str, int] = field(default_factory=dict)
    """Where annotators said that failures began, by id. They need not be in the pool."""

    def __post_init__(self) -> None:
        others = ("signals", "earlier", "onsets")
        given = (one for name, one in vars(self).items() if name not in others and one is not None)
        columns = [*self.signals, *given]
        if {len(column) for column in columns} != {len(set(self.ids))}:
            raise ValueError("A pool needs distinct ids, and one row for each in every array.")

    @cached_property
    def task_numbers(self) -> Ints:
        """(N,) equal where the instruction is."""
        keys = [task_key(text) for text in self.tasks or [None] * len(self.ids)]
        numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        return np.array([numbers[key] for key in keys], int)

    @cached_property
    def shares(self) -> Ints:
        """(N,) whose part of a budget it is in: a usual task's, or at -1 that of all others."""
        usual = {task_key(text): at for at, text in enumerate(usual_tasks(self.tasks or ()))}
        return np.array(
            [usual.get(task_key(text), -1) for text in self.tasks or [None] * len(self.ids)], int
        )

    @property
    def rankable(self) -> Mask:
        """May be picked for how it looks."""
        return ~self.held_out & ~self.labelled
