import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.errors import InputError
from robot_flywheel.labels.answers import segment_cells
from robot_flywheel.labels.batch.files import CORRECTIONS_SHEET, LABELS_SHEET, Item, batch_files
from robot_flywheel.labels.batch.normal import NormalSignals
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.sheets.sheet import read_sheet, write_sheet
from tests.labels.batches import episodes_in

MARKUP = '=<img src=x onerror="a()"> & $video\x07'
CHANNELS = Channels(
    fps=10,
    observations={"observation.state": Channel(names=("x", MARKUP), units=("m", "N"))},
    action=Channel(names=("grip",)),
)
RAMP = np.arange(50, dtype=np.float32)
SIGNALS = Episode(
    index=3,
    timestamps=RAMP / 10,
    observations={"observation.state": np.column_stack([RAMP * 1e-6, np.full(50, np.nan)])},
    action=np.ones((50, 1), np.float32),
    takeover=np.zeros(50, bool),
    origin=Origin(operator="Zelda"),
)
TAXONOMY = Taxonomy(version=2, failure_modes={"dropped": MARKUP})
GUESS = Label(
    episode="ep-a",
    annotator="Zelda",
    batch="b1",
    taxonomy_version=2,
    outcome="failure",
    failure_mode="dropped",
    onset=0,
    segments=(Segment("phase", "reach", 0, 20), Segment("event", "contact", 49, 50)),
    material="rigid",
)
FILMED = Item("ep-a", "=Zelda", 3, 50, MARKUP, "Zelda's bench", GUESS, SIGNALS, b"an mp4")
BLIND = replace(FILMED, episode="ep-b", clip=None, guess=None, opinions=2)
BARE = replace(BLIND, episode="ep-c", signals=None)
FRAMES = {"ep-a": 50, "ep-b": 50}


def files(to_label, to_correct=(), taxonomy=TAXONOMY):
    return batch_files("b1", to_label, to_correct, taxonomy, CHANNELS)


def test_a_guess_is_not_an_answer_and_a_filled_sheet_reads_back():
    blank = files([FILMED, BLIND])[LABELS_SHEET]
    with pytest.raises(InputError, match="holds no label"):
        read_labels(blank, "s", TAXONOMY, FRAMES)
    sheet = read_sheet(blank, "s", ["episode"])
    assert [row.text("episode") for row in sheet.rows] == ["ep-a", "ep-b", "ep-b"]
    assert "onset: 0. phase: reach 0-19. event: contact 49" in sheet.rows[0].text("guess")

    answers = GUESS.model_dump(exclude={"taxonomy_version"}) | segment_cells(GUESS.segments)
    filled = write_sheet(sheet.columns, [{**sheet.rows[0].cells, **answers}])
    assert read_labels(filled, "s", TAXONOMY.but(version=3), FRAMES) == [GUESS]


@pytest.mark.parametrize("items", [[FILMED], [FILMED, BLIND]], ids=["timeline", "plots"])
def test_an_accepted_guess_comes_back_as_it_went(items):
    task = json.loads(files(items)["tasks.json"])[0]
    accepted = [{"completed_by": "Zelda", "result": task["predictions"][0]["result"]}]
    export = json.dumps([task | {"annotations": accepted}]).encode()
    assert read_labels(export, "export.json", TAXONOMY, FRAMES) == [GUESS]


def test_only_the_sites_operators_learn_where_an_episode_came_from():
    without, asked = files([FILMED, BLIND]), files([FILMED, BLIND], [BLIND])
    assert [name for name, data in asked.items() if b"Zelda" in data] == [CORRECTIONS_SHEET]
    assert asked.keys() - without.keys() == {CORRECTIONS_SHEET}
    assert asked[CORRECTIONS_SHEET].splitlines()[1].startswith(b"Zelda's bench,ep-b,'=Zelda,3,")
    assert b"inbox/" in asked["README.md"]
    assert b"inbox/" not in without["README.md"]


def test_every_address_is_a_file_of_the_folder():
    made = files([FILMED, BLIND])
    addresses = [one["clip"] for one in episodes_in(made["episodes.html"]) if one["clip"]]
    addresses += re.findall(r"\?d=([\w/.-]+)", made["tasks.json"].decode())
    assert {made[address] for address in addresses} == {b"an mp4"}
    assert made == files([FILMED, BLIND])


@pytest.mark.parametrize(
    ("items", "tag"),
    [
        ([FILMED], "TimelineLabels"),
        ([BARE], "TimeSeriesLabels"),
        ([FILMED, BLIND, BARE], "TimeSeriesLabels"),
    ],
)
def test_every_task_holds_what_the_interface_shows(items, tag):
    made = files(items)
    tags = list(ElementTree.fromstring(made["label-config.xml"]).iter())
    shown = {one.get("name"): one.get("value") for one in tags if "$" in str(one.attrib)}
    assert {one.get("toName") for one in tags if one.get("toName")} <= shown.keys()
    for task in json.loads(made["tasks.json"]):
        assert all(task["data"][variable[1:]] for variable in shown.values())
        columns = {one.get("column") for one in tags if one.tag == "Channel"}
        assert task["data"]["signals"].keys() == {"frame", *columns}
    (marks,) = [one for one in tags if one.tag == tag]
    tracks = {label.get("value").partition(":")[0] for label in marks}
    assert tracks == {"onset", "phase", "event", "gripper"}


def test_small_signals_survive_rounding_and_gaps_are_null():
    signals = json.loads(files([BLIND])["tasks.json"])[0]["data"]["signals"]
    assert signals["s0"] == pytest.approx(RAMP * 1e-6, abs=1e-8)
    assert signals["s1"] == [None] * 50


def test_an_empty_group_is_not_asked_for():
    made = files([BLIND], taxonomy=Taxonomy(gripper_states={}, lighting={}))
    for name in (LABELS_SHEET, "label-config.xml", "README.md"):
        assert b"material" in made[name]
        assert not re.search(rb'lighting|[",]gripper[:,]|### gripper', made[name])


def test_the_page_does_not_say_who_gets_a_second_opinion():
    once, other = replace(BLIND, opinions=1), replace(BLIND, episode="ep-c")
    swapped = [BLIND, replace(other, opinions=1)]
    assert files([once, other])["episodes.html"] == files(swapped)["episodes.html"]


def test_the_signal_that_departs_from_normal_comes_before_those_that_always_vary():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 50)

    state = Channel.of(reach="mm", tremor="mm", still="mm", grip="N")
    channels = CHANNELS.but(observations={"observation.state": state})

    def attempt(grip=1, still=0):
        reach, tremor = time * rng.uniform(500, 1500), rng.normal(0, 9, 50)
        values = np.column_stack([reach, tremor, still * time, grip * (time > 0.5)])
        return replace(SIGNALS, observations={"observation.state": values})

    normal = NormalSignals([*(attempt() for _ in range(9)), attempt(grip=7)], channels)
    assert normal.most_typical != 9
    order = normal.ranked(attempt(grip=0, still=0.01))
    assert (order[0], order[-2:]) == (3, [2, 4])


def test_text_stays_text():
    made = files([FILMED])
    for name in ("episodes.html", "label-config.xml", "README.md"):
        assert b"&lt;img" in made[name]
        assert b"<img src" not in made[name]
    assert b",\"'=<img" in made[LABELS_SHEET]
