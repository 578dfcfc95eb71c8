"""The adapter's end of the protocol, with numpy alone: `python serve.py ADAPTER.py`.

ADAPTER.py defines `load(request)`, which returns an object with `inputs`, `cameras`,
`reset(mask)` and `act(observations) -> (action, confidence)`. If its `takes_task` is true,
the observations also have `task`, (B,) str.
"""

from __future__ import annotations

import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PROTOCOL = 1


def main(file: str) -> int:
    # Whatever a library prints, from here on, goes to the log and not into an answer.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path.insert(0, str(Path(file).resolve().parent))
    loaded: Any = None
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        arrays = {one["name"]: _array(one) for one in request["arrays"]}
        if "task" in request:
            arrays["task"] = np.array(request["task"], str)
        try:
            if request["call"] == "load":
                loaded = runpy.run_path(file)["load"](request)
            _send(answers, _answer(loaded, request, arrays))
        except Exception as error:  # noqa: BLE001 - the flywheel is told of any
            traceback.print_exc()
            _send(answers, {"error": f"{type(error).__name__}: {error}"})
            return 1
    return 0


def _answer(loaded: Any, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    if "checkpoint" in request:
        needs = {"inputs": list(loaded.inputs), "cameras": list(loaded.cameras)}
        takes_task = bool(getattr(loaded, "takes_task", False))
        return {"protocol": PROTOCOL, **needs, "takes_task": takes_task}
    if request["call"] == "load":
        return {}
    if request["call"] == "reset":
        loaded.reset(arrays["mask"])
        return {}
    if request["call"] == "act":
        action, confidence = (np.asarray(one, np.float32) for one in loaded.act(arrays))
        return {"action": action, "confidence": confidence}
    return getattr(loaded, request["call"])(request, arrays)  # an environment's


def _array(described: dict[str, Any]) -> np.ndarray:
    dtype, shape = np.dtype(described["dtype"]).newbyteorder("<"), described["shape"]
    data = sys.stdin.buffer.read(dtype.itemsize * int(np.prod(shape)))
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _send(stream: BinaryIO, answer: dict[str, Any]) -> None:
    """Pictures stay bytes, and every other array is float32."""
    arrays = {
        name: one if one.dtype == np.uint8 else one.astype("<f4")
        for name, one in answer.items()
        if isinstance(one, np.ndarray)
    }
    header = {name: one for name, one in answer.items() if name not in arrays}
    listed = [{"name": name, "dtype": a.dtype.name, "shape": a.shape} for name, a in arrays.items()]
    stream.write(json.dumps({**header, "arrays": listed}).encode() + b"\n")
    for array in arrays.values():
        stream.write(array.tobytes())
    stream.flush()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
