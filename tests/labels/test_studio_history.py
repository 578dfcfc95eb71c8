"""Annotations that are changed, reverted or deleted in Label Studio, by pull and by export."""

import json
from itertools import chain, permutations

import httpx
import pytest

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Ledger, latest
from robot_flywheel.labels.read import read_delivery
from robot_flywheel.labels.settings import QualitySettings
from robot_flywheel.labels.standalone.summary import summarise
from robot_flywheel.labels.studio.client import Client
from robot_flywheel.labels.studio.sync import pull, push
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.store.local import LocalStore

EMPTY = Ledger()
FRAMES = dict.fromkeys("abcdef", 300)
ONE = Channel(names=("x",), units=None)
CHANNELS = Channels(fps=30, action=ONE, observations={"observation.state": ONE})


def at(minute):
    return f"2026-03-01T08:{minute:02}:00.000001Z"


def task(episode, outcome=None, minute=0, by="ana", more=(), **fields):
    number = ord(episode)
    choice = {"from_name": "outcome", "type": "choices", "value": {"choices": [outcome]}}
    given = {"id": number, "completed_by": by, "was_cancelled": False, "updated_at": at(minute)}
    annotations = [given | {"result": [choice, *more]}] if outcome else []
    data = {"episode": episode, "batch": "cycle-1"}
    return {"id": number, "data": data, "annotations": annotations, **fields}


def read(tasks, name="export.json"):
    data = tasks if isinstance(tasks, bytes) else json.dumps(tasks).encode()
    return read_delivery(data, name, Taxonomy(), FRAMES, CHANNELS)


def after(*deliveries, ledger=EMPTY):
    for delivered in deliveries:
        ledger = Ledger.load(ledger.add(delivered).dump())
    labels = latest([label for _, label in ledger.standing])
    assert len(ledger) == len(labels)
    return " ".join(sorted(f"{one.episode}:{one.outcome[0]}" for one in labels))


A, B = task("a", "success", 1), task("b", "failure", 2)


def test_an_answer_that_is_changed_and_changed_back_counts_in_any_order_of_delivery():
    answers = [("success", 1), ("failure", 3), ("success", 5)]
    exports = [read([task("a", *answer), B]) for answer in answers]
    assert after(*exports[:2], exports[0]) == "a:f b:f"
    for order in permutations(exports):
        assert after(*order, *exports) == after(chain(*order)) == "a:s b:f"


@pytest.mark.parametrize(
    "newer",
    [
        pytest.param([A, task("b", updated_at=at(3))], id="the annotation"),
        pytest.param([A, task("b")], id="the annotation, with no time"),
        pytest.param([A], id="the task"),
        pytest.param(
            [A, B | {"annotations": [B["annotations"][0] | {"was_cancelled": True}]}], id="skipped"
        ),
    ],
)
def test_what_was_deleted_stays_deleted_when_the_old_export_comes_again(newer):
    assert after(read([A, B]), read(newer), read([B, A], "copy.json")) == "a:s"


def test_an_export_that_says_when_it_was_made_takes_its_place_whenever_it_comes():
    states = {"08-01": [A], "08-02": [A, B], "08-09": [A]}
    named = [read(tasks, f"project-1-at-2026-03-01-{t}-0a.json") for t, tasks in states.items()]
    assert after(named[1], named[0]) == "a:s b:f"
    for order in permutations(named):
        assert after(*order) == after(chain(*order)) == "a:s"


def test_an_older_export_deletes_nothing():
    newer = read([task("a", "failure", 5), task("c", "success", 6)])
    assert after(newer, read([A, B])) == "a:f c:s"
    assert after(read([A, B]), read([A, task("b", updated_at=at(0))])) == "a:s b:f"
    assert after(read([A, B]) + read([A])) == "a:s b:f"


def test_parts_and_another_vendor_s_export_delete_nothing():
    whole = read([task(episode, "success", 1) for episode in "abc"])
    mended = read([task("a", "failure", 5)])
    assert after(whole, mended) == after(mended, whole) == "a:f b:s c:s"
    assert after(read([A]), read([B])) == "a:s b:f"
    assert after(read([A, B]), read([task("a", "failure", 7, by="bo")])) == "a:f a:s b:f"


def test_a_label_of_a_version_1_ledger_is_deleted_too():
    labels = [label.model_dump() for label in read([A, B])[0].labels]
    old = Ledger.load(json.dumps({"format_version": 1, "labels": labels}).encode())
    assert len(old.add(read([A, B])).labels) == 2
    assert after(read([A, B]), read([A]), ledger=old) == "a:s"


def test_a_deleted_annotation_leaves_the_same_person_s_sheet_standing():
    typed = Label(episode="b", annotator="ana", taxonomy_version=1, outcome="success")
    assert after([typed], read([A, B])) == "a:s b:f"
    assert after([typed], read([A, B]), read([A])) == "a:s b:s"


