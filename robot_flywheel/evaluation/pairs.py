"""What happened at the site, scene by scene, as the gate reads it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.outcomes.incidents import INCIDENTS, Incidents


class Run(NamedTuple):
    success: bool
    incidents: Incidents = Incidents()


class Pair(NamedTuple):
    runs: tuple[Run, ...]
    """The candidate's, then the incumbent's if there is one."""
    slices: frozenset[str] = frozenset()
    fresh: bool = True
    """A scene drawn as production draws them. Others can veto a candidate, and never promote it."""


class Outcomes(NamedTuple):
    """N pairs as arrays, in the order for the test. Policy 0 is the candidate."""

    success: Floats
    """(N, policies)."""
    incidents: Floats
    """(N, policies, kinds), NaN where nobody recorded that kind."""
    slices: dict[str, Mask]
    """Every slice that is tested, whether or not a pair has fallen in it yet."""
    fresh: Mask
    tasks: Collection[str] = ()
    """Those of the slices that are tasks in the trial plan. None may be left in doubt."""

    @classmethod
    def of(
        cls,
        pairs: Sequence[Pair],
        policies: int,
        slices: Sequence[str],
        tasks: Collection[str] = (),
    ) -> Self:
        runs = [run for pair in pairs for run in pair.runs]
        return cls(
            np.array([run.success for run in runs], float).reshape(-1, policies),
            np.array([run.incidents for run in runs], float).reshape(-1, policies, len(INCIDENTS)),
            {name: np.array([name in pair.slices for pair in pairs], bool) for name in slices},
            np.array([pair.fresh for pair in pairs], bool),
            tasks,
        )

    def first(self, count: int) -> "Outcomes":
        slices = {name: rows[:count] for name, rows in self.slices.items()}
        success, incidents = self.success[:count], self.incidents[:count]
        return Outcomes(success, incidents, slices, self.fresh[:count], self.tasks)
