"""The best offsets, in worlds where they are known."""

import numpy as np
import pytest
from scipy.optimize import check_grad

from robot_flywheel.value.response_surface import ResponseSurface, _misfit


def world(count=300, seed=0):
    """Success needs the first offset near 0.1 on the left, and near -0.1 on the right."""
    rng = np.random.default_rng(seed)
    starts, offsets = rng.uniform(-1, 1, (count, 3)), rng.normal(0, 0.1, (count, 3)) * [1, 1, 0]
    return starts, offsets, abs(offsets[:, 0] + 0.1 * np.sign(starts[:, 0])) < 0.07, rng


@pytest.mark.parametrize("wrong", [0, 0.1])
def test_each_start_gets_its_own_offset_though_a_tenth_of_results_are_wrong(wrong):
    stray = []
    for seed in range(4):
        starts, offsets, success, rng = world(seed=seed)
        told, new = success ^ (rng.random(len(success)) < wrong), rng.uniform(-1, 1, (200, 3))
        best = ResponseSurface(starts, offsets, told.astype(float)).best_offsets(new)
        assert success.mean() < 0.45 and not best[:, 2].any()
        assert np.mean(abs(best[:, 0] + 0.1 * np.sign(new[:, 0])) < 0.07) > 0.9
        stray.append(abs(best[:, 1]).mean())
    assert np.mean(stray) < 0.025  # the second offset makes no difference


def test_results_that_owe_nothing_to_the_offsets_move_little():
    starts, offsets, _, rng = world()
    surface = ResponseSurface(starts, offsets, (rng.random(len(starts)) < 0.7).astype(float))
    assert abs(surface.best_offsets(starts)).mean() < 0.02


def test_results_that_are_all_alike_move_nothing():
    starts, offsets, *_ = world(40)
    best = ResponseSurface(0 * starts, offsets, np.ones(40)).best_offsets(starts)
    assert best == pytest.approx(0, abs=1e-6)


def test_the_gradient_is_that_of_the_misfit():
    rng = np.random.default_rng(0)
    given, logs = (rng.normal(size=(20, 3)), rng.normal(size=20)), rng.normal(-0.5, 0.3, 5)
    assert check_grad(lambda x: _misfit(x, *given)[0], lambda x: _misfit(x, *given)[1], logs) < 1e-3
