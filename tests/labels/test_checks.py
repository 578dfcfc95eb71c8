import numpy as np

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.labels.checks import contradicted_by_model, least_seen
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.training_set.label_weights import frame_weights, segment_boosts


def test_only_an_outlying_error_contradicts_a_label():
    usual = {f"e{n}": error for n, error in enumerate(np.random.default_rng(0).normal(1, 0.1, 200))}
    assert contradicted_by_model(usual) == []
    assert contradicted_by_model(usual | {"odd": 2, "odder": 3}) == ["odder", "odd"]
    assert contradicted_by_model({"a": 1, "b": 1.1, "odd": 9}) == []


def test_gold_that_has_been_shown_least_goes_first():
    seen = [
        Label(episode=one, annotator="a", taxonomy_version=1, outcome="success") for one in "aab"
    ]
    assert least_seen("abc", seen, 2, seed=0) == ["c", "b"]


def test_a_rare_labelled_event_is_drawn_more_often():
    segments = (Segment("phase", "carry", 0, 7), Segment("event", "grasp", 2, 3))
    label = Consensus("success", None, None, False, segments)
    zeros = np.zeros((7, 1))
    episode = Episode(0, zeros, {}, zeros, np.ones(7, bool), origin=Origin(purpose="demonstration"))
    weights = frame_weights(episode, label, 10, 0.1, segment_boosts([label], strength=0.5))
    assert weights.tolist() == [1, 1, 2, 1, 1, 1, 1]
