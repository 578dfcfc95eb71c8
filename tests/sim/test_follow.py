"""Following what people showed through new scenes."""

from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.operations.create import create_with_cell
from robot_flywheel.services.checking import check_alone
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.follow import DemonstrationFollower
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sources import cut, phases_of
from robot_flywheel.training_set.demonstrations import as_sources, corrections_as_sources
from tests.sim.unscripted import Unscripted, as_in_the_docs, part_of, teleoperated

CELL = Unscripted()
SCENES = CELL.draw(Scenes.numbered(30, 100))


@pytest.fixture(scope="module")
def shown():
    return teleoperated(4)


def run(sources, wander=1.0, cell=CELL, scenes=SCENES):
    return Run(cell, intervener=DemonstrationFollower(cell, sources, wander)).shard(scenes)


def share(attempts):
    return np.mean([one.success for one in attempts])


def test_one_demonstration_does_the_job_anywhere_and_with_any_weight(shown):
    ran = run(as_sources(CELL, shown[:1], {}))
    assert share(ran) > 0.85
    force = [one.episode.action[:, 5].mean() for one in ran]
    assert np.corrcoef(force, SCENES["mass_kg"])[0, 1] > 0.99


def test_noise_is_executed_and_not_recorded(shown):
    calm, shaken = (run(as_sources(CELL, shown, {}), wander)[0].episode for wander in (0, 1))
    assert np.array_equal(calm.action[0], shaken.action[0])
    assert not np.array_equal(calm.action[5], shaken.action[5])


def test_a_scene_runs_alike_whatever_is_beside_it(shown):
    sources = as_sources(CELL, shown, {})
    few, fewer = (run(sources, scenes=SCENES.take(rows)) for rows in (slice(6), slice(4, 6)))
    assert [one.episode.id for one in few[4:]] == [one.episode.id for one in fewer]


def test_a_coach_waits_for_a_policy_that_stalls(shown):
    class Frozen:
        def reset(self, mask): ...

        def act(self, seen):
            count = len(seen["observation.state"])
            action = np.zeros((count, 6))
            action[:, 4] = seen["observation.state"][:, 4]
            action[:, 5] = 15 * seen["observation.infeed"][:, 3]
            return Decision(action, np.ones(count))

    class Patient(Unscripted):
        episode_length_s = 20

    coach = DemonstrationFollower(CELL, as_sources(CELL, shown, {})).as_coach()
    ran = Run(Patient(), Frozen, coach).shard(SCENES.take(slice(12)))
    assert share(ran) > 0.5
    assert np.median([len(one.episode) for one in ran]) > 1.5 * max(map(len, shown))


@pytest.mark.parametrize("lag", [-3, 4])
def test_annotators_marks_come_first_and_may_be_off(shown, lag):
    labels = {
        one.id: Consensus(
            "success",
            None,
            None,
            False,
            [(track, name, a and a + lag, b + lag) for track, name, a, b in CELL.segments(one)],
        )
        for one in shown
    }
    marked, own = as_sources(CELL, shown, labels), as_sources(CELL, shown, {})
    assert marked[0].pieces[2].start == own[0].pieces[2].start + lag
    assert share(run(marked)) > 0.85


def test_gaps_and_flickers_join_the_phase_before(shown):
    episode = part_of(shown[0], 0, 30)
    marks = [("reach", 2, 10), ("carry", 10, 11), ("reach", 11, 14), ("carry", 17, 28)]
    pieces = cut(episode, [("event", "grasp", 0, 9), *(("phase", *one) for one in marks)], 20)
    assert [one[1:] for one in pieces] == [("reach", 0, 17), ("carry", 17, 30)]
    scant = phases_of(CELL, episode, [("phase", "grasp", 5, 12)])
    assert scant == phases_of(CELL, episode)


@pytest.mark.parametrize(("start", "stop"), [(4, 14), (24, 34), (30, 99)])
def test_a_correction_that_is_part_of_an_episode_is_let_into_a_demonstration(shown, start, stop):
    whole, frames = shown[3], np.arange(len(shown[3]))
    supervised = replace(whole, takeover=(start <= frames) & (frames < stop))
    hosts = as_sources(CELL, shown[:1], {})
    sources = corrections_as_sources(CELL, [supervised, part_of(whole, start, stop)], {}, hosts)
    own = [piece for piece in sources[0].pieces if piece.episode is supervised]
    assert (own[0].start, own[-1].stop) == (start, min(stop, len(whole)))
    assert len(sources) == 2
    assert share(run(sources)) > 0.8


def test_a_correction_that_only_suits_the_site_fails_in_simulation(shown):
    hard = replace(shown[3], action=shown[3].action * [1, 1, 1, 1, 1, 3])
    hosts = as_sources(CELL, shown[:1], {})
    assert share(run(corrections_as_sources(CELL, [part_of(hard, 15, 40)], {}, hosts))) == 0


@pytest.fixture
def example(tmp_path):
    return create_with_cell(tmp_path / "line", "cell.py")[1][0]


def test_a_position_commanded_robot_follows(example):
    class Servoed(type(load_cell(str(example)))):
        channels = Channels(
            fps=20,
            observations={key: Channel.of(x="m", y="m") for key in ("at", "observation.mark")},
            action=Channel.of(x="m", y="m"),
        )
        pose_tolerance = (0.003, 0.003)

        def observe(self, world):
            mark = super().observe(world)["observation.mark"]
            return {"at": world.physics.qpos.copy(), "observation.mark": mark}

        def actuate(self, world, action):
            force = 120 * (action - world.physics.qpos) - 12 * world.physics.qvel
            super().actuate(world, force)

        def expert(self, world):
            return world.physics.qpos + np.clip(
                world.memory["mark"] - world.physics.qpos, -0.02, 0.02
            )

        def pose(self, observations, phase):
            return -observations["observation.mark"]

        def follow(self, observations, phase, error, shown):
            lead = shown.action - shown.observations["at"]
            return observations["at"] + lead + error - shown.motion

    cell = Servoed()
    (one,) = Run(cell, intervener=Expert()).shard(cell.draw(Scenes.numbered(1, 101)))
    scenes = cell.draw(Scenes.numbered(30, 100))
    assert share(run(as_sources(cell, [one.episode], {}), 0.5, cell, scenes)) > 0.8


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("def follow", "def fllow", "takes both"),
        ("pose_tolerance = (0.003, 0.003)", "", "Give pose_tolerance"),
        ("(0.003, 0.003)", "(0.003,)", "Make it (13, 1)"),
        ("120 * error", "0 * error", "ignores its error"),
        ("return -observations", "return observations", "wrong sign"),
    ],
)
def test_check_names_a_mistake_in_following(example, old, new, advice):
    as_in_the_docs(example)
    assert old in example.read_text()
    example.write_text(example.read_text().replace(old, new))
    first = next(one for one in check_alone(str(example)) if one.status == "failed")
    assert (first.check, advice in first.message) == ("following", True)
