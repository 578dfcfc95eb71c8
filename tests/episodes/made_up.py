"""Episodes of random numbers."""

from dataclasses import replace

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode

CHANNELS = Channels(
    fps=10,
    observations={
        "observation.state": Channel.of(x="m", yaw="rad"),
        "observation.force": Channel.of(grip="N"),
    },
    action=Channel(names=("dx", "dyaw", "grip")),
)


def episode(index, frames=6, **fields):
    rng = np.random.default_rng(index)
    made = Episode(
        index=index,
        timestamps=np.arange(frames) / CHANNELS.fps,
        observations={
            key: rng.random((frames, len(channel.names)), np.float32)
            for key, channel in CHANNELS.observations.items()
        },
        action=rng.random((frames, 3), np.float32),
        takeover=np.zeros(frames, bool),
    )
    return replace(made, **fields)


def assert_same(found, expected, job=None):
    """`job` is the task of those that have none."""
    assert [e.id for e in found] == [e.id for e in expected]
    for a, b in zip(found, expected, strict=True):
        for field in ("observations", "action", "takeover", "confidence", "videos"):
            np.testing.assert_equal(getattr(a, field), getattr(b, field))
        np.testing.assert_allclose(a.timestamps, b.timestamps, atol=1e-6)
        assert a.reported_success is b.reported_success
        assert a.origin == b.origin.model_copy(update={"task": b.origin.task or job})
