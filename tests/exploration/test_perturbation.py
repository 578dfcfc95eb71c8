"""The offset: its size, how it is added, and how it reaches the catalogue."""

from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.exploration.deviation import deviation_of
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.operations.create import create_project
from robot_flywheel.outcomes.line_results import LineResult
from robot_flywheel.outcomes.matching import join_results
from robot_flywheel.robot.limiter import Limiter
from robot_flywheel.robot.perturbation import PerturbedPolicy, draw_offsets, with_offsets
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.store.project_file import Bounds
from tests.envs.support import opened
from tests.robot.bench import CHANNELS, STATE


class Still:
    def __init__(self, width=1):
        self.width = width

    def reset(self, mask):
        self.rows = len(mask)

    def act(self, observations):
        return Decision(np.zeros((self.rows, self.width), np.float32), np.ones(self.rows))


def episode(state, action, **origin):
    state, action = (np.array(one, np.float32).reshape(len(one), -1) for one in (state, action))
    times = np.arange(len(state), dtype=np.float32) / 10
    by_hand = np.zeros(len(state), bool)
    return Episode(0, times, {STATE: state}, action, by_hand, origin=Origin(**origin))


def test_offsets_are_gaussian_and_cut_off():
    offsets = draw_offsets([2, 0], 20_000, np.random.default_rng(0))
    assert offsets.std(axis=0) == pytest.approx([1.98, 0], abs=0.03)
    assert abs(offsets).max() == 5


def test_an_offset_ramps_in_and_stays_within_the_limits():
    limiter = Limiter(["dx"], {"dx": Bounds(low=-0.5, step=0.3)})
    policy = PerturbedPolicy(Still(), np.array([[1], [-1], [0.1]]), 40, limiter)
    policy.reset(np.ones(3, bool))
    up, down, small = np.hstack([policy.act({}).action for _ in range(6)])
    assert small == pytest.approx([0.015625, 0.05, 0.084375, 0.1, 0.1, 0.1])
    assert up == pytest.approx([0.15625, 0.45625, 0.75625, 1, 1, 1])
    assert down[2:] == pytest.approx([-0.5] * 4)


def test_each_scene_gets_its_own_offset_though_rows_are_reused():
    simulator, offsets = opened(), draw_offsets([0.3, 0.3], 100, np.random.default_rng(0))
    rollout = simulator.rollout(with_offsets(lambda: Still(2), offsets, 10))
    attempts = rollout(simulator.draw(Scenes.numbered(100)))
    assert len({len(one.episode) for one in attempts}) > 1
    for one, offset in zip(attempts, offsets, strict=True):
        assert (one.episode.action == offset).all()


def test_the_deviation_follows_each_elements_own_motion():
    rng, joint = np.random.default_rng(0), np.linspace(0, 50, 400)
    channels = Channels(
        fps=10,
        observations={STATE: Channel.of(elbow="rad")},
        action=Channel.of(dx="m", elbow="rad", grip="1", idle="1"),
    )
    episodes = []
    for _ in range(10):
        dx, lead, blur = rng.normal(0, [[2], [0.1], [0.03]], (3, 400))
        action = np.c_[dx, joint + lead, (joint > 30) + blur, 0 * joint]
        episodes.append(episode(joint, action))
    full = deviation_of(episodes, channels, 0.5, 0.5)
    assert full == pytest.approx([1, 0.05, 0, 0], rel=0.05)
    assert 0 < deviation_of(episodes, channels, 0.5, 0.02)[0] < full[0]
    by_hand = [replace(one, takeover=~one.takeover) for one in episodes]
    assert not deviation_of(by_hand, channels, 0.5, 0.5).any()


def test_a_speed_that_is_mostly_at_its_limit_or_zero_is_no_switch():
    channels = Channels(fps=10, observations={STATE: Channel.of(x="m")}, action=Channel.of(dx="1"))
    speed = np.r_[[1] * 6, 0.5 ** np.arange(1, 25)]
    assert deviation_of([episode(speed.cumsum(), speed[:, None])], channels, 0.2, 0.5) > 0


def test_the_catalogue_keeps_the_offset_and_the_line_judges_the_episode(tmp_path):
    project = create_project(tmp_path / "project", job="Add.", channels=CHANNELS)
    origins = [
        {"purpose": "exploration", "perturbation": [0.1]},
        {"perturbation": [-0.25]},
        {"purpose": "production", "perturbation": [0.5]},
        {"purpose": "production"},
        {"purpose": "exploration", "perturbation": [1, 2]},
        {"purpose": "exploration"},
    ]
    made = [episode([n, n + 1], [n, 0], **origin) for n, origin in enumerate(origins)]
    write_lerobot(project.store, "inbox/recordings/line", CHANNELS, made, "Add.")
    catalogue = ProjectData(project, ingest_recordings(project, project.record()).record).catalogue
    kept = [one.origin for one in catalogue.episodes(catalogue.table.index)]
    assert [(one.purpose, one.perturbation) for one in kept] == [
        ("exploration", (0.1,)),
        ("exploration", (-0.25,)),
        ("exploration", (0.5,)),
        ("production", ()),
    ]
    assert catalogue.table["split"].notna().all()
    results = [LineResult(episode="1", robot=None, recording=None, success=False)]
    assert join_results(results, catalogue.table).success == {made[1].id: False}
