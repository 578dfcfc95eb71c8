"""The arrays of many episodes, end to end in one Parquet object."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.episodes.parquet import decode, encode, from_column, to_column
from robot_flywheel.schema import check_version

PACK_FRAMES = 100_000
"""The most frames in a pack, unless one episode alone has more."""

_VERSION = 1
_OBSERVATION = "observations/"


class Pack(NamedTuple):
    """The fields are `Episode`'s, but confidence is NaN where it was not logged."""

    timestamps: Floats
    observations: dict[str, Floats]
    action: Floats
    takeover: Mask
    confidence: Floats

    def cut(self, start: int, frames: int) -> "Pack":
        """A copy of some rows, which does not keep the whole pack in memory."""
        rows = slice(start, start + frames)
        return Pack(
            self.timestamps[rows].copy(),
            {key: values[rows].copy() for key, values in self.observations.items()},
            self.action[rows].copy(),
            self.takeover[rows].copy(),
            self.confidence[rows].copy(),
        )


def layout(episode: Episode) -> tuple[int, dict[str, int]]:
    """The widths of its arrays. Episodes can share a pack only if these are equal."""
    return episode.action.shape[1], {key: v.shape[1] for key, v in episode.observations.items()}


def write_pack(episodes: Sequence[Episode]) -> bytes:
    floats = {
        "action": [e.action for e in episodes],
        "confidence": [
            np.full(len(e), np.nan) if e.confidence is None else e.confidence for e in episodes
        ],
    }
    for key in episodes[0].observations:
        floats[_OBSERVATION + key] = [e.observations[key] for e in episodes]
    columns = {
        "timestamps": np.concatenate([e.timestamps for e in episodes], dtype=np.float64),
        "takeover": np.concatenate([e.takeover for e in episodes]).astype(bool),
        **{name: np.concatenate(arrays, dtype=np.float32) for name, arrays in floats.items()},
    }
    arrays = {name: to_column(values) for name, values in columns.items()}
    return encode(pa.table(arrays, metadata={"format_version": str(_VERSION)}))


def read_pack(data: bytes, where: str) -> Pack:
    table = decode(data)
    check_version(int(table.schema.metadata[b"format_version"]), _VERSION, where)
    columns = {name: from_column(table[name]) for name in table.column_names}
    return Pack(
        timestamps=columns.pop("timestamps")[:, 0],
        action=columns.pop("action"),
        takeover=columns.pop("takeover")[:, 0],
        confidence=columns.pop("confidence")[:, 0],
        observations={name.removeprefix(_OBSERVATION): v for name, v in columns.items()},
    )
