import json
import subprocess
import sys

import numpy as np
import pytest

from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.client import Robot
from robot_flywheel.store import folders
from robot_flywheel.store.current import CURRENT, read_current
from tests.robot.manual import snippet_with


@pytest.fixture
def project(demo_at):
    return demo_at("nothing").project


def sensed(project, value=0.01):
    channels = project.settings.channels.observations
    return {key: np.full(len(channel.names), value) for key, channel in channels.items()}


def delivered(project):
    (root,) = find_recordings(project.store.list(f"{folders.RECORDINGS}/bench"))
    return list(read_recording(project.store, root).episodes())


def test_an_episode_with_a_takeover_reaches_the_inbox(project):
    with Robot(project.folder, "bench") as robot, robot.episode(scene="s1", operator="op") as live:
        action, confidence = live.act(sensed(project))
        by_hand, _ = live.act(sensed(project, 0.02), takeover=[1, 2, 3, 4, 5, 6])
        live.success = True
    (episode,) = delivered(project)
    assert np.array_equal(episode.action, [action, [1, 2, 3, 4, 5, 6]])
    assert by_hand.tolist() == [1, 2, 3, 4, 5, 6]
    assert episode.takeover.tolist() == [False, True]
    assert 0 < episode.confidence[0] == confidence <= 1
    assert episode.reported_success is True
    origin = episode.origin
    assert (origin.robot, origin.release, origin.purpose) == ("bench", "v2", "production")
    assert (origin.scene, origin.operator) == ("s1", "op")


def test_an_episode_that_ends_in_an_exception_is_recorded_as_a_failure(project):
    with (
        pytest.raises(InputError, match=r"observation\.state is missing"),
        Robot(project.folder, "bench") as robot,
        robot.episode() as live,
    ):
        live.act(sensed(project))
        live.act({})
    assert [episode.reported_success for episode in delivered(project)] == [False]


def test_the_canary_gets_its_share_of_production_only(project):
    current, tag = read_current(project.store)
    digests = {entry.version: entry.digest for entry in project.record().releases}
    shared = current.but(canary="v1", share=0.2, digests=digests)
    project.store.swap(CURRENT, shared.model_dump_json().encode(), tag)
    robot = Robot(project.store, "bench", seed=0)
    versions = [one.release.manifest.version for one in robot.assign(5000)]
    assert versions.count("v1") / 5000 == pytest.approx(0.2, abs=0.02)
    with robot:
        for _ in range(20):
            with robot.episode(purpose="correction") as live:
                assert (live.origin.release, live.origin.canary) == ("v2", False)


def test_changed_weights_are_refused(project):
    releases = project.folder / "releases"
    (releases / "v2/policy.onnx").write_bytes((releases / "v1/policy.onnx").read_bytes())
    with pytest.raises(FlywheelError, match="digest differs"):
        Robot(project.folder, "bench").assign(1)


def test_a_store_with_no_release_says_so(tmp_path):
    with pytest.raises(InputError, match="names no production release"):
        Robot(tmp_path, "bench").assign(1)


def test_a_robot_needs_no_prefect_mlflow_torch_or_mujoco(project):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["prefect", "mlflow", "torch", "mujoco"]))
from robot_flywheel.robot.client import Robot
with Robot({str(project.folder)!r}, "bench") as robot, robot.episode() as live:
    live.act({ {key: values.tolist() for key, values in sensed(project).items()} })
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(delivered(project)) == 1


def test_onnxruntime_is_told_not_to_report_before_it_is_imported():
    program = """
import os, sys

class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            sys.exit(print(os.environ.get("ORT_DISABLE_TELEMETRY")))

sys.meta_path.insert(0, Watch())
import robot_flywheel.robot.runtime
"""
    assert subprocess.check_output([sys.executable, "-c", program], env={}, text=True) == "1\n"


def test_the_documented_snippet_gives_the_same_actions_with_numpy_and_onnxruntime_alone(project):
    snippet = snippet_with("def run")
    rng = np.random.default_rng(100)
    steps = [
        {key: rng.normal(0, 0.1, len(zero)).tolist() for key, zero in sensed(project).items()}
        for _ in range(5)
    ]
    program = f"""
import sys

class Bare:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {{*sys.stdlib_module_names, "numpy", "onnxruntime"}}:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Bare())
{snippet}
assert "robot_flywheel" not in sys.modules
print(json.dumps([[one.tolist() for one in run("releases/v2", {steps})] for _ in range(2)]))
"""
    bare = subprocess.check_output([sys.executable, "-c", program], cwd=project.folder)
    ours = []
    with Robot(project.folder, "bench") as robot:
        for _ in range(2):
            with robot.episode() as live:
                ours.append([live.act(step)[0].tolist() for step in steps])
    assert json.loads(bare) == ours
    assert ours[0] == ours[1] and ours[0][0] != ours[0][1]
