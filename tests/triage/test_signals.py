from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.triage.moment import NormalMotion, moment
from robot_flywheel.triage.signals import measure
from tests.triage.pools import reach


def test_hesitation_is_the_time_spent_still_in_any_unit():
    paused = reach(0, pause=(12, 30))
    state = paused.observations["observation.state"] * np.array([1e3, 1e-3, 1e6])
    signals = measure([reach(0), paused, replace(paused, observations={"a": state})])
    assert signals.hesitation_s == pytest.approx([0, 3, 3])
    assert signals.duration_s == pytest.approx([3.9, 6.9, 6.9])


def test_a_gap_in_which_nothing_moved_is_hesitation():
    times = np.arange(40) / 10 + 20 * (np.arange(40) > 5)
    assert measure([reach(0, timestamps=times)]).hesitation_s == pytest.approx([20.1])


def test_one_frame_can_be_measured_and_confidence_is_the_lowest():
    signals = measure([reach(0, frames=1), reach(1, confidence=np.linspace(0.9, 0.2, 40))])
    np.testing.assert_allclose(signals.confidence, [np.nan, 0.2])
    assert signals.hesitation_s[0] == signals.duration_s[0] == 0


@pytest.fixture(scope="module")
def manner():
    return NormalMotion([reach(index) for index in range(100, 160)])


def test_the_moment_is_where_it_left_the_ordinary_course(manner):
    found = [moment(reach(jolt, jolt=jolt), manner, False) == jolt for jolt in range(5, 35)]
    assert np.mean(found) >= 0.8


def test_the_moment_of_a_hesitation_is_the_start_of_its_longest_pause(manner):
    times = np.arange(60) / 10 + 0.9 * (np.arange(60) > 3)
    assert moment(reach(0, pause=(12, 20), timestamps=times), manner, True) == 12


def test_a_takeover_marks_the_moment_but_a_demonstration_does_not(manner):
    assert moment(reach(0, jolt=30, takeover=np.arange(40) >= 17), manner, False) == 17
    assert moment(reach(0, takeover=np.ones(40, bool)), None, False) is None
