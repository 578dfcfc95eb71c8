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
    policy: Any = None
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        arrays = {one["name"]: _array(one) for one in request["arrays"]}
        if "task" in request:
            arrays["task"] = np.array(request["task"], str)
        try:
            if request["call"] == "load":
                policy = runpy.run_path(file)["load"](request)
                needs = {"inputs": list(policy.inputs), "cameras": list(policy.cameras)}
                takes_task = bool(getattr(policy, "takes_task", False))
                _send(answers, {"protocol": PROTOCOL, **needs, "takes_task": takes_task})
            elif request["call"] == "reset":
                policy.reset(arrays["mask"])
                _send(answers, {})
            else:
                action, confidence = policy.act(arrays)
                _send(answers, {}, action=action, confidence=confidence)
        except Exception as error:  # noqa: BLE001 - the flywheel is told of any
            traceback.print_exc()
            _send(answers, {"error": f"{type(error).__name__}: {error}"})
            return 1
    return 0


def _array(described: dict[str, Any]) -> np.ndarray:
    dtype, shape = np.dtype(described["dtype"]).newbyteorder("<"), described["shape"]
    data = sys.stdin.buffer.read(dtype.itemsize * int(np.prod(shape)))
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _send(stream: BinaryIO, header: dict[str, Any], **given: Any) -> None:
    arrays = {name: np.asarray(values, "<f4") for name, values in given.items()}
    listed = [{"name": name, "dtype": "float32", "shape": a.shape} for name, a in arrays.items()]
    stream.write(json.dumps({**header, "arrays": listed}).encode() + b"\n")
    for array in arrays.values():
        stream.write(array.tobytes())
    stream.flush()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
