import json
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.released import facts
from tests.released.site import flywheel
from tests.support import BIN


@dataclass
class Released:
    folder: Path
    robot: Path
    said: dict

    def check(self, status, figures=None):
        """Against all that the release said of it. `figures` replace some, and more may be new."""
        said, now = self.said["status"], facts.essentials(self.folder, status)
        figures = said["metrics"] | (figures or {})
        assert {name: now["metrics"].get(name) for name in figures} == pytest.approx(figures)
        assert now | {"metrics": None} == said | {"metrics": None}
        assert facts.data_of(self.folder) == self.said["data"]
        assert facts.releases_of(self.folder) == self.said["releases"]
        assert status["next_step"] is None

    def run(self, *arguments):
        return flywheel(self.folder, *arguments)

    def as_if_copied(self):
        """New file times, in the opposite order: a correction is now older than its sheet."""
        files = sorted(self.folder.rglob("*"), key=lambda file: -file.stat().st_mtime_ns)
        for place, file in enumerate(files):
            os.utime(file, (1e9 + place, 1e9 + place))


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("stores.tar.xz")) as archive:
        archive.extractall(root, filter="data")
        for member in archive:  # tarfile rounds them to a float
            exact = int(member.pax_headers["mtime"].replace(".", ""))
            os.utime(root / member.name, ns=(exact, exact))
    return root


@pytest.fixture
def released(unpacked, name, tmp_path, monkeypatch):
    """The store of that `name`, with its files' own times, as after an upgrade in place."""
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)  # external commands say `python`
    own = shutil.copytree(unpacked / name, tmp_path / name)
    return Released(own / "project", own / "robot", json.loads((own / "said.json").read_text()))
