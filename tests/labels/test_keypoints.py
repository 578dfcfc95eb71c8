import io
import json
from dataclasses import replace
from types import SimpleNamespace as Holding

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from robot_flywheel.annotation import batch_files
from robot_flywheel.episodes.channels import Camera
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.labels.keypoints import typed_keypoints
from robot_flywheel.labels.ledger import Ledger
from robot_flywheel.labels.quality.review import review
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.standalone.summary import summarise
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.sheets.sheet import Row, read_sheet, write_sheet
from robot_flywheel.sim_site.annotators import Truth, annotate
from robot_flywheel.sim_site.description import Annotator
from robot_flywheel.store.local import LocalStore
from tests.labels.test_review import GOLD, SETTINGS, label, vote, work

TAXONOMY = Taxonomy(keypoints={"top": "", "foot": ""}, landmarks={"tray_1": ""})
CAMERA = Camera(key="front", width=96, height=72, feeds="observation.state")


def read(data, taxonomy=TAXONOMY):
    (one,) = read_labels(data, "file", taxonomy, {"a": 9}, CAMERA)
    return one


def sheet(cell, column="keypoints"):
    return write_sheet(["episode", "outcome", column], [{"episode": "a", column: cell}])


@pytest.mark.parametrize(
    "cell",
    [
        "top 41.5 30; foot 43 58",
        "Foot 43  58;TOP 41.5 30;",
        "top (41.5, 30), foot (43, 58).",
        "top 41,5 30\nfoot 43,0 58,0",
        "top: 41.5,30, foot: 43,58",
        "top,41.5,30,foot,43,58",
        "top=[41,5; 30] | foot=[43; 58]",
        "top x=41.5, y=30; foot X: 43; Y: 58",
        "top 41.5px 30px foot 43 px 58 px",
        '{"top": [41.5, 30], "foot": {"x": 43, "y": 58}}',
    ],
)
def test_points_as_people_type_them(cell):
    assert read(sheet(cell)).keypoints == (("foot", 43, 58), ("top", 41.5, 30))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("tip 1 2", "'tip' is not known.*top"),
        ("top 1 2; Top 1 3", "top is marked twice"),
        ("top 95.6 2", "outside the picture, where x is from 0 to 95"),
        ("top 2 72", "outside the picture"),
        ("top -1 2", "outside the picture"),
        ("top hidden; foot 1 2", "'top hidden' is not a name and two numbers"),
        *((cell, "not a name and two numbers") for cell in ("top 41", "41 30", "top 1 2 3")),
        *((cell, "not a name and two numbers") for cell in ("top 41,5,30", "top 1,020 30")),
        ("top y=30 x=41", "not a name and two numbers"),
    ],
)
def test_a_refusal_names_its_cause(cell, cause):
    with pytest.raises(InputError, match=f"line 2, column keypoints: .*{cause}"):
        read(sheet(cell))


def test_points_are_not_lost_in_silence():
    with pytest.raises(InputError, match="none called 'keypoints'"):
        read(sheet("top 1 2", column="Key points"))
    with pytest.raises(InputError, match="the taxonomy has none"):
        read(sheet("top 1 2"), Taxonomy())


@pytest.mark.parametrize("names", [{"Top": ""}, {"corner 1": ""}])
def test_a_landmarks_name_must_be_readable_in_a_cell(names):
    with pytest.raises(ValueError, match=next(iter(names))):
        Taxonomy(keypoints={"top": ""}, landmarks=names)


def export(marks, flat=False, width=96):
    size = {"original_width": width, "original_height": 72}
    values = [{"x": x, "y": y, "width": 0.3, "keypointlabels": [name]} for name, x, y in marks]
    results = [{"from_name": "keypoints", "value": value, **size} for value in values]
    full = {"data": {"episode": "a"}, "annotations": [{"completed_by": 1, "result": results}]}
    least = {"episode": "a", "id": 1, "keypoints": [one | size for one in values], "annotator": 1}
    return json.dumps([least if flat else full]).encode()


@pytest.mark.parametrize("flat", [False, True], ids=["JSON", "JSON-MIN"])
def test_percentages_run_from_edge_to_edge(flat):
    data = export([("top", 0, 100), ("tray_1", 50, 25)], flat)
    assert read(data).keypoints == (("top", -0.5, 71.5), ("tray_1", 47.5, 17.5))
    (episode,) = summarise({"file": data}, SETTINGS.but(experts=())).episodes
    assert episode["keypoints"] == {"top": (-0.5, 71.5), "tray_1": (47.5, 17.5)}
    with pytest.raises(InputError, match="task 1, keypoints: top is marked twice"):
        read(export([("top", 1, 2), ("top", 3, 4)], flat))
    with pytest.raises(InputError, match="a picture of 48x72, and the camera's is 96x72"):
        read(export([("top", 1, 2)], flat, width=48))
    with pytest.raises(InputError, match=r"without .*original_width"):
        read(export([("top", 1, 2)], flat, width=None))


def marked(annotator, episode="a", **points):
    return label(annotator, "success", episode, keypoints=[(n, *xy) for n, xy in points.items()])


