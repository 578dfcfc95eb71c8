import copy

import mujoco
import numpy as np
import pytest

from robot_flywheel.cells.so101.arm import JOINTS, UNIT_RAD, ZERO_RAD, reach, read_state
from robot_flywheel.cells.so101.cell import So101
from robot_flywheel.cells.so101.expert import OPEN
from robot_flywheel.config.training import Training
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.export import from_checkpoint, to_checkpoint, to_onnx
from robot_flywheel.models.policy.network import Network
from robot_flywheel.models.policy.train import train, untrained
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.physics import Physics
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.sim_site.operators import Operators
from tests.models.torch_policy import dataset, first_actions, shown

CELL, SITE = So101(), site_for("so101")


def posed(model, angles):
    state = mujoco.MjData(model)
    state.qpos[: len(angles)] = angles
    mujoco.mj_forward(model, state)
    return state


def driven(script, cell=CELL):
    def intervener(cell, world, proposed):
        action = script(world, read_state(world))
        return Intervention(action, action, np.ones(len(world), bool))

    return Run(cell, intervener=intervener)(cell.draw(Scenes.numbered(8, "test")))


def towards(state, move, jaws):
    """A sixth of the way there, with enough to hold the arm up."""
    angles = reach(state.grasp + move / 6, state.cube_yaw) + np.array([0, -0.03, -0.03, 0, 0])
    return np.column_stack([angles, np.full(len(angles), jaws)])


def test_the_model_has_the_makers_kinematics_and_masses(data):
    ours, theirs = CELL.model, mujoco.MjModel.from_xml_path(str(data / "so101/so101.xml"))
    assert [theirs.joint(n).name for n in range(6)] == list(JOINTS)
    np.testing.assert_allclose(ours.jnt_range[:6], theirs.jnt_range, atol=1e-3)
    np.testing.assert_allclose(list(CELL.action_limits.values())[:5], ours.jnt_range[:5])
    np.testing.assert_allclose(ours.body_mass[:8], theirs.body_mass, atol=1e-5)
    for angles in np.random.default_rng(0).uniform(*theirs.jnt_range.T, (20, 6)):
        one, other = posed(ours, angles), posed(theirs, angles)
        np.testing.assert_allclose(one.site("tip").xpos, other.site("gripperframe").xpos, atol=5e-4)
        np.testing.assert_allclose(one.xipos[:8], other.xipos, atol=1e-3)
        np.testing.assert_allclose(one.xaxis[:6], other.xaxis, atol=1e-3)
        np.testing.assert_allclose(one.qfrc_bias[:6], other.qfrc_bias, atol=2e-3)


def test_inverse_kinematics_agrees_with_the_model():
    rng = np.random.default_rng(0)
    points = rng.uniform([0.17, -0.1, 0.01], [0.25, 0.1, 0.07], (20, 3))
    yaws = rng.uniform(-0.5, 0.5, 20)
    for point, yaw, angles in zip(points, yaws, reach(points, yaws), strict=True):
        grasp = posed(CELL.model, angles).site("grasp")
        along, _, opening = grasp.xmat.reshape(3, 3).T
        np.testing.assert_allclose(grasp.xpos, point, atol=1e-5)
        np.testing.assert_allclose(along, [0, 0, -1], atol=1e-5)
        np.testing.assert_allclose(opening, [np.cos(yaw), np.sin(yaw), 0], atol=1e-5)


@pytest.mark.parametrize("physics", [None, Physics(0.5), Physics(solver="cg")])
def test_the_expert_carries_the_cube_whichever_way_the_physics_is_computed(physics):
    scenes = CELL.draw(Scenes.numbered(20, "test").at_edges())
    attempts = Run(CELL, intervener=Expert(), physics=physics)(scenes)
    assert all(one.success and one.ending["lifted"] for one in attempts)


def test_pads_without_friction_carry_nothing():
    cell = So101({"pad_friction": (0.001, 0.001)})
    assert not any(one.success for one in driven(lambda world, _: cell.expert(world), cell))


def test_an_arm_that_stays_where_it_is_has_not_grasped():
    home = {}
    attempts = driven(lambda _, state: home.setdefault("joints", state.joints))
    assert {(CELL.failure_mode(one), CELL.onset(one)) for one in attempts} == {
        ("not_grasped", None)
    }


@pytest.mark.parametrize("aim", [(0, -0.04, -0.03), (0.022, 0, 0)], ids=["table", "cube's top"])
def test_a_finger_that_lands_on_something_collides(aim):
    def plunge(world, state):
        move = 4 * (state.cube + aim - state.grasp)
        move[:, 2] = 0.1 * (0.065 - state.grasp[:, 2]) if world.time_s < 1.5 else -0.12
        return towards(state, move, OPEN)

    for attempt in driven(plunge):
        assert CELL.failure_mode(attempt) == "collided"
        assert CELL.onset(attempt) == len(attempt.episode) - 1 > 22


