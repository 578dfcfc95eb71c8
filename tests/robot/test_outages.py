"""Crashes, stores that are away or hang, full disks and bad releases."""

import io
import signal
import subprocess
import sys
import threading

import numpy as np
import onnxruntime
import pytest

from robot_flywheel.episodes.channels import Channel
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.checkpoint import File, Listing
from robot_flywheel.robot.client import Robot
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.objects import digest_of
from tests.robot.bench import CHANNELS, STATE, delivered, deploy, ran, release, states
from tests.support import contents, until


@pytest.fixture
def store(tmp_path):
    made = LocalStore(tmp_path / "store")
    deploy(made, release(1))
    return made


def unmount(store):
    """As a share that has dropped: its mount point is an empty folder."""
    away = store.root.rename(store.root.with_name("away"))
    store.root.mkdir()

    def mount():
        store.root.rmdir()  # fails if anything was written to the mount point
        away.rename(store.root)

    return mount


class Hanging(LocalStore):
    def __init__(self, root):
        super().__init__(root)
        self.answers = threading.Event()
        self.answers.set()

    def _path(self, key):
        if key:
            assert threading.current_thread() is not threading.main_thread(), "the robot waited"
            self.answers.wait()
        return super()._path(key)


def test_a_release_changes_between_episodes_and_is_loaded_once(store, monkeypatch):
    built, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *a: built.append(1) or session(*a))
    with Robot(store, "arm") as robot:
        with robot.episode() as live:
            deploy(store, release(2), level="autonomous")
            assert robot.refresh()
            assert (live.act({STATE: [0]})[0], live.level) == (1, "supervised")
        with robot.episode() as live:
            assert (live.act({STATE: [0]})[0], live.level) == (2, "autonomous")
        assert [ran(robot, x) for x in (1, 2)] == [2, 2]
        with pytest.raises(InputError, match="has ended"):
            live.act({STATE: [0]})
    assert len(built) == 2
    assert [one.origin.release for one in delivered(store)] == ["v1", "v2", "v2", "v2"]


def test_it_follows_the_store_and_delivers_without_being_asked(store, monkeypatch):
    monkeypatch.setattr("robot_flywheel.robot.session.POLL_S", 0.02)
    with Robot(store, "arm") as robot:
        for x in range(53):
            ran(robot, x)
        assert until(lambda: robot.undelivered == 3, 30)
        assert states(store) == list(range(50))
        monkeypatch.setattr("robot_flywheel.robot.spool.LONGEST_WAIT_S", 0)
        assert until(lambda: robot.undelivered == 0, 30)
        deploy(store, release(2))
        assert until(lambda: ran(robot) == 2, 30)


def test_it_runs_on_and_restarts_while_the_store_is_away(store, caplog):
    with Robot(store, "arm") as robot:
        ran(robot, 1)
        mount = unmount(store)
        assert not robot.refresh() and not robot.flush()
        assert ran(robot, 2) == 1
    assert "2 episodes stay in" in caplog.text
    with Robot(store, "arm") as robot:
        assert ran(robot, 3) == ran(robot, 4, release="v1") == 1
        assert robot.undelivered == 4
        mount()
    assert states(store) == [1, 2, 3, 4]


def test_a_store_that_hangs_holds_up_no_episode_and_hides_no_exception(store, monkeypatch):
    monkeypatch.setattr("robot_flywheel.robot.session.PATIENCE_S", 0.05)
    monkeypatch.setattr(Robot.close, "__defaults__", (0.05,))
    hanging = Hanging(store.root)
    with pytest.raises(ZeroDivisionError), Robot(hanging, "arm") as robot:
        ran(robot, 1)
        hanging.answers.clear()
        assert not robot.refresh(0.05) and not robot.flush(0.05)
        assert ran(robot, 2) == 1
        raise ZeroDivisionError
    with Robot(hanging, "arm") as robot:
        assert ran(robot, 3) == 1
        hanging.answers.set()
        assert robot.flush(60)
    assert states(store) == [1, 2, 3]


