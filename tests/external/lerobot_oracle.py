"""What LeRobot itself does with a checkpoint, in its environment: CHECKPOINT STATES.npy OUT.npy."""

import sys

import numpy as np
import torch
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

policy = ACTPolicy.from_pretrained(sys.argv[1])
before, after = make_pre_post_processors(policy.config, sys.argv[1])
actions = [
    after(policy.select_action(before(dict.fromkeys(policy.config.input_features, state[None]))))
    for state in torch.from_numpy(np.load(sys.argv[2]))
]
np.save(sys.argv[3], torch.cat(actions).numpy())
