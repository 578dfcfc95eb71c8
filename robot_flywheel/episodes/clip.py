"""An episode's pictures as a video in a temporary file, since raw ones soon fill memory."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from robot_flywheel.episodes.episode import Pictures, VideoRef
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.store.local import LocalStore


class Clip:
    """It stands for a (T, height, width, 3) array. Its file goes when it does."""

    dtype = np.dtype(np.uint8)

    def __init__(self, mp4: bytes, shape: tuple[int, ...]) -> None:
        handle, name = tempfile.mkstemp(".mp4", "flywheel-")
        self._file, self.shape, self.ref = Path(name), shape, VideoRef(Path(name).name, 0)
        weakref.finalize(self, self._file.unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as file:
            file.write(mp4)

    @staticmethod
    def store() -> LocalStore:
        """Where each `ref` is."""
        return LocalStore(Path(tempfile.gettempdir()))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Pictures]:
        return read_frames(self.store(), self.ref, len(self))

    def __getitem__(self, frame: int) -> Pictures:
        (picture,) = read_frames(self.store(), self.ref.from_frame(range(len(self))[frame]), 1)
        return picture

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker shares no disk with us."""
        return Clip, (self._file.read_bytes(), self.shape)