def test_a_gross_miss_is_outvoted_or_leaves_no_point():
    ana, ben = marked("ana", top=(10, 20), foot=(5, 5)), marked("ben", top=(11, 21), foot=(5, 15))
    assert vote(ana, ben).keypoints == {"top": (10.5, 20.5)}
    third = marked("cy", top=(30, 20), foot=(5, 6), tray_1=(1, 1))
    agreed = {"top": (10.5, 20.5), "foot": (5, 5.5), "tray_1": (1, 1)}
    assert vote(ana, ben, third).keypoints == agreed
    assert vote(marked("Eve", top=(0, 0)), ana, ben, third).keypoints == agreed | {"top": (0, 0)}


def test_superseded_and_held_marks_do_not_count():
    ledger = Ledger.load(Ledger().add([marked("a", top=(1, 1)), marked("a", top=(2, 2))]).dump())
    assert vote(*ledger.labels).keypoints == {"top": (2, 2)}
    slipped = work("Ana", range(60), wrong=range(50, 60), keypoints=[("top", 1, 1)])
    settled = review(GOLD + slipped, SETTINGS).consensus
    assert (settled["2"].keypoints, settled["58"].keypoints) == ({"top": (1, 1)}, {})


def test_agreement_is_the_median_distance():
    far = {"a": (3, 4), "b": (0, 1), "c": (0, 50)}
    labels = [marked(n, e, top=xy) for e in far for n, xy in (("ana", (0, 0)), ("ben", far[e]))]
    assert review(labels, SETTINGS).agreement["keypoints_px"] == 5
    typed = b"episode,annotator,keypoints\na,ana,top 0 0\na,ben,Top 3 4; foot 1 1; foot 9 9\n"
    summary = summarise({"file": typed}, SETTINGS.but(experts=()))
    assert (summary.agreement, summary.disputes) == ({"keypoints_px": 5}, [])
    assert summary.episodes[0]["keypoints"] == {}
    assert "marked twice" in summary.warnings[0]


def test_simulated_annotators_mark_what_is_wanted_and_err_at_their_rate():
    true = {"left": (20, 30), "right": (40, 30), "tray_1": (5, 5)}
    truth = Truth(*json.loads(json.dumps(Truth(None, None, 9, [], true))))
    annotator, misses = Annotator(name="a", error_rate=0.2), []
    for seed in range(1000):
        plain, cells = (
            annotate(truth, annotator, ["x"], 1, np.random.default_rng(seed), wanted)
            for wanted in ((), ("left", "right", "hidden"))
        )
        points = sorted(typed_keypoints(Row("", 1, {"keypoints": cells.pop("keypoints")})))
        assert (cells, [point.name for point in points]) == (plain, ["left", "right"])
        misses.append([np.subtract((x, y), true[name]) for name, x, y in points])
    worst = np.linalg.norm(misses, axis=2).max(axis=1)
    assert np.mean(worst > 2.7) == pytest.approx(0.2, abs=0.04)
    assert np.mean(worst > 16) == pytest.approx(0.1, abs=0.03)
    assert np.std(np.array(misses)[worst < 2.7]) == pytest.approx(0.6, abs=0.03)


def test_a_batch_holds_first_frames_and_asks_for_landmarks_on_a_few(data, monkeypatch):
    monkeypatch.setattr(batch_files, "WITH_LANDMARKS", 1)
    monkeypatch.setattr(batch_files.Mosaic, "clip", lambda *_: b"an mp4")
    monkeypatch.setattr(batch_files, "_brief", lambda *_: batch_files.Brief())
    store = LocalStore(data / "lerobot")
    recording = read_recording(store, "dobot-cr5-v2.1")
    unfilmed, *filmed = list(recording.episodes())[:3]
    episodes = [replace(unfilmed, videos={}), *filmed]
    ((key, ref),) = filmed[1].videos.items()
    table = pd.DataFrame({"recording": "monday"}, index=[one.id for one in episodes])

    def files(taxonomy, camera):
        context = Holding(
            data=Holding(catalogue=Holding(table=table, episodes=lambda _: episodes)),
            settings=Holding(channels=recording.channels.but(camera=camera)),
            project=Holding(store=store, settings=Holding(taxonomy=taxonomy)),
            simulator=None,
        )
        made = batch_files.batch_for(
            context, "b", [batch_files.Ask(one.id, "") for one in episodes]
        )
        return {name.removeprefix("outbox/batches/b/"): content for name, content in made.items()}

    camera = CAMERA.but(key=key, triggered=True)
    made = files(TAXONOMY, camera)
    rows = read_sheet(made["labels.csv"], "", ["keypoints"]).rows
    assert [row.text("keypoints_wanted") for row in rows] == ["", "top; foot; tray_1", "top; foot"]
    tasks = [task["data"]["keypoints_wanted"] for task in json.loads(made["tasks.json"])]
    assert [len(wanted) for wanted in tasks] == [0, 3, 2]
    assert b"`tray_1`" in made["README.md"]
    assert not any(row.text("clip") for row in rows)
    picture = imread(io.BytesIO(made[rows[2].text("picture")]))[..., :3]
    assert np.array_equal((255 * picture).round(), next(read_frames(store, ref, 1)))
    assert files(TAXONOMY, None) == files(Taxonomy(), camera) == files(Taxonomy(), None)
