"""Keeping one episode's actions within the project's limits."""

from collections.abc import Mapping, Sequence

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.store.base import Store
from robot_flywheel.store.project_file import PROJECT_FILE, Bounds, ProjectFile
from robot_flywheel.store.selection import read_or_blank


class Limiter:
    def __init__(self, names: Sequence[str], limits: Mapping[str, Bounds]) -> None:
        each = [limits.get(name, Bounds()) for name in names]
        self._low = np.array([-np.inf if b.low is None else b.low for b in each], np.float32)
        self._high = np.array([np.inf if b.high is None else b.high for b in each], np.float32)
        self._step = np.array([b.step or np.inf for b in each], np.float32)

    def within(self, action: Floats, last: Floats | None) -> Floats:
        """`last` was sent in the step before. If a person left it out of range, the range wins."""
        if last is not None:
            action = np.minimum(np.maximum(action, last - self._step), last + self._step)
        return np.minimum(np.maximum(action, self._low), self._high)


def published_limiter(store: Store, names: Sequence[str]) -> Limiter:
    return Limiter(names, read_or_blank(store, PROJECT_FILE, ProjectFile)[0].action_limits)
