import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.triage.features import summarise


def test_a_summary_holds_the_scene_the_ranges_and_the_duration():
    episode = Episode(
        index=0,
        timestamps=np.array([10.0, 10.5]),
        observations={"b": np.array([[1.0], [3.0]]), "a": np.array([[5.0], [5.0]])},
        action=np.array([[0.0], [-4.0]]),
        takeover=np.zeros(2, bool),
    )
    first, mean, spread, low, high = [5, 1], [5, 2, -2], [0, 1, 2], [5, 1, -4], [5, 3, 0]
    assert summarise(episode).tolist() == [*first, *mean, *spread, *low, *high, 0.5]
