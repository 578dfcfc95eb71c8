"""An array that pydantic stores exactly, and not as a pickle."""

import base64
import io
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import PlainSerializer, PlainValidator


def _dump(array: np.ndarray) -> str:
    sink = io.BytesIO()
    np.save(sink, np.ascontiguousarray(array), allow_pickle=False)
    return base64.b64encode(sink.getvalue()).decode()


def _load(text: str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


Array: TypeAlias = Annotated[np.ndarray, PlainValidator(_load), PlainSerializer(_dump)]
