"""What can be wrong with a recording, and the checks that hold for every format."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.errors import InputError

JITTER = 0.5
"""How far a step may differ from the control period, in periods, before it is reported."""
GAP_PERIODS = 10
"""A step longer than this is a gap, not a few dropped frames."""
STALE_PERIODS = 5
"""A sensor that is silent for this many of its own periods has no value."""
LEAST_FILMED = 0.5
"""Pictures are held over an episode's gaps only if this share of it was filmed."""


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

    if clipped := episode.origin.clipped_frames:
        message = (
            f"In episode {index} the robot had to bring the policy's action within its limits, "
            f"in {clipped} of {len(episode)} frames."
        )
        yield Finding(index, "action", "clipped", message, False)

    offsets, width = len(episode.origin.perturbation), episode.action.shape[1]
    if (offsets or episode.origin.purpose == "exploration") and offsets != width:
        message = (
            f"Episode {index} explores, and its perturbation has {offsets} numbers for an action "
            f"of {width}. In its origin, give the offset that was added to each element."
        )
        yield Finding(index, "action", "bad_perturbation", message, True)

    steps = episode.timestamps[1:] - episode.timestamps[:-1]
    if uneven := np.count_nonzero(np.abs(steps * fps - 1) > JITTER):
        message = (
            f"Episode {index} has {uneven} uneven steps: frames are {steps.min():.3g} to "
            f"{steps.max():.3g} s apart, where {fps:g} Hz means {1 / fps:.3g} s."
        )
        yield Finding(index, "timestamp", "uneven_timestamps", message, False)
        yield from _check_steps(index, steps * fps, fps)


def check_corrections(takeovers: Sequence[bool]) -> Iterator[Finding]:
    """`takeovers` says, for each correction in a recording, whether a person drove in it."""
    if takeovers and not any(takeovers):
        message = (
            f"No frame of the {len(takeovers):,} corrections is marked as a takeover, so training "
            "cannot tell the operator's actions from the policy's. Name the column with "
            "--takeover, or check how it was recorded."
        )
        yield Finding(None, "takeover", "no_takeover", message, False)


def usable_confidence(values: Floats | None, index: int) -> tuple[Floats | None, list[Finding]]:
    """An episode's logged confidence, or None and why."""
    if values is None or np.isnan(values).all():
        return None, []
    if 0 <= values.min() <= values.max() <= 1:
        return values.astype(np.float32), []
    message = f"Episode {index} has policy.confidence that is not all in 0..1: not used."
    return None, [Finding(index, "policy.confidence", "bad_confidence", message, False)]


def _check_steps(index: int, periods: Floats, fps: float) -> Iterator[Finding]:
    """Name the cause of uneven steps, where they show one."""
    if (longest := np.fmax.reduce(periods)) > GAP_PERIODS:
        message = (
            f"Episode {index} has a gap of {longest / fps:.3g} s after frame "
            f"{np.nanargmax(periods)}."
        )
        yield Finding(index, "timestamp", "time_gap", message, False)
    # On a steady clock, a step of a whole number of periods can only be frames that were lost.
    whole = np.round(periods)
    skips = (whole > 1) & (whole <= GAP_PERIODS)
    if skips.any() and (np.abs(periods - whole)[whole <= GAP_PERIODS] < 0.25).all():
        message = (
            f"Episode {index} has dropped {int((whole[skips] - 1).sum()):,} frames, "
            f"first after frame {skips.argmax()}."
        )
        yield Finding(index, "timestamp", "dropped_frames", message, False)
