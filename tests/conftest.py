import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from robot_flywheel.services.environment import QUIET
from tests.support import play_demo, running_prefect

# Prefect reads these once, when it is first imported.
os.environ.update(QUIET, PREFECT_HOME=tempfile.mkdtemp(prefix="prefect-client-"))
_PROFILE = ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH")  # with that home, none is found
for name in ("PREFECT_API_URL", *_PROFILE, "MLFLOW_TRACKING_URI", "FLYWHEEL_DASK_SCHEDULER"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of real robots' files, which is not part of this repository."""
    folder = Path(os.environ.get("FLYWHEEL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        reason = f"{folder} is absent: point FLYWHEEL_TEST_DATA at the real robots' files"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder.resolve()


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    return tmp_path_factory.mktemp("prefect")


@pytest.fixture(scope="session")
def prefect_server(prefect_home):
    """One real Prefect server for each worker, used by flows and by commands alike."""
    with pytest.MonkeyPatch.context() as patch, running_prefect(prefect_home) as url:
        patch.setenv("PREFECT_API_URL", url)
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_URL, temporary_settings

        with temporary_settings({PREFECT_API_URL: url}):
            yield url
            APILogWorker.drain_all()  # or it tries the stopped server for over a minute


@pytest.fixture(scope="session")
def quick_demo(prefect_server, tmp_path_factory):
    """A finished `SharedDemo`, with a copy of its folder as it was at each wait."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    return play_demo(Path(os.environ.get("FLYWHEEL_TEST_DEMO") or shared / "demo"))


@pytest.fixture
def demo_at(quick_demo, tmp_path, monkeypatch):
    """The quick demo as it was when it first waited for something, to carry on differently.

    Its reports have no films from the simulator, which cost a second each.
    """
    monkeypatch.setattr("robot_flywheel.report.rerun.replay", lambda *_: "")
    return lambda awaited: quick_demo.resumed(awaited, tmp_path / "project")


@pytest.fixture
def without_mlflow(quick_demo, monkeypatch):
    """For tests of other things: a new MLflow database costs seconds."""
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    """Robots keep their files here, not in the developer's home."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
