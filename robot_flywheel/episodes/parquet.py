"""Between numpy arrays and Parquet bytes."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def to_column(values: NDArray[Any]) -> pa.Array:
    """(T,) as scalars, or (T, n) as lists of n."""
    flat = pa.array(values.ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def from_column(column: pa.ChunkedArray) -> NDArray[Any]:
    """(T, n) from scalars or from lists at any depth, with NaN for a null.

    Raises ValueError if the rows differ in length.
    """
    values = column.combine_chunks()
    while isinstance(values.type, _LISTS):
        if values.null_count or (
            not isinstance(values.type, pa.FixedSizeListType)
            and len(values.value_lengths().unique()) > 1
        ):
            raise ValueError("its rows differ in length")
        values = values.flatten()
    if values.null_count:
        values = values.cast(pa.float64())
    return values.to_numpy(zero_copy_only=False).reshape(len(column), -1)


def encode(table: pa.Table) -> bytes:
    # Sensor values rarely repeat and nobody filters on them, so both options only cost time.
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False, write_statistics=False)
    return sink.getvalue().to_pybytes()


def decode(data: bytes) -> pa.Table:
    # One of Arrow's threads that still holds Python's bytes when the program exits aborts it.
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)
