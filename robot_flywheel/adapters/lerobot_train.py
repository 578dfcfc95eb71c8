"""LeRobot's trainer for the flywheel: `python lerobot_train.py DATASET INCUMBENT OUTPUT [OPTION]`.

The options are lerobot-train's. It fine-tunes the incumbent if that is a LeRobot checkpoint, and
otherwise starts a new policy, which is ACT unless `--policy.type` or `--policy.path` is given.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

STATE, ENVIRONMENT = "observation.state", "observation.environment_state"
NOTE = "flywheel.json"
"""Tells lerobot_act.py which channels make up the checkpoint's environment state."""


def main(dataset: Path, incumbent: Path, output: Path, given: list[str]) -> int:
    if (incumbent / "config.json").is_file():
        given = [one for one in given if not one.startswith(("--policy.type=", "--policy.path="))]
        given.append(f"--policy.path={incumbent}")
        note = incumbent / NOTE
        parts = json.loads(note.read_text())["environment_state"] if note.is_file() else []
    else:
        if not any(one.startswith(("--policy.type=", "--policy.path=")) for one in given):
            given = [*given, "--policy.type=act"]
        parts = _environment_of(dataset) if "--policy.type=act" in given else []

    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        work = Path(scratch)
        root = _with_environment(dataset, work / "dataset", parts) if parts else dataset
        options = [
            "--dataset.repo_id=flywheel/mix",
            "--dataset.video_backend=pyav",
            "--policy.push_to_hub=false",
            "--trackio.enable=false",
            *given,  # the last of two wins
            f"--dataset.root={root}",
            f"--output_dir={work / 'run'}",
        ]
        env = {**os.environ, "HF_DATASETS_CACHE": str(work / "cache")}
        command = [sys.executable, "-m", "lerobot.scripts.lerobot_train", *options]
        if status := subprocess.run(command, env=env).returncode:
            return status if status > 0 else 128 - status
        shutil.copytree(work / "run/checkpoints/last/pretrained_model", output, dirs_exist_ok=True)
    if parts:
        (output / NOTE).write_text(json.dumps({"format_version": 1, "environment_state": parts}))
    return 0


def _environment_of(dataset: Path) -> list[str]:
    """ACT reads only the state, an environment state and pictures, and needs one of the last two.

    So every other channel goes into the environment state. With no camera either, the state does.
    """
    features = json.loads((dataset / "meta/info.json").read_text())["features"]
    observed = [key for key in features if key.startswith("observation.")]
    vectors = [key for key in observed if features[key]["dtype"] != "video"]
    return [key for key in vectors if key != STATE] or ([STATE] if vectors == observed else [])


def _with_environment(dataset: Path, copy: Path, parts: list[str]) -> Path:
    shutil.copytree(dataset, copy, copy_function=os.symlink)
    for file in copy.glob("data/*/*.parquet"):
        table = pq.read_table(file)
        columns = [np.vstack(table[key].to_numpy()) for key in parts]
        values = np.hstack(columns, dtype=np.float32)
        flat = pa.array(values.ravel())  # LeRobot cannot load a list of one
        width = values.shape[1]
        column = pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat
        others = [name for name in table.column_names if name != ENVIRONMENT]
        file.unlink()
        pq.write_table(table.select(others).append_column(ENVIRONMENT, column), file)

    files = copy / "meta/info.json", copy / "meta/stats.json"
    info, stats = (json.loads(file.read_text()) for file in files)
    names = [name for key in parts for name in info["features"][key]["names"]]
    info["features"][ENVIRONMENT] = {"dtype": "float32", "shape": [len(names)], "names": names}
    stats[ENVIRONMENT] = {
        name: first if name == "count" else [x for key in parts for x in stats[key][name]]
        for name, first in stats[parts[0]].items()
    }
    for file, content in zip(files, (info, stats), strict=True):
        file.unlink()
        file.write_text(json.dumps(content))
    return copy


if __name__ == "__main__":
    dataset, incumbent, output = (Path(one).absolute() for one in sys.argv[1:4])
    sys.exit(main(dataset, incumbent, output, sys.argv[4:]))
