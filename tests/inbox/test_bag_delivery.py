"""A bag's folder, through `init --from`, `ingest` and the inbox."""

import shutil

import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.state.project import Project
from robot_flywheel.store import folders
from tests.episodes.bags import flag, motion, three_successes, write_folder
from tests.inbox.test_log_delivery import flywheel, taken

FLAGS = "--fps 10 --observation /arm.position --action /cmd.position --takeover /takeover.data"


@pytest.fixture
def folder(tmp_path):
    messages = [*three_successes(), (4, "/takeover", flag(True)), (5, "/takeover", flag(False))]
    bag = write_folder(tmp_path / "first", messages, (5,), "db3", "file")
    flywheel("init", tmp_path / "p", "--from", bag, *FLAGS.split(), "--marker", "/start")
    return tmp_path / "p"


def later(path):
    """With its joints the other way round, and nothing that publishes takeovers."""
    return write_folder(path, [*motion(4, order=-1, offset=20), (0, "/start", flag(True))], (2,))


def test_a_split_bag_starts_a_project_and_another_is_ingested_once(folder, tmp_path):
    files = sorted(later(tmp_path / "second").iterdir())
    sent = flywheel("ingest", *files, "--set", "robot=b", "--project", folder)["delivered"]
    assert len(sent) == 1
    table = taken(folder)[0].catalogue.table
    assert sorted(table["frames"]) == [29, 30, 30, 40]
    assert table.loc[table["robot"] == "b", "frames"].tolist() == [40]


@pytest.mark.parametrize("order", [1, -1])
def test_a_bag_that_is_being_copied_into_the_inbox_waits(folder, tmp_path, order):
    (copy := folder / folders.RECORDINGS / "bag").mkdir()
    counts = []
    for file in sorted(later(tmp_path / "bag").iterdir())[::order]:
        shutil.copy(file, copy)
        data, record = taken(folder)
        episodes, intake = len(data.catalogue.table), record.intake[folders.RECORDINGS]
        counts.append((episodes, len(intake.unfinished), len(intake.refused)))
    assert counts == [(3, 1, 0), (3, 1, 0), (4, 0, 0)]


def test_files_that_were_read_alone_give_way_to_their_bag(folder, tmp_path):
    """In a folder with another name, nothing shows that they are parts until the metadata comes."""
    (copy := folder / folders.RECORDINGS / "monday").mkdir()
    two_attempts = motion(4, offset=20) + [(t, "/start", flag(True)) for t in (0, 1)]
    project = Project(folder)
    record = project.record()
    for file in sorted(write_folder(tmp_path / "bag", two_attempts, (3,)).iterdir()):
        shutil.copy(file, copy)
        record = ingest_recordings(project, record).record
    table = ProjectData(project, record).catalogue.table
    assert sorted(table.loc[table["purpose"] != "withdrawn", "frames"]) == [10, 29, 30, 30, 30]