PROGRAM = """
import os, shutil, sys
from robot_flywheel.robot.client import Robot
from robot_flywheel.store.local import LocalStore

root, first, point = sys.argv[1:]

def dying(owner, name, when):
    real = getattr(owner, name)
    def call(*given, **named):
        result = real(*given, **named)
        if when(*map(str, given)):
            os.kill(os.getpid(), 9)
        return result
    setattr(owner, name, call)

with Robot(root, "arm") as robot:
    robot.flush(60)
    for x in range(int(first), int(first) + 3):
        with robot.episode() as live:
            live.act({"observation.state": [x]})
    if point == "in an episode":
        with robot.episode() as live:
            live.act({"observation.state": [-1]})
            os.kill(os.getpid(), 9)
    dying(os, "rename", lambda _, to: f"/{point}" in to)
    dying(LocalStore, "put", lambda _, key, __: key.endswith(point))
    robot.flush(60)
"""


def test_kill_9_at_any_point_loses_only_the_episode_in_progress(store):
    points = ["in an episode", "packing", "tasks.parquet", "info.json", "sent"]
    for number, point in enumerate(points):
        command = [sys.executable, "-c", PROGRAM, store.root, str(3 * number), point]
        assert subprocess.run(command).returncode == -signal.SIGKILL, point
    with Robot(store, "arm") as robot:
        pass
    assert states(store) == list(range(3 * len(points)))
    recordings = list((store.root / "inbox/recordings/arm").iterdir())
    assert all((one / "meta/info.json").exists() for one in recordings)
    assert not list(robot.folder.rglob("*.npz"))


def test_a_damaged_spool_file_holds_up_no_other(store, caplog):
    with Robot(store, "arm") as robot:
        for x in range(3):
            ran(robot, x)
        min(robot.folder.rglob("*.npz")).write_bytes(b"PK torn")
    assert states(store) == [1, 2]
    assert "is not delivered" in caplog.text
    assert len(list(robot.folder.glob("spool/damaged/*"))) == 1


def test_a_full_spool_drops_new_episodes_until_there_is_room(store, caplog):
    with Robot(store, "arm", spool_mb=0.007) as robot:
        assert [ran(robot, x) for x in range(6)] == [1] * 6
        kept = robot.undelivered
        assert 0 < kept == 6 - robot.lost < 5
        assert caplog.text.count("are being lost") == 1
        assert robot.flush()
        ran(robot, 9)
    assert states(store) == [*range(kept), 9]


def test_a_full_disk_hides_no_exception_of_the_program(store, monkeypatch, caplog):
    monkeypatch.setattr("robot_flywheel.robot.spool.RESERVE_BYTES", float("inf"))
    with pytest.raises(KeyError), Robot(store, "arm") as robot, robot.episode() as live:
        live.act({STATE: [0]})
        raise KeyError
    assert robot.lost == 1 and "is full" in caplog.text


@pytest.mark.parametrize(
    ("new", "fault", "said"),
    [
        (release(2), "absent", "does not exist"),
        (release(2), "torn", "digest differs"),
        (release(2, b"no graph"), None, "INVALID_PROTOBUF"),
        (release(2, channels=CHANNELS.but(action=Channel.of(dx="mm"))), None, "is in [m]"),
        (release(2, channels=CHANNELS.but(fps=30)), None, "10 Hz"),
    ],
    ids=["half published", "corrupt", "not onnx", "other units", "other rate"],
)
def test_a_bad_release_leaves_the_old_one_running(store, caplog, new, fault, said):
    with Robot(store, "arm") as robot:
        deploy(store, new, copy=fault != "absent")
        if fault == "torn":
            (store.root / "releases/v2/policy.onnx").write_bytes(new.weights[:50])
        assert not robot.refresh() and not robot.refresh()
        assert ran(robot) == 1
        assert caplog.text.count("v2 is refused, and v1 keeps running") == 1
        assert said in caplog.text
    with Robot(store, "arm") as robot:
        assert ran(robot) == 1
        if fault:
            new.copy_to(store)
            (store.root / "releases/v2/policy.onnx").write_bytes(new.weights)
            assert until(robot.refresh, 30) and ran(robot) == 2


