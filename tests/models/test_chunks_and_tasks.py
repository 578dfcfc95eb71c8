"""The built-in policy's second of actions, and the task that it is told."""

import io

import numpy as np
import onnxruntime
import pytest

from robot_flywheel.config.training import Training
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.evaluation.chunks import chunk_error, chunk_errors
from robot_flywheel.evaluation.holdout import Holdout, replay
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.dataset import chunk_steps, dataset_of
from robot_flywheel.models.policy.export import from_checkpoint, to_checkpoint, to_onnx
from robot_flywheel.models.policy.train import train, untrained
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.project_file import ProjectFile
from robot_flywheel.tracking.pyfunc import ReleaseModel
from robot_flywheel.training_set.samples import Sample
from tests.models.torch_policy import dataset, first_actions, shown
from tests.robot.bench import deploy, release

LINE = Channels(fps=10, observations={"x": Channel.of(x="m")}, action=Channel.of(y="m"))
SIGNS = {"Push left": -1, "push right": 1}
COUNTING = np.arange(30)[:, None]


def wave(phase, task):
    x = np.sin(phase + COUNTING / 5)
    return shown(x, SIGNS[task] * x, task)


def trained_on(frames, steps, start=None):
    start = start or untrained(LINE, frames, 0)
    return train(start, BatchMix(None, frames), Training(steps=steps, batch_size=32), 0).network


@pytest.fixture(scope="module")
def network():
    return trained_on(dataset(LINE, *(wave(n, task) for n in range(6) for task in SIGNS)), 400)


def test_each_task_gets_its_own_answer_to_the_same_readings(network):
    episodes = [wave(0.5, task) for task in SIGNS]
    graph = to_onnx(from_checkpoint(to_checkpoint(network), LINE))
    for episode, decision in zip(episodes, replay(OnnxPolicy(graph), episodes), strict=True):
        assert np.abs(decision.action - episode.action).mean() < 0.15


def test_a_robot_is_warned_of_a_task_that_the_policy_does_not_know(network, tmp_path, caplog):
    deploy(LocalStore(tmp_path), release(1, to_onnx(network), LINE))
    with Robot(tmp_path, "arm", folder=tmp_path / "disk") as robot:
        for task, warned in (("PUSH left", False), ("push lft", True)):
            with robot.episode(task=task) as live:
                live.act({"x": [1]})
            assert ("does not know the task" in caplog.text) == warned


def test_the_mlflow_model_takes_a_task_column(network):
    model = ReleaseModel(release(1, to_onnx(network), LINE), ProjectFile())
    for task, sign in SIGNS.items():
        assert sign * model.predict({"x": [[0.9]] * 2, "task": [task] * 2})["action"][0, 0] > 0.5


def test_a_program_that_knows_of_no_task_can_still_run_the_graph(network):
    session = onnxruntime.InferenceSession(to_onnx(network))
    memory = np.zeros((3, *session.get_inputs()[0].shape[1:]), np.float32)
    state = {"memory": memory, "fresh": np.ones(3, bool), "real": np.ones(3, np.float32)}
    action, _, _ = session.run(None, state | {"x": np.ones((3, 1), np.float32)})
    untold = first_actions(network, dataset(LINE, shown([[1]], [[0]])), real=True)
    np.testing.assert_allclose(action, np.repeat(untold, 3, axis=0), atol=1e-5)


def test_it_predicts_a_second_far_better_than_holding_the_last_action(network):
    episodes = [wave(0.5, task) for task in SIGNS]
    errors = chunk_errors(to_onnx(network), Holdout(episodes, [np.ones(30, bool)] * 2, np.ones(1)))
    assert errors["candidate"] < 0.5 * errors["repeat_last_action"]


def test_a_chunk_is_scored_only_on_frames_that_a_person_drove():
    actions, scored = np.array([[1.0], [2], [50], [4]]), np.array([True, True, False, True])
    squares = [1, 4, 4, 16]
    assert chunk_error(np.zeros((4, 2, 1)), actions, scored) == np.sqrt(np.mean(squares))


def test_a_new_task_is_added_and_the_old_ones_keep_their_places(network):
    new = [shown(COUNTING, COUNTING, task) for task in ("wait", "WAIT ", "push right") * 2]
    assert trained_on(dataset(LINE, *new), 1, network).tasks == ("push left", "push right", "wait")


@pytest.mark.parametrize("tasks", [["a", "a", None, None], ["a", "b", "c"]])
def test_one_task_or_a_new_sentence_each_time_is_nothing_to_tell_apart(tasks):
    frames = dataset(LINE, *(shown(COUNTING, COUNTING, task) for task in tasks))
    assert BatchMix(None, frames).tasks(8) == []


def test_a_chunk_stops_at_an_unwanted_frame_another_task_and_the_end():
    episode = shown(COUNTING, COUNTING).with_tasks({0: "a", 20: "b"})
    weights = np.where(np.arange(30) == 12, 0.0, 1)
    chunks = dataset_of([Sample(episode, weights, "correction")] * 2, LINE)[:29].chunks[:, :, 0]
    for chunk in chunks:
        ahead, stop = chunk[0] + chunk_steps(10), min(n for n in (12, 20, 30) if n > chunk[0])
        np.testing.assert_array_equal(chunk, np.where(ahead < stop, ahead, np.nan))


def test_a_coachs_answers_are_no_path():
    chunks = dataset_of([Sample.whole(shown(COUNTING, COUNTING), "coached")], LINE)[:].chunks
    assert np.isnan(chunks[:, 1:]).all() and np.isfinite(chunks[:, 0]).all()


@pytest.mark.parametrize(("fps", "last"), [(0.5, 1), (10, 9), (29.97, 29), (500, 499)])
def test_a_chunk_spans_one_second_at_any_rate(fps, last):
    steps = chunk_steps(fps)
    assert (steps[0], steps[-1]) == (0, last) and len(steps) <= 5


def test_a_checkpoint_of_version_1_acts_as_before_and_learns_chunks_and_tasks():
    frames = dataset(LINE, *(wave(n, "push right") for n in range(4)))
    network = trained_on(frames, 20)
    arrays = dict(np.load(io.BytesIO(to_checkpoint(network))))
    old = {k: v for k, v in arrays.items() if not k.startswith(("later", "task", "context"))}
    np.savez(sink := io.BytesIO(), **old | {"format_version": 1})
    loaded = from_checkpoint(sink.getvalue(), LINE)
    assert np.array_equal(*(first_actions(one, frames, real=True) for one in (loaded, network)))
    both = dataset(LINE, *(wave(n, task) for n in range(2) for task in SIGNS))
    tuned = trained_on(both, 5, loaded)
    assert len(tuned.tasks) == 2 and tuned.later_scale.all() and tuned.later_weights.any()
