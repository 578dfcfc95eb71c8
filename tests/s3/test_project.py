"""A project in a bucket, used by several processes and through outages."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from robot_flywheel.errors import FlywheelError
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.release import Lineage, Manifest, Release
from robot_flywheel.state.lease import hold, is_live
from robot_flywheel.store import folders
from robot_flywheel.store.current import CURRENT, Current
from robot_flywheel.store.objects import digest_of
from tests.episodes.made_up import CHANNELS, episode
from tests.inbox.test_intake import Inbox
from tests.s3.server import SECRET
from tests.support import edit_settings, flywheel, until

pytestmark = pytest.mark.s3

HOLDER = """
import sys
from datetime import timedelta
from robot_flywheel.errors import FlywheelError
from robot_flywheel.state import lease

lease.TERM = timedelta(seconds=float(sys.argv[2]))
input("ready\\n")
try:
    with lease.hold(sys.argv[1]) as held:
        input("holding\\n")
        held.commit(held.record.but(deployments=held.record.deployments + 1))
    print("wrote")
except FlywheelError as error:
    print(type(error).__name__)
"""


@pytest.fixture
def inbox(tmp_path, store_url):
    return Inbox(tmp_path, store_url)


@pytest.fixture
def holder(inbox):
    """Starts a process that takes the lease on one nudge, and writes on the next."""

    def start(seconds):
        command = [sys.executable, "-c", HOLDER, inbox.project.folder, str(seconds)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        process = stack.enter_context(subprocess.Popen(command, **pipes))
        stack.callback(process.kill)
        assert heard(process) == "ready"
        return process

    with ExitStack() as stack:
        yield start


def heard(process):
    return process.stdout.readline().strip()


def nudge(*processes):
    for process in processes:
        process.stdin.write("\n")
    return [heard(process) for process in processes]


def test_of_two_processes_at_once_one_works(inbox, holder):
    both = holder(60), holder(60)
    answers = nudge(*both)
    assert sorted(answers) == ["Busy", "holding"]
    assert nudge(both[answers.index("holding")]) == ["wrote"]
    assert inbox.project.record().deployments == 1


def test_a_holder_that_stalls_past_its_lease_cannot_write(inbox, holder):
    stalled = holder(1)
    assert nudge(stalled) == ["holding"]
    stalled.send_signal(signal.SIGSTOP)
    until(lambda: not is_live(inbox.project.record().lease))
    with hold(inbox.project.folder) as lease:
        lease.commit(lease.record.but(deployments=7))
    before = inbox.project.read_record()
    stalled.send_signal(signal.SIGCONT)
    assert nudge(stalled) == ["LeaseLost"]
    assert inbox.project.read_record() == before


def test_an_outage_refuses_no_delivery(proxy, inbox):
    inbox.copy({"line.csv": b"episode,outcome\nA-1,success"}, folders.OUTCOMES)
    proxy.once((403, "AccessDenied"), "GET", "line.csv")
    with pytest.raises(FlywheelError, match="refused the credentials"):
        inbox.read(folders.OUTCOMES)
    assert inbox.read(folders.OUTCOMES).refused == {}


@pytest.mark.slow
def test_advance_fails_clearly_in_an_outage_and_resumes(proxy, inbox, prefect_server):
    folder, cut = inbox.project.folder, []
    edit_settings(folder, collect={"min_episodes": 100})
    inbox.copy(inbox.recording(5))

    def from_the_first_object(method, path):
        if cut or (method == "PUT" and "/objects/" in path):
            cut.append(path)
        return "cut" if cut else None

    proxy.fault = from_the_first_object
    failed = flywheel("advance", cwd=folder, status=1)
    assert "does not answer" in failed.stderr
    proxy.mend()
    assert inbox.project.record().data.episodes == 0
    resumed = flywheel("advance", "--json", cwd=folder)
    found = [resumed.json[key] for key in ("episodes", "waiting_for", "refused", "unfinished")]
    assert found == [5, "recordings", [], []]
    assert resumed.json["deliver_to"] == inbox.project.store.locate(folders.RECORDINGS)

    store = inbox.project.store
    written = [store.get(entry.key) for entry in store.list()]
    written += [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    written += [(done.stdout + done.stderr).encode() for done in (failed, resumed)]
    assert not any(SECRET.encode() in data for data in written)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_ACCESS_KEY_ID", "stranger", "refused the credentials"),
        ("AWS_ENDPOINT_URL_S3", f"key:{SECRET}@127.0.0.1", "AWS_ENDPOINT_URL"),
    ],
)
def test_wrong_settings_are_named_and_not_quoted(inbox, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    done = flywheel("status", "--json", cwd=inbox.project.folder, status=1)
    assert cause in done.json["error"]
    assert SECRET not in done.stdout + done.stderr


def test_a_robot_loads_its_release_and_delivers(inbox, store_url):
    weights, lineage = b"made up", Lineage(cycle=1, parent=None, digests={})
    digest = digest_of(weights)
    manifest = Manifest(version="v1", digest=digest, job="a", channels=CHANNELS, lineage=lineage)
    current = Current(production="v1", digests={"v1": digest}).model_dump_json().encode()
    for key, data in (Release(manifest, weights).files() | {CURRENT: current}).items():
        inbox.project.store.put(key, data)
    robot = Robot(store_url, "bench")
    (assigned,) = robot.assign(1)
    assert assigned.release == Release(manifest, weights)
    for _ in range(2):
        robot.deliver([episode(0), episode(1)], manifest)
    inbox.read()
    assert list(inbox.catalogue.table.index) == [episode(0).id, episode(1).id]
