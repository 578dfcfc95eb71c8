import json

from robot_flywheel.labels.studio.export import read_snapshot
from robot_flywheel.labels.studio.frames import Lengths


def read_export(data, name):
    return read_snapshot(data, name, Lengths())[1]


def test_real_json_min_timelines(data):
    read = read_export((data / "labels/realman-json-min.json").read_bytes(), "min.json")
    by_episode = {one.episode: one for one in read}
    assert len(read) == len(by_episode) == 499
    assert sum(len(one.ranges.get("videoLabels", [])) for one in read) == 2462
    first = by_episode["0"]
    assert (first.annotator, first.choices) == ("user 19", {})
    spans = [(start, stop) for _, start, stop in first.ranges["videoLabels"]]
    assert spans == [(0, 120), (119, 278), (277, 423), (422, 505), (504, 551)]
    assert {one.episode for one in read if one.warnings} == {"1", "217", "219", "478", "479"}


def test_a_real_full_export(data):
    read = read_export((data / "labels/label-studio-1.23-export.json").read_bytes(), "full.json")
    assert {(one.episode, one.annotator): one.ranges["phase"] for one in read} == {
        ("ep0", "user 1"): [("reach", 0, 40)],
        ("ep0", "user 2"): [("reach", 1, 42)],
        ("ep2", "user 1"): [("reach", 4, 60)],
        ("ep3", "user 1"): [("grasp", 0, 10), ("reach", 0, 30)],
    }
    assert all("anom is left out" in one.warnings[0] for one in read)


def test_json_min_with_other_controls():
    task = {"video": "/data/a/run7.mp4", "prompt": "stack them", "id": 4}
    answers = {"Grade": "good", "tags": {"choices": ["a", "b"]}, "comment": "/ wet"}
    labelled = task | answers | {"stars": [{"rating": 4}], "annotator": "ana@example.com"}
    (one,) = read_export(json.dumps([labelled, task | {"annotator": ""}]).encode(), "min.json")
    assert (one.episode, one.annotator) == ("run7", "ana@example.com")
    assert one.choices == {"Grade": ["good"], "tags": ["a", "b"]}
    assert (one.texts, one.numbers) == ({"comment": ["/ wet"]}, {"stars": 4})