def plain(*exports, lengths=None):
    files = {f"{n}.json": json.dumps(tasks).encode() for n, tasks in enumerate(exports)}
    return summarise(files, QualitySettings(), lengths=lengths)


def test_plain_files_follow_deletions_too():
    summary = plain([A, B], [A], [A, B])
    assert [one["episode"] for one in summary.episodes] == ["a"]
    assert "counts as deleted. Episode: b." in summary.warnings[0]


class Server:
    """As much of Label Studio's API as `push` and `pull` use, under /studio."""

    def __init__(self):
        self.projects, self.uploads, self.imported, self.export = [], [], [], []

    def __call__(self, request):
        path, posted = request.url.path.removeprefix("/studio/api/"), request.method == "POST"
        if path == "projects/" and posted:
            self.projects.append(json.loads(request.content) | {"id": 1})
        elif path.endswith("import") and request.url.params:
            self.uploads.append({"file": "upload/1/0a1b-a.mp4"})
        elif path.endswith("import"):
            self.imported += json.loads(request.content)
        answers = {
            "projects/": {"id": 1, "results": self.projects, "count": 1},
            "projects/1/": {},
            "projects/1/import": {},
            "projects/1/file-uploads": self.uploads,
            "projects/1/export": self.export,
            "tasks/": {"tasks": [], "total": 0},
            "users/": [],
        }
        return httpx.Response(200, json=answers[path])


@pytest.fixture
def pushed(tmp_path):
    store, server = LocalStore(tmp_path), Server()
    shown = {"opinions": 1, "video": "/data/local-files/?d=a.mp4"}
    files = {
        "tasks.json": json.dumps([{"data": A["data"] | shown}]),
        "label-config.xml": "",
        "a.mp4": "",
    }
    for name, text in files.items():
        store.put(f"cycle-1/{name}", text.encode())
    with Client("http://127.0.0.1/studio", "token") as client:
        client._http._transport, client._http._mounts = httpx.MockTransport(server), {}
        push(store, "cycle-1", client)
        yield store, server, client


def test_clips_are_served_under_the_address_s_prefix(pushed):
    assert pushed[1].imported[0]["data"]["video"] == "/studio/data/upload/1/0a1b-a.mp4"


def test_each_pull_leaves_what_label_studio_holds(pushed):
    store, server, client = pushed
    many = [task(episode, "failure", 4) for episode in "bcd"]
    pulls = []
    for export, expected in [([A], "a:s"), ([A, *many], "a:s b:f c:f d:f"), ([A], "a:s"), ([], "")]:
        server.export = export
        file = pull(store, "cycle-1", client).file
        assert pull(store, "cycle-1", client).file is None
        pulls.append(read(store.get(file), file))
        assert after(*pulls) == after(*pulls[::-1]) == after(chain(*pulls[::-1])) == expected


def marks(frames=240, seconds=10.0):
    """Labelled to the end of a timeline of 240 frames, with a box that says so."""
    drawn = [
        ("phase", "reach", 1, 120),
        ("phase", "carry", 121, 240),
        ("event", "contact", 240, 240),
    ]
    results = [
        {
            "from_name": control,
            "type": "timelinelabels",
            "value": {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]},
        }
        for control, label, start, end in drawn
    ]
    box = {"framesCount": frames, "duration": seconds, "sequence": [], "labels": ["cup"]}
    return results + [{"from_name": "box", "type": "videorectangle", "value": box}] * bool(frames)


def test_a_timeline_at_another_rate_is_put_in_the_episode_s_frames():
    tasks = [task("a", "success", more=marks()), task("b", "success", more=marks(None))]
    right = [
        ("phase", "reach", 0, 150),
        ("phase", "carry", 150, 300),
        ("event", "contact", 299, 300),
    ]
    (export,) = read(tasks)
    assert [list(label.segments) for label in export.labels] == [right, right]
    summary = plain(tasks, lengths=FRAMES)
    assert {tuple(one.values()) for one in summary.episodes[0]["segments"]} == set(right)
    for warnings in (export.warnings, summary.warnings):
        assert "240 frames (framesCount), and the episode has 300" in " ".join(warnings)
        assert "videorectangle in box are not read" in " ".join(warnings)
    assert "default of 24 frames a second" in " ".join(plain(tasks).warnings)
    with pytest.raises(InputError, match="a video of 8 s, and lasts 10 s"):
        read([task("a", "success", more=marks(240, 8.0))])


def test_unread_results_are_named_in_json_min_and_give_no_answer():
    entry = {"episode": "a", "id": 1, "outcome": "success", "annotator": 1, "annotation_id": 1}
    entry["cup"] = [{"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["cup"]}]
    assert "rectanglelabels in cup are not read" in plain([entry]).warnings[0]
