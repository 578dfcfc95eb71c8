"""The ACT adapter's arithmetic. test_lerobot.py compares the whole of it with LeRobot's own."""

import numpy as np
import pytest

from robot_flywheel.adapters.lerobot_act import Chunks

PREDICTED = np.random.default_rng(100).normal(size=(9, 2, 4, 3))
"""Step, row, steps ahead, element."""


@pytest.mark.parametrize("coefficient", [None, 0.3])
def test_actions_and_confidence_follow_their_definitions(coefficient):
    chunks = Chunks(2, (4, 3), 3, coefficient)
    for step, chunk in enumerate(PREDICTED):
        chunks.reset(np.array([False, step == 5]))
        action, confidence = chunks.step(chunk)
        for row, began in enumerate([0, 5 * (step >= 5)]):
            made = range(max(began, step - 3), step + 1)
            said = np.array([PREDICTED[at, row, step - at] for at in made])
            assert confidence[row] == pytest.approx(np.exp(-np.sqrt(said.var(axis=0).mean())))
            into, weights = (step - began) % 3, np.exp(-0.3 * np.arange(len(said)))
            ensemble, queued = np.average(said, 0, weights), PREDICTED[step - into, row, into]
            assert action[row] == pytest.approx(ensemble if coefficient else queued)
