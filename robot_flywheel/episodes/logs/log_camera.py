"""A camera whose pictures have their own times, beside a log's rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, VideoRef
from robot_flywheel.episodes.integrity import LEAST_FILMED, STALE_PERIODS, Finding


class LogCamera(NamedTuple):
    topic: str
    seconds: Floats
    """(N,) when each picture was taken, on the log's clock and in the order logged."""
    logged_ns: Ints
    """(N,) by which the bag finds it."""
    parts: Ints
    """(N,) which of `files` holds it."""
    files: Sequence[str]

    def refer(
        self, key: str, index: int, times: Floats, fps: float
    ) -> tuple[VideoRef | None, list[Finding]]:
        """The latest picture at each of an episode's `times`, as for any other topic."""
        taken = np.maximum.accumulate(self.seconds)
        picks = np.maximum(np.searchsorted(taken, times + 1e-6, side="right") - 1, 0)
        period = float(np.median(np.diff(taken))) if len(taken) > 1 else 0
        filmed = np.abs(times - taken[picks]) <= max(STALE_PERIODS * period, 1 / fps)
        logged = np.maximum.accumulate(self.logged_ns[picks]).tolist()
        ref = VideoRef(self.files[self.parts[picks[0]]], 0, logged, stills=self.topic)
        if filmed.all():
            return ref, []
        used = filmed.mean() >= LEAST_FILMED
        message = (
            f"Episode {index} has {len(times)} frames, and {self.topic} was silent for "
            f"{np.count_nonzero(~filmed)} of them. "
            + ("They repeat the picture before." if used else "It is not used.")
        )
        return ref if used else None, [Finding(index, key, "short_video", message, False)]
