"""Copies of a real dataset, each harmed in one way."""

import os
import shutil

import pyarrow.parquet as pq
import pytest

from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.errors import InputError

DATA = "data/chunk-000/file-000.parquet"
VIDEO = "videos/observation.images.wrist/chunk-000/file-000.mp4"


@pytest.fixture
def copy(data, tmp_path):
    source = data / "lerobot/shared-video-v3.0"
    folder = shutil.copytree(source, tmp_path / "copy", copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    return folder


def found(folder, kind):
    recording = open_recording(folder)
    kept = [episode.index for episode in recording.episodes()]
    return kept, [finding.episode for finding in recording.findings if finding.kind == kind]


def test_a_truncated_episode_is_set_aside(copy):
    pq.write_table(pq.read_table(copy / DATA)[:-10], copy / DATA)
    assert found(copy, "truncated") == ([0, 1, 2, 3, 4], [5])


def test_a_short_or_cut_video_only_warns(copy, data):
    every = list(range(6))
    assert found(copy, "short_video") == (every, [])
    shutil.copyfile(next((data / "lerobot/written-by-lerobot-v3.0").rglob("*.mp4")), copy / VIDEO)
    assert found(copy, "short_video") == (every, every)
    (copy / VIDEO).write_bytes((copy / VIDEO).read_bytes()[:20])
    assert found(copy, "short_video") == (every, every)


def test_a_link_cannot_lead_outside_the_dataset(copy, tmp_path):
    (copy / VIDEO).rename(tmp_path / "elsewhere.mp4")
    (copy / VIDEO).symlink_to(tmp_path / "elsewhere.mp4")
    with pytest.raises(InputError, match="link that leads outside"):
        open_recording(copy)


def test_a_linked_folder_cannot_lead_outside_either(copy, tmp_path):
    (copy / "videos").rename(tmp_path / "elsewhere")
    (copy / "videos").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="link that leads outside"):
        open_recording(copy)


def test_a_snapshot_in_the_hubs_cache_may_link_to_its_blobs_and_nowhere_else(copy, tmp_path):
    cache = tmp_path / "hub"
    own, snapshot = cache / "datasets--a--b/blobs", cache / "datasets--a--b/snapshots/c0ffee"
    for folder in (own, cache / "blobs"):
        folder.mkdir(parents=True)
    for number, file in enumerate(sorted(one for one in copy.rglob("*") if one.is_file())):
        link, blob = snapshot / file.relative_to(copy), own / str(number)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(blob, link.parent))
        if file.suffix == ".mp4":
            blob.symlink_to(file.rename(cache / "blobs/shared"))
        else:
            file.rename(blob)
    assert found(snapshot, "missing_video") == (list(range(6)), [])
    (cache / "blobs/shared").rename(tmp_path / "elsewhere.mp4")
    (cache / "blobs/shared").symlink_to(tmp_path / "elsewhere.mp4")
    with pytest.raises(InputError, match="link that leads outside"):
        open_recording(snapshot)


def test_metadata_alone_is_told_what_it_lacks_and_that_its_totals_disagree(data):
    with pytest.raises(InputError, match=r"is absent.*declares 14,983 frames, and 899"):
        open_recording(data / "lerobot/reachy2-meta-only-v2.0")
