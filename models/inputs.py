"""A candidate keeps every input that the incumbent takes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from robot_flywheel.adapters.lerobot_checkpoint import Checkpoint
from robot_flywheel.robot.adapter import AdapterError, CannotRun, lerobot_adapter
from robot_flywheel.robot.release import Release


class Inputs(NamedTuple):
    channels: tuple[str, ...]
    cameras: tuple[str, ...]


def inputs_of(release: Release) -> Inputs | None:
    """As its adapter gives them. A broken adapter is left for the checks to report."""
    if release.manifest.kind != "outside" or not (adapter := release.adapter):
        return None
    if (
        adapter.command[-1] == lerobot_adapter().command[-1]
    ):  # which would spend seconds to say the same
        with suppress(ValueError):
            checkpoint = Checkpoint(release.unpack(adapter.checkpoints))
            return Inputs(tuple(checkpoint.channels), tuple(checkpoint.cameras))
    with suppress(CannotRun, AdapterError), release.adapted(real=True) as policy:
        return Inputs(policy.inputs, policy.cameras)
    return None


def lost_inputs(candidate: Release, incumbent: Release, cameras: Sequence[str] | None) -> list[str]:
    """A camera that the owner left out of `cameras` is not lost."""
    if not ((before := inputs_of(incumbent)) and (now := inputs_of(candidate))):
        return []
    kept = [one for one in before.cameras if cameras is None or one in cameras]
    return [one for one in (*before.channels, *kept) if one not in (*now.channels, *now.cameras)]
