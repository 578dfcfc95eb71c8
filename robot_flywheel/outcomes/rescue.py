"""Whether operators' corrections succeed more often than the policy would alone.

Corrections are of scenes that the policy failed, which are harder than most, so its overall rate
is no fair comparison. Nor is zero, since a second attempt may succeed by luck. The fair one is a
second attempt in a failed scene, and trials have those: two releases run each scene.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.difference import minus
from robot_flywheel.stats.rates import Rate, exact_rate

WORTHWHILE = 1 / 3
"""Corrections are worth asking for while they may save this share more of the failed scenes,
or half of those that the policy would fail again. That is less where its failures are chance.
"""


class Rescue(Frozen):
    """Success in scenes that the policy has failed."""

    operators: Rate = Field(description="Over all attempts. Each scene counts once.")
    policy: Rate

    @property
    def is_limit(self) -> bool:
        """Operators are not shown to do better, and are shown not to do much better."""
        lead = minus(self.operators, self.policy)
        return lead.low <= 0 and lead.high < min(WORTHWHILE, (1 - self.policy.value) / 2)

    def describe(self) -> str:
        ours, theirs = (
            f"{one.value:.0%} ({one.low:.0%} to {one.high:.0%}, {one.n:,} scenes)"
            for one in (self.operators, self.policy)
        )
        return (
            f"where the policy has failed, operators' corrections succeed in {ours}, and the "
            f"policy alone in {theirs}"
        )


def rescue(corrections: Sequence[Sequence[bool]], trials: Sequence[Floats]) -> Rescue | None:
    """From the attempts in each corrected scene, and each plan's (N, 2) successes.

    None if either rate is unknown. Only failed attempts are repeated, so pooling the attempts would
    count the hardest scenes twice.
    """
    saved = sum(sum(attempts) / len(attempts) for attempts in corrections)
    operators = exact_rate(round(saved), len(corrections))
    counts = np.array([_second_attempts(one) for one in trials], int).reshape(-1, 2).sum(axis=0)
    policy = exact_rate(*counts.tolist())
    return Rescue(operators=operators, policy=policy) if operators and policy else None


def _second_attempts(success: Floats) -> tuple[int, int]:
    """The weaker release's successes and attempts, where the other failed.

    The stronger one's would show how much it has learned, and not what luck gives.
    """
    failed = success == 0
    alone = int((failed & ~failed[:, ::-1]).sum(axis=0).min())
    return alone, alone + int(failed.all(axis=1).sum())
