import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_flywheel.training_set.segments import Segment, copies, layers
from tests.external.made_up import episode

WEIGHTS = st.lists(st.sampled_from([0, 0.1, 1, 2.5]), min_size=1, max_size=30).map(np.array)


def stacked(segments, frames):
    total = np.zeros(frames)
    for one in segments:
        total[one.start : one.stop] += one.weight
    return total


@given(WEIGHTS)
def test_layers_add_up_to_each_frames_weight(weights):
    assert stacked(layers(None, weights), len(weights)) == pytest.approx(weights)


@given(WEIGHTS, st.integers(0, 8))
def test_lengthening_takes_in_no_frame_that_weighs_nothing(weights, shortest):
    segments, edged = layers(None, weights, shortest), np.pad(weights, 1)
    total = stacked(segments, len(weights))
    assert not total[weights == 0].any()
    assert (total >= weights - 1e-9).all()
    for one in segments:
        assert one.frames >= shortest or edged[one.start] == edged[one.stop + 1] == 0


def test_a_takeover_is_repeated_without_cutting_the_run_that_it_is_in():
    found = layers(None, np.array([0.1] * 4 + [1] * 3 + [0.1] * 2 + [0, 1]))
    assert [(one.start, one.stop) for one in found] == [(0, 9), (10, 11), (4, 7)]


@pytest.mark.parametrize(("fraction", "most"), [(0.4, 10**6), (0.05, 10**6), (0.7, 3000)])
def test_the_copies_give_the_share_that_was_asked_for(fraction, most):
    lengths = np.random.default_rng(100).integers(20, 60, 400)
    real = [Segment(None, 0, n, 1 if i % 2 else 0.1) for i, n in enumerate(lengths[:100])]
    simulated = [Segment(None, 0, n, 1) for n in lengths[100:]]
    of_real, of_simulated = copies(real, simulated, fraction, most, 100)
    frames = of_real @ lengths[:100], of_simulated @ lengths[100:]
    assert frames[0] / sum(frames) == pytest.approx(fraction, abs=0.02)
    if most == 3000:
        assert sum(frames) == pytest.approx(most, rel=0.05)
    else:
        assert of_real[1::2].all() and of_simulated.all()


def test_light_segments_are_dropped_without_bias():
    weights = [0.1, 0.35, 1, 2.5]
    real = [Segment(episode(0), 0, 3 + at, weight) for at, weight in enumerate(weights)]
    drawn = np.array([copies(real, [], 0.4, 10**6, seed)[0] for seed in range(100, 1100)])
    assert drawn.mean(axis=0) == pytest.approx(weights, abs=0.05)
