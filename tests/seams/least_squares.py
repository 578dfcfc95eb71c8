"""A whole trainer in one file. tests/external/linear.py is the adapter for its checkpoints."""

import numpy as np

from robot_flywheel.models.trainer import Trained, Trainer
from tests.external.linear import save


class LeastSquares(Trainer):
    def train(self, training_set, start, work):
        samples = [*training_set.real, *training_set.simulated]
        scale = np.sqrt(np.concatenate([one.weights for one in samples]))[:, None]
        states = np.vstack([one.episode.observations["observation.state"] for one in samples])
        actions = np.vstack([one.episode.action for one in samples])
        return Trained(save(work, np.linalg.lstsq(scale * states, scale * actions)[0]))
