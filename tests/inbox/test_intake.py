"""Reading the inboxes. tests/s3 runs all of this again on a bucket."""

import json
from contextlib import suppress

import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.inbox import intake, recordings
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.create import create_project
from robot_flywheel.sheets import grids
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing
from robot_flywheel.store.local import LocalStore
from tests.episodes.made_up import CHANNELS, episode

ROOT = f"{folders.RECORDINGS}/arm/monday"
DATA = "data/chunk-000/file-000.parquet"


class Inbox:
    def __init__(self, folder, store, channels=CHANNELS):
        self.folder = folder
        self.project = create_project(folder / "project", job="a", channels=channels, store=store)
        self.record = self.project.record()

    def recording(self, count, first=0):
        """The files of a dataset with no sidecar, by name."""
        source = LocalStore(self.folder / f"source-{first}-{count}")
        write_lerobot(source, "", CHANNELS, [episode(first + n) for n in range(count)], "a")
        return {e.key: source.get(e.key) for e in source.list() if e.key != "origin.json"}

    def copy(self, files, to=ROOT):
        for name, content in files.items():
            tag = None
            with suppress(Missing):
                tag = self.project.store.read(f"{to}/{name}")[1]
            self.project.store.swap(f"{to}/{name}", content, tag)

    def read(self, inbox_key=folders.RECORDINGS):
        assert unread(self.project, self.record) == [inbox_key]
        take = getattr(intake, f"ingest_{inbox_key.removeprefix('inbox/')}")
        self.record, self.summary = take(self.project, self.record)
        return self.record.intake[inbox_key]

    @property
    def catalogue(self):
        return ProjectData(self.project, self.record).catalogue


@pytest.fixture
def store_url():
    return "."


@pytest.fixture
def inbox(tmp_path, store_url):
    return Inbox(tmp_path, store_url)


@pytest.mark.parametrize(
    ("name", "keep"), [(DATA, None), (DATA, 200), ("meta/info.json", None), ("meta/info.json", 0)]
)
def test_a_half_copied_recording_waits_and_the_others_go_on(inbox, name, keep):
    files = inbox.recording(3)
    whole = files.pop(name)
    inbox.copy(files if keep is None else files | {name: whole[:keep]})
    inbox.copy(inbox.recording(2, first=10), f"{folders.RECORDINGS}/other")
    first = inbox.read()
    assert (len(first.unfinished), first.refused, inbox.record.data.episodes) == (1, {}, 2)
    assert unread(inbox.project, inbox.record) == []
    inbox.copy({name: whole})
    assert (inbox.read().unfinished, inbox.record.data.episodes) == ({}, 5)


def test_a_recording_that_changes_while_it_is_opened_waits(inbox, monkeypatch):
    inbox.copy(inbox.recording(3))
    read_recording = recordings.read_recording

    def overtaken(store, root, **_):
        recording = read_recording(store, root)
        inbox.copy({"origin.yaml": b"operator: ana"})
        return recording

    with monkeypatch.context() as patch:
        patch.setattr(recordings, "read_recording", overtaken)
        assert "still being written" in inbox.read().unfinished[ROOT]
    inbox.read()
    assert list(inbox.catalogue.table["operator"]) == ["ana"] * 3


@pytest.mark.parametrize("meanwhile", [{}, {"origin.yaml": b""}])
def test_a_late_sidecar_mends_its_own_episodes_in_their_rows(inbox, meanwhile):
    inbox.copy(inbox.recording(20) | meanwhile)
    inbox.copy(inbox.recording(2, first=30), f"{folders.RECORDINGS}/other")
    inbox.read()
    before = inbox.catalogue.table
    assert before["split"].iloc[0] == "training"
    typed = b"purpose: demonstration\nday: 2026-03-01\nepisodes: {0: {purpose: trial}}"
    inbox.copy({"origin.yaml": typed})
    inbox.read()
    after = inbox.catalogue.table
    assert list(after["purpose"]) == ["trial", *["demonstration"] * 19, *["production"] * 2]
    assert list(after["split"].iloc[:20]) == ["holdout", *before["split"].iloc[1:20]]
    assert after["cycle"].equals(before["cycle"])
    (shown,) = inbox.catalogue.episodes([episode(1).id])
    assert shown.takeover.all()
    assert str(shown.origin.day) == "2026-03-01"


def test_late_video_reaches_its_episodes(tmp_path, store_url, data):
    source = LocalStore(data / "lerobot/shared-video-v3.0")
    inbox = Inbox(tmp_path, store_url, recordings.read_recording(source, "").channels)
    files = {entry.key: source.get(entry.key) for entry in source.list()}
    videos = {name: files.pop(name) for name in list(files) if name.endswith(".mp4")}
    inbox.copy(files)
    inbox.read()
    assert set(inbox.catalogue.table["videos"]) == {"{}"}
    inbox.copy(videos)
    inbox.read()
    refs = [ref for cell in inbox.catalogue.table["videos"] for ref in json.loads(cell).values()]
    assert len(refs) >= inbox.record.data.episodes > 0
    assert {key for key, *_ in refs} == {f"{ROOT}/{name}" for name in videos}


def test_a_recording_that_grows_adds_only_its_new_episodes(inbox):
    inbox.copy(inbox.recording(3) | {"origin.yaml": b"operator: ana"})
    inbox.read()
    before = inbox.catalogue.table
    inbox.copy(inbox.recording(5) | {"origin.yaml": b"operator: ben"})
    inbox.read()
    assert inbox.summary.startswith("Read 2 new episodes, 12 frames.")
    assert inbox.catalogue.table.iloc[:3].equals(before)
    assert list(inbox.catalogue.table["operator"]) == ["ana"] * 3 + ["ben"] * 2


def test_strays_are_not_deliveries(inbox):
    inbox.copy(inbox.recording(2))
    inbox.read()
    names = ".~lock.a.csv# ~$a.xlsx a.csv.PART a.lock a.csv~ Thumbs.db __MACOSX/a a_$folder$"
    for folder in (*folders.INBOXES, ROOT):
        inbox.copy(dict.fromkeys(names.split(), b"x"), folder)
    assert unread(inbox.project, inbox.record) == []


@pytest.mark.parametrize("inbox_key", [folders.LABELS, folders.OUTCOMES])
def test_a_file_over_the_limit_is_refused_unread(inbox, monkeypatch, inbox_key):
    monkeypatch.setattr(grids, "MAX_MEGABYTES", 1)
    inbox.copy({"huge.csv": bytes(1_100_000)}, inbox_key)
    monkeypatch.setattr(inbox.project.store, "get", lambda key: pytest.fail(f"{key} was read"))
    assert (
        "holds 1.1 MB, and the limit is 1 MB"
        in inbox.read(inbox_key).refused[f"{inbox_key}/huge.csv"]
    )


@pytest.mark.parametrize("columns", ["Annotator,note", "Failure Mode,reason"])
def test_labels_never_pass_for_the_lines_results(inbox, columns):
    sheets = {
        "labels.csv": f"episode,outcome,{columns}\nA-1,failure,x,y".encode(),
        "line.csv": b"episode,outcome\nA-2,success",
    }
    inbox.copy(sheets, folders.OUTCOMES)
    assert "inbox/labels" in inbox.read(folders.OUTCOMES).refused[f"{folders.OUTCOMES}/labels.csv"]
    assert [one.episode for one in ProjectData(inbox.project, inbox.record).line_results] == ["A-2"]
