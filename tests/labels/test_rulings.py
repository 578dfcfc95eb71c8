"""Who can settle a dispute. The labels are made up."""

import pytest

from robot_flywheel.labels.label import Label
from robot_flywheel.labels.quality.review import review
from robot_flywheel.labels.settings import QualitySettings
from robot_flywheel.services.advancing import advance_project
from tests.labels.batches import data_of, disputed, waiting_for_labels

RULING = "cycle-1-adjudication"


def label(who, outcome, batch="cycle-1", episode="ep", **more):
    return Label(
        episode=episode, annotator=who, batch=batch, taxonomy_version=1, outcome=outcome, **more
    )


DISPUTE = [label("ana", "success"), label("bo", "success"), label("cy", "failure", onset=3)]


@pytest.mark.parametrize("experts", [(), ("eve",)])
def test_a_third_party_overrules_the_majority_and_is_no_annotator(experts):
    settings = QualitySettings(experts=experts)
    before = review(DISPUTE, settings)
    after = review([*DISPUTE, label("Dee", "failure", RULING, onset=9)], settings)
    assert (before.disputes, before.consensus["ep"].outcome) == (["ep"], "success")
    assert (after.disputes, after.consensus["ep"][:3]) == ([], ("failure", None, 9))
    assert (after.annotators, after.agreement) == (before.annotators, before.agreement)


@pytest.mark.parametrize(
    "answer",
    [
        label("CY", "failure", RULING),
        label("unnamed", "failure", RULING),
        label("dee", "failure"),
        label("dee", "unknown", RULING),
    ],
    ids=["a disputant", "unsigned", "another batch", "unsure"],
)
def test_what_settles_nothing(answer):
    assert review([*DISPUTE, answer], QualitySettings()).disputes == ["ep"]


def test_a_paused_annotator_settles_nothing():
    gold = [
        label(who, outcome, episode=f"gold-{number}")
        for who, outcome in (("eve", "success"), ("dee", "failure"))
        for number in range(4)
    ]
    labels = [*gold, *DISPUTE, label("dee", "failure", RULING)]
    found = review(labels, QualitySettings(experts=["eve"]))
    assert (found.disputes, found.consensus["ep"].outcome) == (["ep"], "success")


def test_an_expert_overrules_a_later_ruling():
    labels = [*DISPUTE, label("eve", "recovered", RULING), label("dee", "failure", RULING)]
    assert review(labels, QualitySettings(experts=["eve"])).consensus["ep"].outcome == "recovered"


def test_the_cycle_waits_until_someone_who_may_has_signed(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    folder, (first, *_) = waiting_for_labels(tmp_path)
    assert disputed(folder).name == RULING

    def deliver(who, batch):
        sheet = f"episode,annotator,outcome,batch\n{first},{who},recovered,{batch}"
        (folder / f"inbox/labels/late-{who}.csv").write_text(sheet)
        return advance_project(folder)

    assert deliver("Cy", "").waiting_for == "adjudication"  # it may be a late second opinion
    status = deliver("Ben", RULING)
    assert status.waiting_for == "adjudication"
    assert "signed Ben do not settle" in status.stages[-1].warnings["not_counted"]
    assert deliver("Dee", RULING).waiting_for != "adjudication"
    assert data_of(folder).review.final == {(first, "dee")}
