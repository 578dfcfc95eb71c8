import numpy as np
import pytest

from robot_flywheel.calibration.fit_ranges import fleet_of
from robot_flywheel.calibration.gaps import gaps_between
from robot_flywheel.calibration.ranges import Axis, around, hidden_range, shown_range
from robot_flywheel.calibration.record import End, Measured

TRAINED = (0.7, 1.1)
AXIS = Axis.around("friction", TRAINED)


def seen(values):
    """The likelihood of episodes that each show their value."""
    return np.exp(-0.5 * (np.arange(len(AXIS.values)) - AXIS.place(values)[:, None]) ** 2)


def holds(end, truth):
    return end.determined and end.interval[0] <= truth <= end.interval[1]


def measured(low, high, determined=(True, True)):
    ends = [
        End(value=v, interval=(v - 0.02, v + 0.02), determined=d)
        for v, d in zip((low, high), determined, strict=True)
    ]
    return Measured(low=ends[0], high=ends[1])


def test_the_intervals_of_a_range_that_is_read_keep_their_promise():
    rng, hits = np.random.default_rng(0), []
    for seed in range(150):
        found = shown_range(rng.uniform(2, 5, 200), (0, 1), seed)
        hits += [holds(found.low, 2), holds(found.high, 5)]
    assert 0.84 < np.mean(hits) < 0.97


def test_a_few_odd_parts_do_not_stretch_a_range():
    values = np.append(np.linspace(0.5, 0.8, 30), [0.2, 0.22])
    found = hidden_range(AXIS, seen(values), TRAINED, None, 0.04)
    assert holds(found.low, 0.5) and holds(found.high, 0.8)
    assert found.low.value > 0.45


def test_episodes_in_which_nothing_slipped_determine_nothing():
    enough = np.tile(AXIS.values > 0.3, (32, 1)).astype(float)
    found = hidden_range(AXIS, enough, TRAINED, None, 0.04)
    assert not (found.low.determined or found.high.determined)
    assert found.over(TRAINED) == TRAINED


def test_a_range_stays_known_through_a_quiet_quarter_and_yields_to_new_pads():
    first = hidden_range(AXIS, seen(np.linspace(0.5, 0.6, 32)), TRAINED, None, 0.04)
    quiet = hidden_range(AXIS, np.ones((32, len(AXIS.values))), TRAINED, first, 0.04)
    assert holds(quiet.low, 0.5)
    assert np.ptp(quiet.low.interval) > np.ptp(first.low.interval)
    renewed = hidden_range(AXIS, seen(np.linspace(0.9, 1.1, 32)), TRAINED, quiet, 0.04)
    assert holds(renewed.low, 0.9) and holds(renewed.high, 1.1)


def test_the_fleet_spans_its_robots_but_not_their_guesses():
    robots = {
        "worn": {"friction": measured(0.4, 0.5)},
        "new": {"friction": measured(0.8, 0.9)},
        "idle": {"friction": measured(0.2, 2.0, (False, False))},
    }
    assert fleet_of(robots)["friction"].over(TRAINED) == (0.4, 0.9)


@pytest.mark.parametrize(
    ("found", "covered"),
    [
        (measured(0.75, 1.0), True),
        (measured(0.69, 1.0), True),
        (measured(0.5, 0.6), False),
        (measured(0.5, 2.0, (True, False)), False),
        (measured(0.8, 2.0, (True, False)), None),
    ],
)
def test_a_gap_is_claimed_only_beyond_the_interval(found, covered):
    (gap,) = gaps_between({"friction": TRAINED}, {"friction": found})
    assert gap.covered is covered


@pytest.mark.parametrize("span", [(0, 0), (0, 1), (1, 2), (3, 3)])
def test_every_measured_latency_is_drawn_and_no_other(span):
    drawn = np.rint(np.linspace(*around(span, 1.1, whole=True), 100))
    assert set(drawn) == set(range(span[0], span[1] + 1))


def test_a_second_product_is_in_the_range_and_nothing_weighs_less_than_nothing():
    light, usual, heavy = np.full(40, 0.02), np.linspace(0.1, 0.2, 130), np.full(30, 0.7)
    found = shown_range(np.concatenate([light, usual, heavy]), (0.1, 0.5), 0)
    assert 0 < found.low.value <= 0.02
    assert found.high.value >= 0.7
    assert not shown_range(usual[:12], (0.1, 0.5), 0).low.determined


def test_a_gap_wider_than_the_search_is_still_a_gap():
    found = hidden_range(AXIS, seen(np.linspace(3, 4, 32)), TRAINED, None, 0.04)
    (gap,) = gaps_between({"friction": TRAINED}, {"friction": found})
    assert gap.covered is False
    assert gap.cells()[2].endswith("or beyond")


def test_an_end_that_was_not_measured_invents_no_latency():
    assert set(np.rint(around((1, 1.4), 1.1, whole=True))) == {1}
