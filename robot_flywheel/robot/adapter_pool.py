"""Adapters that are kept for their next use, since one takes seconds to start."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from robot_flywheel.robot.pipe import Pipe

_SPARE = 2
"""How many stay idle while another starts. Each holds a model in memory."""


class Loaded(NamedTuple):
    key: Hashable
    """The command and all that it was told to load."""
    pipe: Pipe
    hello: dict[str, Any]


_idle: list[Loaded] = []
_blocks: list[None] = []
_lock = threading.RLock()  # a dropped policy comes back at any moment, on any thread


@contextmanager
def reusing_adapters() -> Iterator[None]:
    """Within the block, an adapter that is closed or dropped waits to be used again."""
    _blocks.append(None)
    try:
        yield
    finally:
        _blocks.pop()
        if not _blocks:
            end_idle_adapters()


def take(key: Hashable) -> Loaded | None:
    """An idle one. If there is none, it makes room for a new one."""
    with _lock:
        for place, one in enumerate(_idle):
            if one.key == key and one.pipe.is_ready:
                return _idle.pop(place)
    end_idle_adapters(but=_SPARE)
    return None


def give_back(loaded: Loaded) -> None:
    with _lock:
        if _blocks and loaded.pipe.is_ready:
            _idle.append(loaded)
            return
    loaded.pipe.close()


def end_idle_adapters(but: int = 0) -> None:
    """The oldest go first."""
    with _lock:
        ended = [_idle.pop(0) for _ in range(len(_idle) - but)]
    for one in ended:
        one.pipe.close()
