"""The residual, on an arm whose physics is known but for a table or some friction."""

import mujoco
import numpy as np
import pytest

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.read_logs import read_sources
from robot_flywheel.calibration.residual import Residual, learn
from robot_flywheel.calibration.tracks import Stretch, Track
from robot_flywheel.calibration.trees import boost, predict
from robot_flywheel.calibration.wiring import wire
from tests.calibration.mjcf_robots import TRUE, arm, logged, waves, write

LEVEL = arm(TRUE).replace('pos="0 0 1"', 'pos="0 0 1" euler="0 70 0"')


def learned(folder, runs):
    """From the first run: the residual as it is stored, and what it does to the second."""
    spec = mujoco.MjSpec.from_string(LEVEL)
    sources = read_sources([write(folder / "log.csv", *runs[0])])
    simulator = JointSimulator(model := spec.compile(), wire(model, sources[0].runs)[0])

    def stretch(commands, states):
        times = np.arange(len(commands)) / 50
        return [Stretch.whole(Track("run", times, commands, states, np.isfinite(states)))]

    def replayed(commands, states):
        one = stretch(commands, states)
        physics = simulator.run(one)
        (rollout,) = residual.simulated(spec, simulator, one, physics)
        return physics[0], residual.corrected(simulator, rollout)

    first, (commands, real) = stretch(*runs[0]), runs[1]
    residual = learn(spec, simulator, ["Shoulder", "elbow"], first, simulator.run(first))
    residual = Residual.model_validate_json(residual.model_dump_json())
    before, after = replayed(commands, real)
    # Neither later commands nor any position but the first may change what comes before.
    early = replayed(commands[:300], np.tile(real[0], (300, 1)))[1]
    assert early == pytest.approx(after[:300], abs=1e-6)
    return residual, np.linalg.norm(after - real) / np.linalg.norm(before - real)


def test_a_table_that_the_model_lacks_is_found(tmp_path):
    table = '<geom type="plane" size="1 1 1" pos="0 0 0.75" friction="0.2"/></worldbody>'
    real = LEVEL.replace("</worldbody>", table)
    runs = [(one, logged(real, one, noise=2e-4)) for one in (waves(100, 30), waves(101, 12))]
    residual, left = learned(tmp_path, runs)
    assert residual.floor.joint == "elbow"
    assert residual.floor.height == pytest.approx(0.77, abs=0.02)  # the link is 2 cm in radius
    assert left < 0.4 and "elbow moves seems to press" in residual.findings()[0]


def test_friction_is_not_taken_for_a_table(tmp_path):
    real = LEVEL.replace('frictionloss="0.12"', 'frictionloss="0.4"')
    runs = [(one, logged(real, one, noise=2e-4)) for one in (waves(102, 30), waves(103, 12))]
    residual, left = learned(tmp_path, runs)
    assert residual.floor is None
    assert left < 0.5


def test_trees_learn_a_product_and_do_not_extrapolate():
    x, new = np.random.default_rng(100).uniform(-1, 1, (2, 3000, 3))
    trees = boost(x, x[:, 0] * x[:, 1])
    assert (predict(trees, new) - new[:, 0] * new[:, 1]).std() < 0.08
    assert np.abs(predict(trees, 100 * new)).max() < 1.2
