import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Ledger, latest


def label(annotator, outcome, **rest):
    return Label(episode="ep-a", annotator=annotator, taxonomy_version=1, outcome=outcome, **rest)


def test_a_later_label_supersedes_and_an_old_file_does_not_undo_it():
    first, second = label("ana", "success"), label("Ana", "failure")
    ledger = Ledger.load(None).add([first, first]).add([second]).add([first])
    assert ledger.labels == (first, second)
    assert len(ledger) == 1
    assert latest(ledger.labels) == [second]
    assert Ledger.load(ledger.dump()) == ledger


def test_a_later_format_is_refused():
    with pytest.raises(InputError, match="format version 3"):
        Ledger.load(b'{"format_version": 3}')


def test_a_correction_takes_its_place_in_the_order_of_delivery():
    labels = [label("ana", "success"), label("bo", "success"), label("ana", "failure")]
    assert latest(Ledger().add(labels).labels) == labels[1:]
