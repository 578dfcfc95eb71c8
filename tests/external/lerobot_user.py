"""What a LeRobot user has, made by LeRobot itself in its own environment.

`make TYPE` writes datasets and trains a tiny policy on them, in the current folder.
`rollout OPTION...` is lerobot-rollout, which then knows a made-up arm.
"""

import sys
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from lerobot.robots import Robot, RobotConfig

TASKS = {"cube": "Put the cube in the box", "cup": "Stack the cups", "lid": "Close the jar's lid"}
JOINTS, CAMERAS, SIDE, FRAMES = ["pan.pos", "gripper.pos"], ("top", "wrist"), 32, 8
SMALL = {
    "act": "dim_model=16 n_heads=2 dim_feedforward=16 n_encoder_layers=1 n_vae_encoder_layers=1 "
    "chunk_size=4",
    "diffusion": "horizon=8 down_dims=[8,16] n_groups=2 num_train_timesteps=3 use_group_norm=true "
    "drop_n_last_frames=3",
}
rng = np.random.default_rng(100)


@RobotConfig.register_subclass("made_up")
@dataclass
class ArmConfig(RobotConfig):
    pass


class Arm(Robot):
    config_class, name = ArmConfig, "made_up"
    action_features = dict.fromkeys(JOINTS, float)
    observation_features = action_features | dict.fromkeys(CAMERAS, (SIDE, SIDE, 3))
    is_connected = is_calibrated = True
    connect = disconnect = calibrate = configure = lambda *_, **__: None

    def get_observation(self):
        black = np.zeros((SIDE, SIDE, 3), np.uint8)
        return dict.fromkeys(JOINTS, 0.0) | dict.fromkeys(CAMERAS, black)

    def send_action(self, action):
        print("sent", list(action.values()))
        return action


def record(root, tasks, corrections=False):
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets import LeRobotDataset

    joints = {"dtype": "float32", "shape": (2,), "names": JOINTS}
    video = {"dtype": "video", "shape": (SIDE, SIDE, 3), "names": ["height", "width", "channels"]}
    cameras = [f"observation.images.{name}" for name in CAMERAS]
    features = {"observation.state": joints, "action": joints} | {
        one: dict(video) for one in cameras
    }
    flag = {"intervention": np.array([True])} if corrections else {}
    features |= {one: {"dtype": "bool", "shape": (1,), "names": None} for one in flag}
    dataset = LeRobotDataset.create(
        f"ana/{root.rpartition('/')[2]}",
        10,
        features,
        root=root,
        rgb_encoder=RGBEncoderConfig(vcodec="h264"),  # AV1's encoder is slow to start
    )
    for task in tasks:
        path = np.linspace(*rng.uniform(-1, 1, (2, 2)), FRAMES + 1, dtype=np.float32)
        for state, action in pairwise(path):
            if root.startswith("rollouts/"):  # as wild as a barely trained policy's
                action = rng.choice(np.float32([-1, 1]), 2)
            shades = (np.full((SIDE, SIDE, 3), 128 + 100 * x, np.uint8) for x in state)
            frame = {"observation.state": state, "action": action, "task": task, **flag}
            dataset.add_frame(frame | dict(zip(cameras, shades, strict=True)))
        dataset.save_episode(parallel_encoding=False)
    dataset.finalize()


def make(kind):
    from lerobot.scripts.lerobot_train import main

    record("demos", [*TASKS.values()] * 3)
    for (name, task), day in zip(TASKS.items(), ("07", "08", "14"), strict=True):
        record(f"rollouts/rollout_{name}_202612{day}_090000", [task] * 6)
    record("rollout_corrections", TASKS.values(), corrections=True)
    policy = f"type={kind} {SMALL[kind]} n_action_steps=4 pretrained_backbone_weights=null"
    run = "steps=2 batch_size=2 num_workers=0 output_dir=outputs/train/my-act trackio.enable=false"
    sys.argv[1:] = [
        *(f"--policy.{one}" for one in f"{policy} device=cpu push_to_hub=false".split()),
        *(f"--dataset.{one}" for one in ("repo_id=ana/demos", "root=demos", "video_backend=pyav")),
        *(f"--{one}" for one in run.split()),
    ]
    main()


if __name__ == "__main__":
    if sys.argv.pop(1) == "make":
        make(sys.argv[1])
    else:
        from lerobot.scripts.lerobot_rollout import main

        main()
