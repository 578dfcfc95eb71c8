"""What can be wrong with a recording, and the checks that hold for every format."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import InputError

JITTER = 0.5
"""How far a step may differ from the control period, in periods, before it is reported."""


class NotReady(InputError):
    """The recording is half copied or still being written. A later run may find it whole."""


class Finding(NamedTuple):
    episode: int | None
    """Its index, or None for the recording as a whole."""
    channel: str | None
    kind: str
    message: str
    damaging: bool
    """Whether the episode is set aside."""


def check_episode(episode: Episode, fps: float) -> Iterator[Finding]:
    index = episode.index
    channels = {**episode.observations, "action": episode.action, "timestamp": episode.timestamps}
    for key, values in channels.items():
        finite = np.isfinite(values)
        if not finite.all():
            frames = np.unique(np.nonzero(~finite)[0])
            message = (
                f"Episode {index} has NaN or infinite {key} in {len(frames)} of its "
                f"{len(episode)} frames, first in frame {frames[0]}."
            )
            yield Finding(index, key, "nan", message, True)

    steps = episode.timestamps[1:] - episode.timestamps[:-1]
    if uneven := np.count_nonzero(np.abs(steps * fps - 1) > JITTER):
        message = (
            f"Episode {index} has {uneven} uneven steps: frames are {steps.min():.3g} to "
            f"{steps.max():.3g} s apart, where {fps:g} Hz means {1 / fps:.3g} s."
        )
        yield Finding(index, "timestamp", "uneven_timestamps", message, False)
