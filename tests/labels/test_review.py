import pytest

from benchmarks.labels import SLIPPING, SOUND, Checking, paused
from robot_flywheel.labels.label import NEW_FAILURE_MODE, Label, Segment
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.labels.quality.review import review
from robot_flywheel.labels.settings import QualitySettings

SETTINGS = QualitySettings(experts=("Eve",))


def label(annotator, outcome, episode="a", **rest):
    return Label(
        episode=str(episode), annotator=annotator, taxonomy_version=1, outcome=outcome, **rest
    )


def work(annotator, episodes, wrong=(), **rest):
    """Even episodes are successes."""
    outcomes = ("success", "failure")
    return [label(annotator, outcomes[(e + (e in wrong)) % 2], e, **rest) for e in episodes]


def vote(*labels):
    return review(labels, SETTINGS).consensus["a"]


def statuses(labels):
    return {one.name: one.status for one in review(labels, SETTINGS).annotators}


GOLD = work("eve", range(0, 100, 2))
SLIPPED = GOLD + work("Ana", range(60), wrong=range(50, 60))


def test_the_details_come_from_those_who_agree_on_the_outcome():
    assert vote(
        label("a", "failure", failure_mode="dropped", onset=10),
        label("b", "failure", failure_mode="dropped", onset=90),
        label("c", "failure", failure_mode="damaged", onset=12),
        label("d", "recovered", failure_mode="damaged", onset=1, exclude=True),
    ) == Consensus("failure", "dropped", 12, False)


def test_a_tie_is_unknown_and_excludes():
    tied = vote(label("a", "success"), label("b", "failure", onset=3, exclude=True))
    assert tied == Consensus("unknown", None, None, True)


def test_unknown_abstains():
    unsure = [label("a", "unknown"), label("b", "unknown")]
    assert vote(*unsure).outcome == "unknown"
    assert vote(*unsure, label("c", "failure")).outcome == "failure"


def test_an_expert_wins_and_others_fill_in_what_they_left_blank():
    reach = (Segment("phase", "reach", 0, 9),)
    others = [label(name, "success", segments=reach, material="rigid") for name in "abc"]
    assert vote(label("EVE", "failure", onset=4), *others) == Consensus(
        "failure", None, 4, False, reach, "rigid"
    )


def test_disputes_last_until_an_expert_answers():
    labels = [
        *(label("a", "success", 1), label("b", "failure", 1)),
        label("a", "failure", 2, failure_mode=NEW_FAILURE_MODE),
        *(label("a", "success", 3), label("b", "unknown", 3)),
    ]
    assert review(labels, SETTINGS).disputes == ["1", "2"]
    assert review(labels, SETTINGS).consensus["2"].failure_mode is None
    assert review([*labels, label("eve", "unknown", 1)], SETTINGS).disputes == ["2"]


def test_new_then_sound_then_suspect():
    assert statuses(GOLD + work("Ana", range(38))) == {"Ana": "new"}
    assert statuses(GOLD + work("Ana", range(40))) == {"Ana": "sound"}
    assert statuses(GOLD + work("Ana", range(44), wrong=[42])) == {"Ana": "suspect"}


def test_a_pause_names_the_confusion_and_holds_labels_since_the_change():
    result = review(SLIPPED, SETTINGS)
    assert result.problems == ["Ana failed 3 of 3 checks, giving failure for success (3)."]
    assert result.held == {(str(episode), "ana") for episode in range(49, 60)}
    assert "47" in result.consensus
    assert "51" not in result.consensus
    (ana,) = result.annotators
    assert (ana.labels, ana.checks, ana.accuracy) == (60, 30, 25 / 30)
    assert ana.drift == (1, 10 / 15)


def test_confused_failure_modes_pause_too():
    labels = [
        label(name, "failure", episode, failure_mode=mode)
        for name, mode in (("eve", "dropped"), ("ana", "damaged"))
        for episode in range(5)
    ]
    assert "damaged for dropped" in review(labels, SETTINGS).problems[0]


@pytest.mark.parametrize("items", [range(60, 80, 2), range(40, 60, 2)], ids=["fresh", "seen"])
def test_recalibration_reinstates_and_the_held_stay_held(items):
    retest = work("ana", items, batch="2-recalibration")
    result = review(SLIPPED + retest + work("ana", [101]), SETTINGS)
    assert result.problems == []
    assert result.annotators[0].status == "suspect"
    assert result.held >= review(SLIPPED, SETTINGS).held
    assert result.consensus["101"].outcome == "failure"


@pytest.mark.parametrize(
    "retest",
    [
        work("ana", range(60, 80, 2), wrong=(60, 62), batch="recalibration"),
        work("ana", range(60, 66, 2), batch="recalibration"),
        work("ana", range(60, 100, 2), batch="ordinary"),
    ],
    ids=["failed", "unfinished", "ordinary"],
)
def test_nothing_else_reinstates(retest):
    assert statuses(SLIPPED + retest) == {"Ana": "paused"}


def test_partners_are_not_blamed_for_a_faulty_annotator():
    labels = work("ana", range(20)) + work("bo", range(20, 40))
    labels += work("cy", range(40), wrong=range(0, 40, 3))
    assert statuses(labels) == {"ana": "new", "bo": "new", "cy": "paused"}


def test_low_agreement_pauses_both_of_two_unless_gold_tells_them_apart():
    labels = work("ana", range(101, 161)) + work("bo", range(101, 161), wrong=range(101, 161, 3))
    result = review(labels + work("ana", [201]), SETTINGS)
    assert result.agreement["outcome"] == pytest.approx(0.339, abs=1e-3)
    assert [problem[:40] for problem in result.problems] == [
        "Agreement is 0.34, under 0.667, and ana ",
        "Agreement is 0.34, under 0.667, and bo f",
    ]
    labels = GOLD + work("ana", range(10)) + labels
    assert statuses(labels) == {"ana": "new", "bo": "paused"}
    after = review(labels + work("bo", range(0, 20, 2), batch="recalibration"), SETTINGS)
    assert after.problems == []
    assert after.held >= review(labels, SETTINGS).held


def test_labels_picked_for_looking_wrong_do_not_count_as_checks():
    labels = work("ana", range(500), wrong=range(10))
    assert statuses(labels + work("eve", range(10), batch="1-adjudication")) == {"ana": "new"}
    as_gold = work("eve", range(10), batch="1-adjudication") + work("bo", range(10), batch="2")
    assert statuses(labels + as_gold)["ana"] == "new"


def test_a_slip_is_caught_and_a_sound_annotator_seldom_paused():
    checking = Checking(gold=0.15, overlap=0.1, adjudicated=True)
    caught, peers = paused(SLIPPING, checking, histories=200)
    assert caught >= 0.9
    assert peers < 0.05
    assert paused(SOUND, checking, histories=200)[0] < 0.05


@pytest.mark.parametrize("change", [{"gold_share": 0.01}, {"sound_error": 0.4}])
def test_settings_that_would_blind_the_monitor_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        QualitySettings(**change)


def test_with_no_expert_colleagues_labels_can_reinstate():
    labels = work("ana", range(60)) + work("cy", range(60)) + work("bo", range(20), wrong=range(20))
    assert statuses(labels)["bo"] == "paused"
    retested = labels + work("bo", range(40, 50), batch="1-recalibration")
    assert statuses(retested)["bo"] != "paused"
