import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Consensus, Ledger


def label(annotator, outcome, **rest):
    return Label(episode="ep-a", annotator=annotator, taxonomy_version=1, outcome=outcome, **rest)


def vote(*labels):
    return Ledger().add(labels).consensus()["ep-a"]


def test_a_later_label_supersedes_and_an_old_file_does_not_undo_it():
    first, second = label("ana", "success"), label("Ana", "failure")
    ledger = Ledger.load(None).add([first, first]).add([second]).add([first])
    assert ledger.labels == (first, second)
    assert len(ledger) == 1
    assert ledger.consensus()["ep-a"].outcome == "failure"
    assert Ledger.load(ledger.dump()) == ledger


def test_a_later_format_is_refused():
    with pytest.raises(InputError, match="format version 2"):
        Ledger.load(b'{"format_version": 2}')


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
