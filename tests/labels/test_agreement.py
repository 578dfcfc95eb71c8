import numpy as np
import pytest

from benchmarks.labels import Crowd, share_right, votes
from robot_flywheel.labels.quality.agreement import interval, nominal
from robot_flywheel.labels.quality.dawid_skene import commonest, dawid_skene
from robot_flywheel.labels.quality.timelines import boundary_agreement, merge

# Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability": four observers, twelve units.
OBSERVERS = ("123321412...", "1233224125.3", ".3332342251.", "12332441251.")


def test_alpha_matches_the_published_example():
    units = [[int(v) for v in unit if v != "."] for unit in zip(*OBSERVERS, strict=True)]
    assert nominal(units).alpha == pytest.approx(0.743, abs=5e-4)
    assert interval(units).alpha == pytest.approx(0.849, abs=5e-4)


@pytest.mark.parametrize("units", [[], [[0.1], [2]], [[0.1] * 3, [0.1] * 3]])
def test_alpha_needs_overlap_and_two_values(units):
    assert nominal(units).alpha is None
    assert interval(units).alpha is None


def test_alpha_at_its_threshold_is_seldom_shown_under_it():
    rng = np.random.default_rng(0)

    def shown(alpha):
        first, chance = rng.choice(3, (2, 60), p=(0.4, 0.1, 0.5))
        second = np.where(rng.random(60) < alpha, first, chance)
        return nominal(np.stack([first, second], 1).tolist()).shown_under(0.667)

    assert np.mean([shown(0.667) for _ in range(1000)]) < 0.025
    assert np.mean([shown(0.3) for _ in range(200)]) > 0.85


def test_boundaries_agree_within_the_tolerance_and_only_for_one_label():
    first = [("phase", "reach", 0, 40), ("phase", "grasp", 40, 60)]
    second = [("phase", "reach", 3, 46), ("phase", "carry", 40, 60)]
    assert boundary_agreement([[first, second]], 5) == 0.25
    assert boundary_agreement([[first, second]], 6) == 0.5
    assert boundary_agreement([[first], [first, []]], 5) is None


def test_timelines_merge_to_the_commonest_run_and_median_boundaries():
    timelines = [[("phase", "reach", start, stop)] for start, stop in ((0, 90), (2, 40), (1, 42))]
    odd = [("phase", "carry", 0, 9), ("event", "contact", 41, 42)]
    assert merge([odd, *timelines]) == [("phase", "reach", 1, 42), ("event", "contact", 41, 42)]


def test_consensus_beats_the_majority():
    cast, truth = votes(Crowd(episodes=2000, annotators=10, each=3, classes=3), seed=0)
    majority = {str(e): commonest(v for _, _, v in cast[3 * e : 3 * e + 3]) for e in range(2000)}
    first = {episode: cast[3 * int(episode)][2] for episode in majority}
    voted = {e: first[e] if value is None else value for e, value in majority.items()}
    assert share_right(dawid_skene(cast, {}), truth) > share_right(voted, truth) + 0.01


def test_gold_teaches_whom_to_believe():
    known = {str(e): "ab"[e % 2] for e in range(10)}
    cast = [(e, "right", v) for e, v in known.items()] + [(e, "lazy", "a") for e in known]
    disputed = [("new", "right", "b"), ("new", "lazy", "a")]
    assert dawid_skene(disputed, {})["new"] is None
    assert dawid_skene(cast + disputed, known)["new"] == "b"


def test_a_lone_label_of_a_rare_class_stands():
    cast = [(str(e), who, "ok") for e in range(200) for who in "ab"]
    cast += [("0", "c", "rare"), ("1", "c", "rare"), ("alone", "c", "rare")]
    assert dawid_skene(cast, {})["alone"] == "rare"


def test_a_field_of_many_classes_is_counted():
    cast = [(str(e), who, e + (who == "c")) for e in range(100) for who in "abc"]
    assert dawid_skene(cast, {}) == {str(e): e for e in range(100)}
