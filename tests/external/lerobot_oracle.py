"""Compares the adapter with LeRobot's own loop, in LeRobot's environment: ADAPTERS FOLDER.

It leaves its small, untrained checkpoints in FOLDER.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference

sys.path.insert(0, sys.argv[1])
from lerobot_act import LeRobotPolicy, _digest

STATE, ENVIRONMENT = "observation.state", "observation.environment_state"
TOP, RENAMED, FORCE = "observation.images.top", "observation.images.camera1", "observation.force"
PAIR = {"names": ["a", "b"]}
CHANNELS = {"observations": {STATE: PAIR, FORCE: PAIR}, "action": PAIR}
ACT = {"dim_model": 16, "n_heads": 2, "dim_feedforward": 16, "n_encoder_layers": 1, "chunk_size": 6}
DIFFUSION = {"horizon": 8, "down_dims": (8, 16), "n_groups": 2, "num_train_timesteps": 3}
STEPS, RESET, NEW_TASK = 12, 3, 6

rng = np.random.default_rng(100)
SEEN = {key: rng.random((STEPS, 3, 2), np.float32) for key in (STATE, FORCE)}
SEEN[TOP] = rng.integers(256, size=(STEPS, 3, 16, 16, 3), dtype=np.uint8)


def save(name, kind, camera, **options):
    extra = {RENAMED: PolicyFeature(FeatureType.VISUAL, (3, 16, 16))}
    extra = extra if camera else {ENVIRONMENT: PolicyFeature(FeatureType.ENV, (2,))}
    config = make_policy_config(
        kind,
        input_features={STATE: PolicyFeature(FeatureType.STATE, (2,)), **extra},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        pretrained_backbone_weights=None,
        device="cpu",
        **options,
    )
    values = {"mean": 0.25, "std": 2.0, "min": -3.0, "max": 4.0}
    shapes = {STATE: (2,), ENVIRONMENT: (2,), "action": (2,), RENAMED: (3, 1, 1)}
    stats = {key: {k: torch.full(n, v) for k, v in values.items()} for key, n in shapes.items()}
    before, after = make_pre_post_processors(config, dataset_stats=stats)
    before.steps[0].rename_map = {TOP: RENAMED} if camera else {}
    for part in (get_policy_class(kind)(config), before, after):
        part.save_pretrained(folder := Path(sys.argv[2], name))
    if not camera:  # as release 0.1.0 wrote it
        note = {"format_version": 1, "environment_state": [FORCE]}
        (folder / "flywheel.json").write_text(json.dumps(note))
    return folder


def theirs(folder):
    config = PreTrainedConfig.from_pretrained(folder)
    policy = get_policy_class(config.type).from_pretrained(folder)
    before, after = make_pre_post_processors(config, folder)
    keys = {STATE: STATE} | ({TOP: TOP} if config.image_features else {ENVIRONMENT: FORCE})

    def frame(step, row):
        seen = {key: SEEN[source][step, row] for key, source in keys.items()}
        return prepare_observation_for_inference(seen, torch.device("cpu"))

    def run(rows, first=0, replan_at=None):
        policy.reset()
        actions, seed = [], 0
        for step in range(first, STEPS):
            batch = {key: torch.cat([frame(step, row)[key] for row in rows]) for key in keys}
            if step == replan_at:
                policy.drop_queued_actions()
            seed = _digest(batch) if step in (first, replan_at) else seed + 1
            torch.manual_seed(seed)
            actions.append(after(policy.select_action(before(batch))).numpy())
        return np.array(actions)

    return run


def ours(policy):
    """Row 1 is reset on its own, and row 2 is given a new task."""
    decided = []
    for step in range(STEPS):
        policy.reset(np.array([step == 0, step in (0, RESET), step == 0]))
        tasks = np.array(["pick", "pick", "pick" if step < NEW_TASK else "place"])
        decided.append(policy.act({key: one[step] for key, one in SEEN.items()} | {"task": tasks}))
    return [np.array(part) for part in zip(*decided, strict=True)]


def compare(folder):
    policy = LeRobotPolicy({"checkpoint": folder, "channels": CHANNELS, "job": "Job"})
    (actions, confidence), run = ours(policy), theirs(folder)
    due = run([0, 1, 2])
    due[RESET:, 1] = run([1], RESET)[:, 0]
    due[:, 2] = run([0, 1, 2], replan_at=NEW_TASK)[:, 2]
    np.testing.assert_allclose(actions, due, atol=1e-5, err_msg=folder.name)
    assert (confidence[0] == 1).all() and confidence[RESET, 1] == 1
    assert 0 < confidence[-1, 0] < 1, folder.name
    np.testing.assert_array_equal(ours(policy)[0], actions)
    return actions, confidence, run


torch.set_num_threads(1)
actions, confidence, run = compare(save("act", "act", False, n_action_steps=4, **ACT))
gap = (actions[2:, 0] - run([0], 2)[:, 0]) / 2.0
np.testing.assert_allclose(confidence[2:, 0], np.exp(-np.sqrt(np.mean(gap**2, 1))), atol=1e-5)
compare(save("ensemble", "act", False, n_action_steps=1, temporal_ensemble_coeff=0.3, **ACT))
compare(
    save(
        "diffusion",
        "diffusion",
        True,
        n_action_steps=4,
        n_obs_steps=2,
        use_group_norm=True,
        **DIFFUSION,
    )
)