def test_a_program_that_offers_the_new_channels_gets_the_new_release(store):
    faster = CHANNELS.but(fps=30)
    with Robot(store, "arm") as robot:
        ran(robot, 1)
        mount = unmount(store)
    mount()
    deploy(store, release(2, channels=faster))
    with Robot(store, "arm", channels=faster) as robot:
        assert ran(robot, 2) == 2
    assert states(store) == [1, 2]


def test_a_damaged_copy_is_never_run(store):
    with Robot(store, "arm") as robot:
        (copy,) = robot.folder.rglob("policy.onnx")
    copy.write_bytes(release(7).weights)
    mount = unmount(store)
    with Robot(store, "arm") as robot:
        with pytest.raises(InputError, match="names no production release"):
            ran(robot)
        mount()
        assert ran(robot) == 1


def test_a_canary_stops_when_its_information_is_stale(store, monkeypatch):
    deploy(store, release(1), release(2))

    def seen(robot):
        return {ran(robot, x) for x in range(20)}

    with Robot(store, "arm", seed=100) as robot:
        assert robot.refresh()
        mount = unmount(store)
        assert seen(robot) == {1, 2}
        with monkeypatch.context() as later:
            later.setattr("robot_flywheel.robot.active_releases.CANARY_TRUST_S", 0)
            assert seen(robot) == {1}
    with Robot(store, "arm", seed=100) as robot:
        assert seen(robot) == {1}
        mount()
        assert robot.refresh() and seen(robot) == {1, 2}
    # An episode that chance had no say in must not be paired.
    assert [one.origin.canary for one in delivered(store)] == [
        *[True] * 20,
        *[False] * 40,
        *[True] * 20,
    ]


def test_a_first_start_with_nothing_to_run_says_why(store):
    (store.root / "releases/v1/policy.onnx").unlink()
    with Robot(store, "arm") as robot, pytest.raises(FlywheelError, match="onnx does not exist"):
        ran(robot)


def test_an_external_checkpoint_is_handed_over_and_recorded(store):
    listing = Listing(files=[File(path="a/model.bin", size=5, digest=digest_of(b"model"))])
    weights = listing.model_dump_json().encode()
    deploy(store, release(2, weights, kind="outside", source=lambda _: io.BytesIO(b"model")))
    with Robot(store, "arm") as robot:
        assert robot.refresh()
    mount = unmount(store)
    with Robot(store, "arm") as robot, robot.episode() as live:
        assert (live.checkpoint / "a/model.bin").read_bytes() == b"model"
        with pytest.raises(InputError, match=r"episode\.record"):
            live.act({STATE: [0]})
        with pytest.raises(InputError, match="from 0 to 1"):
            live.record({STATE: [0]}, [0], confidence=3)
        with pytest.raises(InputError, match="finite numbers"):
            live.record({STATE: [np.inf]}, [0])
        live.record({STATE: [1], "observation.images.top": None}, [4], confidence=0.75)
        live.record({STATE: [2]}, [5], takeover=True)
        live.record({STATE: [3]}, [6], confidence=0.25)
        mount()
    (episode,) = delivered(store)
    assert np.ravel(episode.action).tolist() == [4, 5, 6]
    assert episode.takeover.tolist() == [False, True, False]
    assert episode.confidence.tolist() == [0.75, 0.75, 0.25]
    assert episode.origin.release == "v2"


def test_no_thread_is_left_and_batches_leave_no_file(store, tmp_path):
    threads, files = set(threading.enumerate()), contents(tmp_path)
    Robot(store, "arm").assign(3)
    assert set(threading.enumerate()) <= threads and contents(tmp_path) == files
    assert not (tmp_path / "state").exists()
    with Robot(store, "arm") as robot:
        ran(robot)
    assert set(threading.enumerate()) <= threads
