"""Resumes a quick demo's cycle, and kills itself at one point: `crashing.py FOLDER WHEN EVENT`."""

import json
import os
import re
import signal
import sys
from pathlib import Path

from robot_flywheel.demo.demo import Setup
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.store.current import CURRENT
from robot_flywheel.store.local import LocalStore
from tests.shared_demo import SharedDemo

folder, when, wanted = Path(sys.argv[1]), sys.argv[2], sys.argv[3]


def watch(owner, method, describe):
    original = getattr(owner, method)

    def watched(*arguments, **options):
        here = re.search(wanted, describe(*arguments))
        if here and when == "before":
            os.kill(os.getpid(), signal.SIGKILL)
        result = original(*arguments, **options)
        if here:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, method, watched)


def swapped(store, key, data, _):
    """What a new record says, as in `record stages: pretrain=done ... read: inbox/labels`."""
    if key == CURRENT:
        return f"swap {key} {json.loads(data)['production']}"
    if key != "record.json":
        return f"swap {key}"
    record = json.loads(data)
    stages = record["cycles"][-1]["stages"] if record["cycles"] else {}
    done = " ".join(f"{stage}={result['status']}" for stage, result in stages.items())
    return f"record cycles={len(record['cycles'])} {done} read={' '.join(record['intake'])}"


watch(LocalStore, "put", lambda store, key, data: f"put {key}")
watch(LocalStore, "swap", swapped)
watch(os, "fsync", lambda descriptor: "fsync")
if wanted.startswith("mlflow"):
    from mlflow import MlflowClient

    for name in ("create_run", "log_batch", "log_artifacts", "create_model_version"):
        watch(MlflowClient, name, lambda *_, name=name: f"mlflow {name}")
    watch(MlflowClient, "set_registered_model_alias", lambda *_: "mlflow alias")
if wanted == "training":
    import torch

    watch(torch.optim.AdamW, "zero_grad", lambda *_: "training")

demo = SharedDemo(folder, Setup.model_validate_json((folder / "stand-in/setup.json").read_bytes()))
advance_project(folder)
demo.run(1)
