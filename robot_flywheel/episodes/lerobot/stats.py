"""The statistics that LeRobot normalises by: the dataset's, and each episode's.

After any edit, LeRobot works out the dataset's again from those of the episodes that are left.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_QUANTILES = {"min": 0, "q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99, "max": 1}
_NAMES = (*_QUANTILES, "mean", "std")
_SHARES = np.array(list(_QUANTILES.values()))


class Running:
    """A feature's statistics over frames that come in parts. Only quantiles are from a sample."""

    def __init__(self) -> None:
        self._frames = 0
        self._sample: list[NDArray[Any]] = []
        self._parts: list[NDArray[np.float64]] = []

    def add(self, values: NDArray[Any], sampled: NDArray[np.bool_]) -> None:
        """(T,) or (T, n), and (T,) which frames to keep for the quantiles."""
        flat = values.reshape(len(values), math.prod(values.shape[1:]))
        self._frames += len(flat)
        self._sample.append(flat[sampled])
        finite, flat = np.isfinite(flat), flat.astype(np.float64)
        counts = finite.sum(axis=0)
        mean = flat.sum(axis=0, where=finite) / np.maximum(counts, 1)
        squares = ((flat - mean) ** 2).sum(axis=0, where=finite)
        least = flat.min(axis=0, where=finite, initial=np.inf)
        most = flat.max(axis=0, where=finite, initial=-np.inf)
        self._parts.append(np.array([counts, mean, squares, least, most]))

    def overall(self) -> dict[str, list[Any]]:
        counts, means, squares, least, most = np.array(self._parts).swapaxes(0, 1)
        total = np.maximum(counts.sum(axis=0), 1)
        mean = (counts * means).sum(axis=0) / total
        std = np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / total)
        exact = {"min": least.min(axis=0), "max": most.max(axis=0), "mean": mean, "std": std}
        plain = {name: np.where(np.isfinite(one), one, 0).tolist() for name, one in exact.items()}
        return overall(np.concatenate(self._sample)) | plain | {"count": [self._frames]}


def overall(values: NDArray[Any], is_picture: bool = False) -> dict[str, list[Any]]:
    """A feature's entry in `meta/stats.json`, from (T,) or (T, n)."""
    elements = values.reshape(len(values), -1).T
    table = np.hstack([_summary(one[:, None]) for one in elements])
    table = table[..., None, None] if is_picture else table
    return dict(zip(_NAMES, table.tolist(), strict=True)) | {"count": [len(values)]}


def of_episodes(columns: Mapping[str, NDArray[Any]], lengths: Sequence[int]) -> dict[str, pa.Array]:
    """The `stats/` columns of the table of episodes, for features that have a row a frame."""
    flat = [values.reshape(len(values), -1) for values in columns.values()]
    tables = np.array(
        [
            _summary(np.hstack([one[stop - length : stop] for one in flat]))
            for stop, length in zip(np.cumsum(lengths), lengths, strict=True)
        ]
    )
    edges = np.cumsum([one.shape[1] for one in flat])[:-1]
    listing: dict[str, pa.Array] = {}
    for name, own in zip(columns, np.split(tables, edges, axis=2), strict=True):
        listing |= _listed(name, own, lengths)
    return listing


def of_pictures(camera: str, pixels: Sequence[NDArray[Any]]) -> dict[str, pa.Array]:
    """Likewise for a camera, from an (N, channels) sample of each episode."""
    tables = np.array([_summary(one) for one in pixels])
    return _listed(camera, tables[..., None, None], [len(one) for one in pixels])


def _summary(values: NDArray[Any]) -> NDArray[np.float64]:
    """(statistics, n) over the finite values of (T, n), so one bad frame spoils no normaliser."""
    # np.nanquantile takes 8 times as long, and this runs for every episode that is written.
    finite = np.isfinite(values)
    counts = np.maximum(finite.sum(axis=0), 1)
    ranked = np.sort(np.where(finite, values, np.nan).astype(np.float64), axis=0)
    ranked = ranked if len(ranked) else np.zeros((1, values.shape[1]))
    ranks = np.rint(_SHARES[:, None] * (counts - 1)).astype(int)
    mean = np.nansum(ranked, axis=0) / counts
    std = np.sqrt(np.nansum((ranked - mean) ** 2, axis=0) / counts)
    return np.nan_to_num(np.vstack([np.take_along_axis(ranked, ranks, axis=0), mean, std]))


def _listed(feature: str, tables: NDArray[Any], counts: Sequence[int]) -> dict[str, pa.Array]:
    arrays = dict(zip(_NAMES, tables.swapaxes(0, 1), strict=True))
    arrays["count"] = np.array(counts, np.int64)[:, None]
    return {f"stats/{feature}/{name}": _nested(values) for name, values in arrays.items()}


def _nested(values: NDArray[Any]) -> pa.Array:
    """Lists of varying length, as LeRobot writes them, so that it can merge ours with its own."""
    nested = pa.array(values.ravel())
    for width in values.shape[:0:-1]:
        nested = pa.ListArray.from_arrays(
            np.arange(0, len(nested) + 1, width, dtype=np.int32), nested
        )
    return nested
