"""The CPU time of a control step through the LeRobot adapter, beside LeRobot's own loop.

    .cache/lerobot/bin/python benchmarks/lerobot_step.py

The policy is an untrained ACT of the default size, with two 640x480 cameras, on one thread.
The pipe to the adapter's process is not counted.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference

sys.path.insert(0, str(Path(__file__).parents[1] / "robot_flywheel/adapters"))
from lerobot_act import LeRobotPolicy

STATE, CAMERAS = "observation.state", ("observation.images.top", "observation.images.wrist")
STEPS = 200


def report(name: str, step: Callable[[], object]) -> None:
    clock = [time.process_time()]
    for _ in range(STEPS):
        step()
        clock.append(time.process_time())
    ms = 1000 * np.diff(clock)
    print(f"{name}: mean {ms.mean():.1f} ms, median {np.median(ms):.1f}, longest {ms.max():.0f}")


def main(folder: str) -> None:
    pictures = dict.fromkeys(CAMERAS, PolicyFeature(FeatureType.VISUAL, (3, 480, 640)))
    config = make_policy_config(
        "act",
        input_features={STATE: PolicyFeature(FeatureType.STATE, (6,)), **pictures},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (6,))},
        pretrained_backbone_weights=None,
    )
    shapes = {STATE: 6, "action": 6} | dict.fromkeys(CAMERAS, (3, 1, 1))
    stats = {key: {"mean": torch.zeros(n), "std": torch.ones(n)} for key, n in shapes.items()}
    policy = get_policy_class("act")(config).to(config.device)
    before, after = make_pre_post_processors(config, dataset_stats=stats)
    for part in (policy, before, after):
        part.save_pretrained(Path(folder))
    seen = {key: np.zeros((480, 640, 3), np.uint8) for key in CAMERAS}
    seen[STATE] = np.zeros(6, np.float32)

    joints = {"names": range(6)}
    channels = {"observations": {STATE: joints}, "action": joints}
    adapter = LeRobotPolicy({"checkpoint": folder, "channels": channels, "job": "Job"})
    adapter.reset(np.ones(1, bool))
    batch = {key: values[None] for key, values in seen.items()} | {"task": np.array(["Job"])}

    def own() -> object:
        frame = prepare_observation_for_inference(dict(seen), torch.device(config.device))
        return after(policy.select_action(before(frame)))

    report("LeRobot", torch.inference_mode(own))
    report("adapter", lambda: adapter.act(batch))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
