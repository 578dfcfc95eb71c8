import sys
from unittest.mock import patch

import numpy as np
import pytest

from robot_flywheel.config.external import ExternalSettings, filled
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.adapter import Adapter, AdapterError, AdapterPolicy, CannotRun
from robot_flywheel.robot.adapter_pool import reusing_adapters
from robot_flywheel.robot.release import load_release
from robot_flywheel.schema import validate
from robot_flywheel.store.local import LocalStore
from tests.external.linear import save
from tests.external.made_up import ADAPTER, CHANNELS, STATE, TRUE, ended, python
from tests.support import until

ANSWERS = """
import json, os, sys, time
def answer(**header):
    asked = json.loads(sys.stdin.buffer.readline())
    sys.stdin.buffer.read(sum(one["shape"][0] for one in asked["arrays"] if one["name"] == "mask"))
    print(json.dumps(header))
"""
LOADED = ANSWERS + f"answer(protocol=1, inputs=['{STATE}'], cameras=[]); answer()\n"


def test_a_published_release_runs_through_an_adapter_and_ends_it(folder, tmp_path):
    release = load_release(LocalStore(folder), "v1")
    with pytest.raises(CannotRun, match="no adapter"):
        release.policy()
    policy = release.through(Adapter(filled(ADAPTER), tmp_path)).policy()
    state = np.random.default_rng(100).random((40_000, 2))  # more than a pipe holds
    policy.reset(np.ones(len(state), bool))
    policy.act({STATE: state})
    policy.reset(np.arange(len(state)) == 1)
    action, confidence, _ = policy.act({STATE: state})
    np.testing.assert_allclose(action, state @ TRUE / 2, atol=1e-6)
    assert confidence[:3].tolist() == [0.5, 1, 0.5]
    with pytest.raises(CannotRun, match=f"needs {STATE}"):
        policy.act({})
    pid = policy._pipe.pid
    del policy
    until(lambda: ended(pid), 20)


def test_an_idle_adapter_is_used_again_only_as_it_was_loaded_and_while_it_is_sound(tmp_path):
    adapter, checkpoint = Adapter(filled(ADAPTER), tmp_path), save(tmp_path / "linear", TRUE)

    def started(real=True):
        return AdapterPolicy(adapter, checkpoint, CHANNELS, "Job", real)

    with reusing_adapters():
        with started() as first:
            pid = first._pipe.pid
        with started(real=False) as other, started() as second:
            assert second._pipe.pid == pid != other._pipe.pid
            with pytest.raises(AdapterError, match="has ended"):
                first.reset(np.ones(1, bool))
            cut = patch.object(second._pipe, "_header", side_effect=KeyboardInterrupt)
            with cut, pytest.raises(KeyboardInterrupt):
                second.reset(np.ones(1, bool))
        assert ended(pid) and not ended(other._pipe.pid)
    assert ended(other._pipe.pid)


ECHO = """
class load:
    inputs, cameras, takes_task = [], [], {}
    def __init__(self, request): ...
    def reset(self, mask): ...
    def act(self, seen):
        return [[len(seen), len(task)] for task in seen.get("task", ["", ""])], [1, 1]
"""


def test_only_an_adapter_that_asks_is_told_the_task(tmp_path):
    def actions(asks, *observations):
        (file := tmp_path / "echo.py").write_text(ECHO.format(asks))
        adapter = Adapter(filled([*ADAPTER[:2], str(file)]), tmp_path)
        with AdapterPolicy(adapter, tmp_path, CHANNELS, "Job") as policy:
            policy.reset(np.ones(2, bool))
            return [policy.act(one).action.tolist() for one in observations]

    told = {"task": np.array(["Öffne\nsie", ""])}
    assert actions(True, told, {}) == [[[1, 9], [1, 3]], [[1, 3], [1, 3]]]
    assert actions(False, told) == [[[0, 0], [0, 0]]]


def test_a_checkpoint_is_verified_wherever_it_lies(folder, tmp_path):
    release = load_release(LocalStore(folder), "v1")
    release.copy_to(copy := LocalStore(tmp_path / "copy"))
    assert {entry.key: copy.get(entry.key) for entry in copy.list()} == release.files()
    (release.unpack(tmp_path) / "README").write_text("spoilt")
    assert (release.unpack(tmp_path) / "README").read_text() == "A made-up policy."

    (folder / "releases/v1/checkpoint/README").write_text("spoilt")
    with pytest.raises(FlywheelError, match=r"README of .* its digest differs"):
        load_release(LocalStore(folder), "v1")
    with pytest.raises(FlywheelError, match="its digest differs"):
        release.unpack(tmp_path / "again")
    assert not (tmp_path / "again" / release.manifest.digest[:16] / "README").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["./absent"], "could not start: No such file"),
        (python("raise SystemExit('no torch')"), "status 1. It last printed: no torch"),
        (python("print('Loading'); input()"), "printed 'Loading' in place of an answer"),
        (python(ANSWERS + "answer(protocol=2)"), "speaks protocol 2"),
        (python(ANSWERS + "answer(protocol=1)"), "gave None as its inputs"),
        (python(LOADED + "os.kill(os.getpid(), 9)"), "killed by signal 9"),
        (python(LOADED + "answer(); time.sleep(60)"), "gave the arrays"),
        (filled(ADAPTER), "failed at `load`: FileNotFoundError"),
    ],
)
def test_an_adapter_that_goes_wrong_is_named_with_the_cause(command, message, tmp_path):
    with pytest.raises(AdapterError, match=message):
        policy = AdapterPolicy(Adapter(command, tmp_path), tmp_path, CHANNELS, "Job")
        policy.reset(np.ones(2, bool))
        policy.act({STATE: np.zeros((2, 2))})


@pytest.mark.parametrize("rows", [2, 100_000], ids=["unanswered", "unread"])
def test_an_adapter_that_hangs_is_killed(rows, tmp_path):
    command = python(LOADED + "print('thinking', file=sys.stderr); time.sleep(600)")
    policy = AdapterPolicy(adapter := Adapter(command, tmp_path), tmp_path, CHANNELS, "Job")
    policy.reset(np.ones(2, bool))
    until(policy._pipe._child.log)
    policy._pipe.timeout_s = 0.1
    with pytest.raises(AdapterError, match=r"no answer within 0\.1 s"):
        policy.act({STATE: np.zeros((rows, 2))})
    assert ended(policy._pipe.pid)
    assert "thinking" in adapter.log.read_text()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"trainer": "train.sh {dataset} {output}"}, "No shell runs it"),
        ({"trainer": ["train", {"dataset": None}]}, "Quote it"),
        ({"trainer": ["train", "{dataset}"]}, "needs {dataset} and {output}"),
        ({"trainer": ["train", "{dataset}", "{outptu}"]}, "Did you mean 'output'"),
        ({"adapter": ["serve", "{output}"]}, "adapter has {output}, which is unknown"),
    ],
)
def test_a_bad_command_is_refused_with_its_mend(given, message):
    with pytest.raises(InputError, match=message):
        validate(ExternalSettings, given, "flywheel.yaml")


def test_placeholders_are_filled_once_and_other_braces_are_left():
    command = [sys.executable, "--out={output}", '{"a": 1}', "{dataset}", 5]
    trainer = ExternalSettings(trainer=command).trainer
    found = filled(trainer, dataset="a b/{output}", output="$HOME")
    assert found[1:] == ("--out=$HOME", '{"a": 1}', "a b/{output}", "5")
