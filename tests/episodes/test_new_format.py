"""A new file format is one class and one entry in READERS."""

import numpy as np
import pytest

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.formats import READERS
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.episodes.reader import FileReader
from robot_flywheel.errors import InputError
from tests.inbox.test_log_delivery import flywheel, taken


class NpzSource:
    def __init__(self, runs):
        self.runs, self.indices, self.findings = runs, set(range(len(runs))), []
        position = Channel.of(x="m")
        self.channels = Channels(
            fps=10, observations={"observation.state": position}, action=position
        )

    def read(self):
        for index, run in enumerate(self.runs):
            times = np.arange(len(run)) / 10
            yield Episode(index, times, {"observation.state": run}, run, np.zeros(len(run), bool))


class NpzReader(FileReader):
    description, suffixes = "an npz file", (".npz",)

    def open(self, store, root, options):
        with store.open(root) as stream:
            return NpzSource(np.load(stream)["runs"])


@pytest.fixture(autouse=True)
def registered():
    READERS.append(NpzReader())
    yield
    READERS.pop()


def write(path, seed):
    runs = np.random.default_rng(seed).random((3, 20, 1), np.float32)
    runs[2, 5] = np.nan
    np.savez(path, runs=runs)
    return path


def test_it_gets_the_sidecars_and_checks_of_every_format(tmp_path):
    write(tmp_path / "day.npz", 0)
    (tmp_path / "origin.yaml").write_text("robot: arm-1")
    recording = open_recording(tmp_path)
    assert [one.origin.robot for one in recording.episodes()] == ["arm-1"] * 2
    assert {(one.episode, one.kind) for one in recording.findings} == {(2, "nan")}


def test_it_reaches_the_catalogue_through_init_and_ingest(tmp_path):
    project = tmp_path / "project"
    flywheel("init", project, "--from", write(tmp_path / "first.npz", 0))
    flywheel("ingest", write(tmp_path / "second.npz", 1), "--set", "robot=b", "--project", project)
    table = taken(project)[0].catalogue.table
    assert (len(table), table["robot"].eq("b").sum()) == (4, 2)


def test_an_unknown_file_is_refused_with_the_list_of_formats(tmp_path):
    (tmp_path / "day.mat").touch()
    with pytest.raises(InputError, match="a Parquet file, or an npz file"):
        open_recording(tmp_path / "day.mat")
