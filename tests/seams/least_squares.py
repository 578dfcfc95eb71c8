"""A whole trainer in one file. tests/external/linear.py is the adapter for its checkpoints."""

import json

import numpy as np

from robot_flywheel.models.trainer import Trained, Trainer


class LeastSquares(Trainer):
    def train(self, training_set, start, work):
        real, calibrated = training_set.real_fraction, training_set.calibrated_share
        shares = [
            (training_set.real, real),
            (training_set.simulated, (1 - real) * (1 - calibrated)),
            (training_set.calibrated, (1 - real) * calibrated),
        ]
        states, actions = [], []
        for samples, share in shares:
            total = sum(one.weights.sum() for one in samples)
            for one in samples:
                scale = np.sqrt(share * one.weights / total)[:, None]
                states.append(scale * one.episode.observations["observation.state"])
                actions.append(scale * one.episode.action)
        matrix = np.linalg.lstsq(np.vstack(states), np.vstack(actions))[0]
        (work / "model").mkdir()
        checkpoint = {"matrix": matrix.tolist(), "cameras": []}
        (work / "model/linear.json").write_text(json.dumps(checkpoint))
        return Trained(work)
