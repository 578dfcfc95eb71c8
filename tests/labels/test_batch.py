import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from robot_flywheel.episodes.sheets import read_sheet
from robot_flywheel.errors import InputError
from robot_flywheel.labels.batch import CORRECTIONS_SHEET, LABELS_SHEET, Item, batch_files
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.schema import validate

FILMED = Item("ep-a", "=monday", 3, 50, "low confidence", "s1", "clips/a & b.mp4", start_s=2.0)
BLIND = replace(FILMED, episode="ep-b", video=None)
TAXONOMY = Taxonomy(failure_modes={"dropped": 'Fell <5 cm & "bounced"'})


def files(to_label, to_correct=()):
    return batch_files("b1", to_label, to_correct, TAXONOMY, fps=10)


def test_the_sheet_gives_the_context_and_reads_back_once_filled_in():
    sheet = files([FILMED, BLIND])[LABELS_SHEET]
    row = read_sheet(sheet, "s", ["episode"]).rows[0]
    assert (row.text("recording"), row.text("video")) == ("=monday", "clips/a & b.mp4#t=2.0,7.0")
    filled = sheet.replace(b"ep-a,,,,", b"ep-a,ana,fail,dropped,7")
    (label,) = read_labels(filled, "s", TAXONOMY, {"ep-a": 50, "ep-b": 50})
    assert (label.batch, label.failure_mode, label.onset) == ("b1", "dropped", 7)


def test_operators_are_asked_only_when_there_is_something_to_correct():
    without, asked = files([FILMED]), files([FILMED], [BLIND])
    assert asked.keys() - without.keys() == {CORRECTIONS_SHEET}
    assert asked[CORRECTIONS_SHEET].splitlines()[1] == b"s1,ep-b,'=monday,3,low confidence"
    assert b"inbox/recordings/" in asked["README.md"]
    assert b"inbox/recordings/" not in without["README.md"]


@pytest.mark.parametrize(
    ("items", "onset"),
    [([FILMED], "TimelineLabels"), ([BLIND], "Number"), ([FILMED, BLIND], "Number")],
)
def test_every_task_holds_what_the_interface_shows(items, onset):
    made = files(items)
    view = ElementTree.fromstring(made["label-config.xml"])
    shown = {tag.get("name"): tag.get("value") for tag in view if tag.get("value", "")[:1] == "$"}
    assert {tag.get("toName") for tag in view if tag.get("toName")} <= shown.keys()
    for task in json.loads(made["tasks.json"]):
        assert all(task["data"][variable[1:]] for variable in shown.values())
    assert view.find("*[@name='onset']").tag == onset
    assert view.find(".//*[@value='dropped']").get("hint") == 'Fell <5 cm & "bounced"'


def test_an_onset_drawn_on_a_shared_video_comes_back_as_the_episodes_frame():
    (task,) = json.loads(files([FILMED])["tasks.json"])
    assert task["data"]["video"] == "/data/local-files/?d=clips/a%20%26%20b.mp4"
    result = [
        {"from_name": "outcome", "value": {"choices": ["failure"]}},
        {"from_name": "onset", "value": {"ranges": [{"start": 26, "end": None}]}},
    ]
    export = json.dumps([task | {"annotations": [{"result": result}]}]).encode()
    (label,) = read_labels(export, "export.json", TAXONOMY, {"ep-a": 50})
    assert (label.batch, label.onset) == ("b1", 5)


@pytest.mark.parametrize(
    ("modes", "message"),
    [({"a b": "", "A-b": ""}, "read the same"), ({"$video": ""}, "rename '\\$video'")],
)
def test_names_that_could_not_come_back_are_refused(modes, message):
    with pytest.raises(InputError, match=message):
        validate(Taxonomy, {"failure_modes": modes}, "flywheel.yaml")
