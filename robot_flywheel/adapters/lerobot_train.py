"""LeRobot's trainer for the flywheel: `python lerobot_train.py DATASET INCUMBENT OUTPUT [OPTION]`.

The options are lerobot-train's. It fine-tunes the incumbent if that is a LeRobot checkpoint, and
otherwise starts a new policy, which is ACT unless `--policy.type` or `--policy.path` is given.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot_checkpoint import CONFIG, ENVIRONMENT, NOTE, STATE, Checkpoint
from safetensors.numpy import load_file

INFO, STATS = "meta/info.json", "meta/stats.json"
_CHOICE = ("--policy.type=", "--policy.path=")


def main(dataset: Path, incumbent: Path, output: Path, given: list[str]) -> int:
    """Returns lerobot-train's status, which is negative if a signal ended it."""
    start = Checkpoint(incumbent) if (incumbent / CONFIG).is_file() else None
    if start:
        _check(start, _read(dataset / INFO)["features"])
        given = [*_continuing(start), *(one for one in given if not one.startswith(_CHOICE))]
        joined = start.joined
    else:
        if not any(one.startswith(_CHOICE) for one in given):
            given = [*given, "--policy.type=act"]
        needs_one = {"--policy.type=act", "--policy.type=diffusion"}.intersection(given)
        joined = _states_of(dataset) if needs_one else {}

    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        work = Path(scratch)
        root = shutil.copytree(dataset, work / "dataset", copy_function=os.symlink)
        for key, parts in joined.items():
            _add_state(root, key, parts)
        if start and _keep_statistics(root, start):
            given = ["--dataset.use_imagenet_stats=false", *given]
        options = [
            "--dataset.repo_id=flywheel/mix",
            "--dataset.video_backend=pyav",
            "--policy.push_to_hub=false",
            "--trackio.enable=false",
            "--save_freq=0",
            *given,  # the last of two wins
            f"--dataset.root={root}",
            f"--output_dir={work / 'run'}",
        ]
        env = {**os.environ, "HF_DATASETS_CACHE": str(work / "cache")}
        command = [sys.executable, "-m", "lerobot.scripts.lerobot_train", *options]
        if status := subprocess.run(command, env=env).returncode:
            return status
        last = work / "run/checkpoints/last"
        averaged = last / "pretrained_model_ema"  # what LeRobot itself publishes, if it is there
        model = averaged if averaged.is_dir() else last / "pretrained_model"
        shutil.copytree(model, output, dirs_exist_ok=True)
    if joined:
        note = {key.removeprefix("observation."): parts for key, parts in joined.items()}
        (output / NOTE).write_text(json.dumps({"format_version": 1, **note}))
    return 0


def _check(start: Checkpoint, features: dict[str, Any]) -> None:
    shapes = {key: one["shape"] for key, one in features.items() if key.startswith(("obs", "act"))}
    widths = {key: shape[0] for key, shape in shapes.items() if len(shape) == 1}
    sizes = {key: (shape[0], shape[1]) for key, shape in shapes.items() if len(shape) == 3}
    if found := start.mismatches(widths, sizes):
        raise ValueError(
            f"The incumbent does not fit the training set: {'; '.join(found)}. Check channels "
            "and outside.cameras in flywheel.yaml"
        )


def _continuing(start: Checkpoint) -> list[str]:
    """With `--policy.path` alone, LeRobot forgets the run's settings and keeps its device."""
    options = [
        f"--policy.path={start.folder}",
        "--policy.device=cuda",  # without one, LeRobot takes the best that there is
        f"--rename_map={json.dumps(start.renamed)}",
    ]
    if "pretrained_backbone_weights" in start.config:  # the checkpoint has them: download nothing
        options.append("--policy.pretrained_backbone_weights=null")
    kept = {name: start.training.get(name) for name in ("batch_size", "num_workers")}
    options += [f"--{name}={value}" for name, value in kept.items() if value is not None]
    if start.training.get("dataset", {}).get("image_transforms", {}).get("enable"):
        options.append("--dataset.image_transforms.enable=true")
    return options


def _keep_statistics(dataset: Path, start: Checkpoint) -> bool:
    """Give the dataset the checkpoint's statistics. Returns whether every camera has them now.

    lerobot-train normalises with the dataset's, which would change what each weight means.
    """
    saved = load_file(start.folder / start.statistics) if start.statistics else {}
    stats, kept = _read(dataset / STATS), set()
    for key, own in stats.items():
        prefix = f"{start.renamed.get(key, key)}."
        old = {
            name: saved[prefix + name].reshape(np.shape(values))
            for name, values in own.items()
            if name != "count" and np.size(saved.get(prefix + name, [])) == np.size(values)
        }
        # An element that never moved has no scale, and would be divided by nothing once it does.
        still = old.get("std", 1) < 1e-7
        own |= {name: np.where(still, own[name], values).tolist() for name, values in old.items()}
        kept |= {key} if old else set()
    _replace(dataset / STATS, stats)
    return kept.issuperset(start.cameras)


def _states_of(dataset: Path) -> dict[str, list[str]]:
    """ACT and diffusion read the state, and need an environment state or pictures beside it.

    So every other channel goes into the environment state. With no camera either, the state does.
    Where no channel is called the state, as when it is in several features, they all make it up.
    """
    features = _read(dataset / INFO)["features"]
    observed = [key for key in features if key.startswith("observation.")]
    vectors = [key for key in observed if features[key]["dtype"] != "video"]
    others = [key for key in vectors if key != STATE] or ([STATE] if vectors == observed else [])
    # The state comes first, since the environment state may replace one of its channels.
    states = {STATE: [] if STATE in vectors else vectors, ENVIRONMENT: others}
    return {key: parts for key, parts in states.items() if parts}


def _add_state(dataset: Path, state: str, parts: list[str]) -> None:
    for file in dataset.glob("data/*/*.parquet"):
        table = pq.read_table(file)
        columns = [np.vstack(table[key].to_numpy()) for key in parts]
        values = np.hstack(columns, dtype=np.float32)
        flat = pa.array(values.ravel())  # LeRobot cannot load a list of one
        width = values.shape[1]
        column = pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat
        others = [name for name in table.column_names if name != state]
        file.unlink()
        pq.write_table(table.select(others).append_column(state, column), file)

    info, stats = _read(dataset / INFO), _read(dataset / STATS)
    names = [name for key in parts for name in info["features"][key]["names"]]
    info["features"][state] = {"dtype": "float32", "shape": [len(names)], "names": names}
    stats[state] = {
        name: first if name == "count" else [x for key in parts for x in stats[key][name]]
        for name, first in stats[parts[0]].items()
    }
    _replace(dataset / INFO, info)
    _replace(dataset / STATS, stats)


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes())


def _replace(link: Path, content: dict[str, Any]) -> None:
    link.unlink()
    link.write_text(json.dumps(content))


if __name__ == "__main__":
    dataset, incumbent, output = (Path(one).absolute() for one in sys.argv[1:4])
    status = main(dataset, incumbent, output, sys.argv[4:])
    if status == -signal.SIGKILL:  # so that the flywheel can say that memory may have run out
        signal.raise_signal(signal.SIGKILL)
    sys.exit(status if status >= 0 else 128 - status)
