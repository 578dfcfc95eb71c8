"""The one interface through which simulation, trials and robots run a policy."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from robot_flywheel.episodes.episode import Floats, Mask

TASK = "task"
"""The observation that holds each row's instruction: (B,) str, and "" where none was given.

A caller that knows of no task may leave it out, and a policy that takes none ignores it.
"""


class Decision(NamedTuple):
    action: Floats
    """(B, n) in the action channel's units."""
    confidence: Floats
    """(B,) from 0, lost, to 1, sure."""
    seen: Mapping[str, Floats] = {}
    """Channels that the policy worked out for itself, from a camera. They are recorded too."""


class Policy(Protocol):
    """Batched and stateful: history and normalisation are the policy's own business."""

    def reset(self, mask: Mask) -> None:
        """Forget the past of the rows where `mask`, (B,), is true. Its length sets B."""

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        """One control step, from channel to (B, n)."""
