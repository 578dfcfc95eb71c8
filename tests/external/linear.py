"""A tiny external policy: least squares on the state. Run it to train; serve.py loads it to act."""

import json
import sys
from pathlib import Path

import numpy as np


class Linear:
    """With a camera, its first action is the picture's brightness."""

    def __init__(self, request):
        print("loading, on standard output")
        stored = json.loads(Path(request["checkpoint"], "model/linear.json").read_text())
        self.matrix = np.array(stored["matrix"])
        self.inputs, self.cameras = stored.get("inputs", ["observation.state"]), stored["cameras"]

    def reset(self, mask):
        self.age = np.where(mask, 0, getattr(self, "age", 0) if not mask.all() else 0)

    def act(self, observations):
        self.age += 1
        action = observations["observation.state"] @ self.matrix
        for camera in self.cameras:
            action[:, 0] = observations[camera].mean(axis=(1, 2, 3)) / 255
        return action, 1 / self.age


load = Linear


def save(folder, matrix, cameras=(), **more):
    (folder / "model").mkdir(parents=True)
    stored = {"matrix": np.asarray(matrix).tolist(), "cameras": list(cameras), **more}
    (folder / "model/linear.json").write_text(json.dumps(stored))
    (folder / "README").write_text("A made-up policy.")
    return folder


if __name__ == "__main__":
    import shutil

    import pyarrow.parquet as pq

    dataset, incumbent, output = map(Path, sys.argv[1:4])
    print("starting from", sorted(path.name for path in incumbent.iterdir()))
    shutil.copytree(dataset, "seen", dirs_exist_ok=True)
    table = pq.ParquetFile(dataset / "data/chunk-000/file-000.parquet").read().to_pydict()
    matrix = np.linalg.lstsq(table["observation.state"], table["action"], rcond=None)[0]
    save(output, matrix, sys.argv[4:])
