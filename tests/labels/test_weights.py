from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.training_set.label_weights import frame_weights


@pytest.mark.parametrize(
    ("purpose", "driven", "label", "expected"),
    [
        ("production", "........", None, "00000000"),
        ("production", "........", ("success", None, None, False), "aaaaaaaa"),
        ("production", "........", ("success", None, None, True), "00000000"),
        ("production", "........", ("failure", "x", None, False), "00000000"),
        ("production", "........", ("failure", "x", 5, False), "aa000000"),
        ("production", "........", ("unknown", None, None, False), "00000000"),
        ("production", ".....xxx", None, "00000111"),
        ("correction", ".....xxx", None, "aa000111"),
        ("correction", ".....xxx", ("recovered", "x", 4, False), "a0000111"),
        ("correction", ".....xxx", ("failure", "x", None, False), "00000000"),
        ("demonstration", "xxxxxxxx", None, "11111111"),
        ("demonstration", "xxxxxxxx", ("failure", "x", 6, False), "11100000"),
        ("trial", "....xxxx", ("success", None, None, False), "00000000"),
    ],
)
def test_which_frames_are_imitated(purpose, driven, label, expected):
    takeover, zeros = np.array([mark == "x" for mark in driven]), np.zeros((8, 1))
    episode = Episode(0, zeros, {}, zeros, takeover, origin=Origin(purpose=purpose))
    weights = frame_weights(episode, label and Consensus(*label), fps=4, autonomous_weight=0.1)
    assert weights.tolist() == [{"0": 0, "a": 0.1, "1": 1}[mark] for mark in expected]


def test_a_correction_that_was_logged_as_failed_is_imitated_only_on_a_persons_word():
    zeros = np.zeros((8, 1))
    episode = Episode(0, zeros, {}, zeros, np.arange(8) > 4, origin=Origin(purpose="correction"))
    failed = replace(episode, reported_success=False)
    assert not frame_weights(failed, None, 4, 0.1).any()
    vouched = frame_weights(failed, Consensus("recovered", "x", None, False), 4, 0.1)
    assert vouched.tolist() == frame_weights(episode, None, 4, 0.1).tolist() != [0] * 8