@pytest.mark.parametrize(
    ("height", "collision", "near_miss"), [(0.014, 1, 1), (0.018, 0, 1), (0.021, 0, 0)]
)
def test_the_cube_must_clear_the_fence(height, collision, near_miss):
    scenes = CELL.draw(Scenes.numbered(1, "test"))
    world = World(CELL.model, scenes, CELL.channels.fps)
    CELL.stage(world)
    world.view("joint", "cube", "qpos")[0, :3] = 0.28, 0, height + scenes["cube_size_m"][0] / 2
    world.physics.forward()
    status = CELL.judge(world)
    assert (status.collision[0], status.near_miss[0]) == (collision, near_miss)


def test_a_cube_let_go_in_the_air_is_dropped():
    def fumble(world, state):
        action = CELL.expert(world)
        high = world.memory["high"] = world.memory.get("high", False) | (state.cube_base > 0.025)
        action[high] = towards(state, np.zeros(3), OPEN)[high]
        return action

    assert "dropped" in {CELL.failure_mode(one) for one in driven(fumble)}


def test_operators_take_over_late_and_finish_at_the_site():
    cell = SITE.cell_in(4)
    scenes = cell.draw(Scenes.numbered(20, "test"))

    def watching(cell, world, proposed):
        return Operators(SITE.operators)(cell, world, read_state(world).joints)

    attempts = Run(cell, intervener=watching)(scenes)
    assert all(one.episode.takeover.argmax() >= 2 for one in attempts)
    assert sum(one.success for one in attempts) >= 19


def replayed(cell, file):
    """Commands, real positions and simulated ones, each (T, 6), at the physics' rate."""
    log, model = np.loadtxt(file, delimiter=",", skiprows=1), copy.copy(cell.model)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    times = np.arange(0, 15, model.opt.timestep)
    commands, real = np.hsplit(np.transpose([np.interp(times, log[:, 0], x) for x in log.T[1:]]), 2)
    middle = {name: np.array([np.mean(span)]) for name, span in cell.ranges.items()}
    world, positions = World(model, Scenes.numbered(1).with_values(middle), 60), []
    cell.stage(world)
    world.physics.set_const()
    world.physics.qpos[0, :6] = ZERO_RAD + UNIT_RAD * real[0]
    for command in commands:
        positions.append((world.physics.qpos[0, :6] - ZERO_RAD) / UNIT_RAD)
        cell.actuate(world, command[None])
        world.physics.step()
    return commands, real, np.array(positions)


def test_the_sites_joints_lag_as_the_real_arms_do(data):
    commands, real, site = replayed(SITE.cell_in(1), data / "so101/logs/prbs_excitation.csv")

    def lag_s(positions):
        errors = [(positions[n:] - commands[:-n]).std(axis=0) for n in range(1, 20)]
        return (1 + np.argmin(errors, axis=0)[:5]) / 60

    assert lag_s(real).min() > 0.06
    np.testing.assert_allclose(lag_s(site), lag_s(real), atol=0.02)


def test_the_sites_shoulder_and_elbow_stick_as_the_real_arms_do_and_the_simulators_do_not(data):
    file = data / "so101/logs/friction_gravity.csv"
    (commands, real, site), simulator = replayed(SITE.cell_in(1), file), replayed(CELL, file)[2]

    def play(positions):
        """How far a slow command travels to and fro around a joint."""
        return np.ptp(np.percentile((commands - positions)[:, 1:3], [10, 90], axis=0), axis=0)

    np.testing.assert_allclose(play(site), play(real), rtol=0.25)
    assert (play(simulator) < 0.6 * play(real)).all()


def test_a_target_is_learnt_as_a_difference_from_its_observation():
    channels = Channels(
        fps=10, observations={"x": Channel.of(a="m", b="rad")}, action=Channel.of(b="rad")
    )
    x = np.random.default_rng(0).normal(size=(400, 2))
    actions = x[:, 1:] + 0.001 * x[:, :1]
    frames = dataset(channels, shown(x, actions))
    network = train(
        untrained(channels, frames, 0), BatchMix(frames), Training(steps=200), 0
    ).network
    assert np.abs(first_actions(network, frames, real=False) - actions).mean() < 2e-4

    policy = OnnxPolicy(to_onnx(from_checkpoint(to_checkpoint(network), channels)), real=False)
    policy.reset(np.ones(1, bool))
    assert policy.act({"x": np.array([[0, 30.0]])}).action[0, 0] == pytest.approx(30, abs=0.01)


@pytest.mark.parametrize("units", [("rad/s",), None])
def test_a_name_alone_does_not_make_a_target(units):
    seen = Channel(names=("b",), units=units and ("rad",))
    action = Channel(names=("b",), units=units)
    assert not Network(Channels(fps=10, observations={"x": seen}, action=action)).anchors.any()
