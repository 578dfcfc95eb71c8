"""The instruction reaches the policy, on a robot and in replay."""

import numpy as np

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.policy import TASK, Decision
from robot_flywheel.evaluation.holdout import replay
from robot_flywheel.robot.cache import Ready
from robot_flywheel.robot.live import LiveEpisode
from robot_flywheel.robot.periodic import WarnOnce
from tests.robot.bench import STATE, release


class Listener:
    tasks = ()

    def __init__(self):
        self.heard = []

    def another(self):
        return self

    def reset(self, mask):
        pass

    def act(self, observations):
        assert observations[TASK].dtype.kind == "U"
        self.heard.append(observations[TASK].tolist())
        return Decision(observations[STATE], np.ones(len(observations[STATE])))


def test_a_robots_policy_is_told_the_task_and_the_episode_records_it():
    policy = Listener()
    for task in ("Öffne die Tür", None):
        ready = Ready(release(1).manifest, policy, None)
        live = LiveEpisode(ready, Origin(task=task), {}, WarnOnce())
        live.act({STATE: [0]})
        assert (live.task, live.end().origin.task) == (task or ready.manifest.job, task)
    assert policy.heard == [["Öffne die Tür"], [ready.manifest.job]]


def test_replay_gives_each_frame_its_own_task():
    def episode(frames, tasks):
        zeros = np.zeros((frames, 1), np.float32)
        made = Episode(0, np.arange(frames), {STATE: zeros}, zeros, np.zeros(frames, bool))
        return made.with_tasks(tasks)

    episodes = [episode(3, {0: "open", 2: "close"}), episode(1, {0: "wipe"}), episode(2, {})]
    replay(policy := Listener(), episodes)
    assert policy.heard == [["open", "wipe", ""], ["open", "wipe", ""], ["close", "wipe", ""]]
