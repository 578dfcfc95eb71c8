"""Made-up pools of episodes."""

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.signals import Signals


def pool(n=1000, seed=0, **columns):
    """Ordinary successes that the line has checked, unless `columns` say otherwise."""
    rng, everyone = np.random.default_rng(seed), np.ones(n, bool)
    signals = {
        "features": rng.normal(size=(n, 5)) + np.array([0, 0, 0, 0, 10]),
        "hesitation_s": rng.gamma(4, 0.25, n),
        "confidence": np.full(n, np.nan),
        "surprise": np.full(n, np.nan),
        "views": np.empty((n, 0, 0)),
    }
    usual = {
        "ids": [str(row) for row in range(n)],
        "groups": ["v1"] * n,
        "signals": Signals(**{name: columns.pop(name, signals[name]) for name in signals}),
        "failed": ~everyone,
        "taken_over": ~everyone,
        "unnoticed": ~everyone,
        "succeeded": ~columns.get("failed", ~everyone),
        "checked": everyone,
        "held_out": ~everyone,
        "labelled": ~everyone,
        "auditable": everyone,
        "correctable": everyone,
        "low_priority": ~everyone,
        "strata": ["all"] * n,
    }
    return Pool(**usual | columns)


def reach(index, frames=40, pause=(0, 0), jolt=None, **fields):
    """Two joints swing at 10 Hz, beside a sensor that holds only noise.

    `pause` is the frame at which they stop, and for how many. From `jolt` on, one is off course.
    """
    rng = np.random.default_rng(index)
    phase = np.linspace(0, 2 * np.pi, frames)
    phase = np.insert(phase, pause[0], np.full(pause[1], phase[pause[0]]))
    state = np.column_stack([np.sin(phase), np.cos(phase), np.zeros_like(phase)])
    state += rng.normal(0, 0.005, state.shape)
    if jolt is not None:
        state[jolt:, 0] += 0.8
    usual = {
        "index": index,
        "timestamps": np.arange(len(phase)) / 10,
        "observations": {"observation.state": state.astype(np.float32)},
        "action": np.zeros((len(phase), 0), np.float32),
        "takeover": np.zeros(len(phase), bool),
    }
    return Episode(**usual | fields)


def load(ids):
    return [reach(int(id_), frames=8) for id_ in ids]
