"""The episodes that triage chooses from."""

from collections.abc import Sequence
from dataclasses import dataclass

from robot_flywheel.episodes.episode import Mask
from robot_flywheel.triage.signals import Signals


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

    def __post_init__(self) -> None:
        columns = [*self.signals, *(v for v in vars(self).values() if v is not self.signals)]
        if {len(column) for column in columns} != {len(set(self.ids))}:
            raise ValueError("A pool needs distinct ids, and one row for each in every array.")

    @property
    def rankable(self) -> Mask:
        """May be picked for how it looks."""
        return ~self.held_out & ~self.labelled
