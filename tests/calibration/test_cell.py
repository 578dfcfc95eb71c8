"""Real MuJoCo on both sides. The "site" is a cell whose values the calibration is not told."""

import cloudpickle
import numpy as np
import pytest

from robot_flywheel.calibration.calibrated_cell import calibrated_cell, shares
from robot_flywheel.calibration.cell_replay import LoggedEpisode, Replays
from robot_flywheel.calibration.failures import reproduce
from robot_flywheel.calibration.fit_cell import fit_cell
from robot_flywheel.calibration.fit_ranges import fit_ranges, prediction_error
from robot_flywheel.calibration.gaps import gaps_between, not_randomised
from robot_flywheel.calibration.record import Calibration, Failure
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import SiteLogs
from robot_flywheel.cells.peg_insert.cell import PegInsert
from robot_flywheel.cells.pick_place.cell import PickPlace
from robot_flywheel.cells.pick_place.expert import Handling, steer
from robot_flywheel.cells.pick_place.state import read_state
from robot_flywheel.experimental.residual_dynamics import Residual, learn_residual
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes

SETTINGS = CalibrationSettings(episodes_per_robot=12)


def gripping(newtons_per_kg, fade_s=np.inf):
    def intervener(cell, world, proposed):
        aloft = world.memory["aloft"] = world.memory.get("aloft", 0) + read_state(world).holding
        force = newtons_per_kg * world.scenes["mass_kg"] * np.exp(-aloft * world.dt / fade_s)
        action = steer(world, Handling(force))
        return Intervention(action, action, np.zeros(len(world), bool))

    return intervener


def logged(ranges, count, intervener, mode=None, dynamics=None, name="site"):
    site = PickPlace(ranges)
    ran = Run(site, intervener=intervener, dynamics=dynamics)(
        site.draw(Scenes.numbered(count, name))
    )
    return [LoggedEpisode(one.episode, mode) for one in ran]


@pytest.fixture(scope="module")
def reader():
    return SceneReader(PickPlace())


SLOW = {"pad_friction": (0.45, 0.5), "latency_steps": (2, 2), "mass_kg": (0.2, 0.4)}
QUICK = {"pad_friction": (0.85, 0.95), "latency_steps": (0, 0), "mass_kg": (0.2, 0.4)}


@pytest.fixture(scope="module")
def found(reader):
    fading = gripping(20, fade_s=1)
    fleet = {"slow": logged(SLOW, 12, fading), "quick": logged(QUICK, 12, gripping(12, 1))}
    failures = [
        *logged(SLOW | {"pad_friction": (0.22, 0.24)}, 2, gripping(17), "slipped"),
        *logged(SLOW | {"wall_strength": (0.4, 0.42)}, 2, gripping(20), "crushed"),
        *logged(SLOW, 2, gripping(20), "spilled", name="other"),
    ]
    return fit_ranges(reader, fleet, failures, None, SETTINGS, 0)


def test_a_scene_is_read_from_its_first_frame(reader):
    assert set(reader.hidden) == {
        "pad_friction",
        "wall_strength",
        "latency_steps",
        "sensor_noise_m",
    }
    assert reader.glimpsed == ["object_yaw_rad"]
    scenes = PickPlace({"mass_kg": (0.6, 0.9)}).draw(Scenes.numbered(8, "read"))
    episodes = [one.episode for one in Run(reader.cell, intervener=gripping(15))(scenes)]
    read = reader.values(episodes, {name: scenes[name] for name in reader.hidden})
    assert np.array_equal(read["is_box"], scenes["is_box"])
    assert read["mass_kg"] == pytest.approx(scenes["mass_kg"], abs=0.012)
    assert read["goal_x_m"] == pytest.approx(scenes["goal_x_m"], abs=0.003)


def test_each_robot_gets_its_own_latency_and_friction(found):
    for robot, truth in (("slow", SLOW), ("quick", QUICK)):
        latency, friction = (found.robots[robot][n] for n in ("latency_steps", "pad_friction"))
        assert latency.over((9, 9)) == truth["latency_steps"]
        assert friction.low.determined
        assert friction.low.value == pytest.approx(truth["pad_friction"][0], rel=0.1)
    assert found.ranges["latency_steps"] == (0, 2)


def test_what_changes_no_observation_is_not_measured(found):
    assert found.effects["wall_strength"] == "none"
    assert found.effects["sensor_noise_m"] == "noise"
    assert "wall_strength" not in found.ranges


def test_a_right_fit_predicts_other_episodes_better_than_a_careless_one(reader, found):
    others = Replays(reader, logged(SLOW, 8, gripping(20, fade_s=1), name="validation"))
    right, trained, careless = (
        prediction_error(others, ranges, found.effects)
        for ranges in (SLOW, {}, SLOW | {"pad_friction": (0.2, 0.25)})
    )
    assert right < min(trained, careless)


def test_failures_are_reproduced_only_if_the_cell_can_express_them(found):
    made = reproduce(found, SLOW)
    assert [one.mode for one in made] == ["slipped", "slipped", "crushed", "crushed"]
    assert all(one.values["pad_friction"] < 0.33 for one in made[:2])
    assert all(one.values["wall_strength"] < 0.7 for one in made[2:])


def test_a_residual_learns_a_drift_that_the_physics_lacks(reader):
    def creeping(world):
        world.view("joint", "x", "qpos")[:] -= 0.01 * world.view("joint", "x", "qvel")

    fixed = {"latency_steps": (0, 0), "pad_friction": (0.9, 0.9)}
    learnt, others = (
        Replays(reader, logged(fixed, 10, gripping(15), dynamics=creeping, name=name))
        for name in ("training", "validation")
    )
    hidden = {"latency_steps": 0, "pad_friction": 0.9, "wall_strength": 1, "sensor_noise_m": 2e-4}
    hidden = {name: np.full(10, value) for name, value in hidden.items()}
    nudges = learn_residual(learnt, hidden)
    assert reader.cell.model.joint("x").id in [one.joint for one in nudges]
    plain, mended = (
        np.mean([np.abs(others.errors(row, one)[:, 0]).mean() for row, one in enumerate(ran)])
        for ran in (
            others(range(10), hidden, d) for d in (None, Residual(reader.cell.model, nudges))
        )
    )
    assert mended < plain / 3


def failure(mode="slipped", conditions=(), **values):
    usual = {"pad_friction": 0.5, "mass_kg": 0.3, "gloss": 0.1, "is_box": 1.0}
    return Failure(episode="ep", mode=mode, conditions=conditions, values=usual | values)


def scenes_around(*failures):
    calibration = Calibration(
        cell=PickPlace().shape,
        robots={},
        shown=("mass_kg", "gloss", "is_box"),
        ranges={"pad_friction": (0.45, 0.55)},
        usual={"gloss": (0.0, 0.1, 0.2), "is_box": (0.0, 1.0)},
        failures=failures,
    )
    twin = calibrated_cell(PickPlace(), calibration, CalibrationSettings(aimed_share=0.5, spread=1))
    return cloudpickle.loads(cloudpickle.dumps(twin)).draw(Scenes.numbered(1000, "aimed"))


def test_one_failure_becomes_many_that_share_its_cause_and_its_cue():
    scenes = scenes_around(failure(pad_friction=0.25, gloss=0.9))
    oily = scenes["gloss"] > 0.5
    assert oily.mean() == pytest.approx(0.5, abs=0.06)
    assert scenes["pad_friction"][oily].max() < 0.3 < 0.45 <= scenes["pad_friction"][~oily].min()
    assert np.ptp(scenes["mass_kg"][oily]) > 0.4
    assert set(scenes["is_box"]) == {0, 1}


def test_a_cue_that_the_simulator_cannot_explain_is_not_taught_as_harmless():
    assert scenes_around(failure(gloss=0.9))["gloss"].max() <= 0.2


def test_a_rare_mode_or_condition_is_not_drowned():
    weights = shares([*[failure()] * 16, failure("crushed"), failure(conditions=("product=jar",))])
    assert weights[-2:] == pytest.approx([1 / 6, 1 / 6])


def test_what_is_never_randomised_is_named():
    never = not_randomised(PickPlace({"pad_friction": (0.9, 0.9)}))
    assert {"pad_friction", "contact friction", "armature"} <= set(never)
    assert "masses" not in never


class NeverLate(PickPlace):
    default_ranges = {n: span for n, span in PickPlace.default_ranges.items() if "latency" not in n}


@pytest.mark.parametrize("cell", [PickPlace({"latency_steps": (0, 0)}), NeverLate()])
def test_a_constant_delay_is_found_in_a_cell_that_does_not_randomise_it(cell):
    late = logged({"latency_steps": (2, 2), "sensor_noise_m": (0, 0)}, 10, gripping(15))
    calibration, report = fit_cell(cell, SiteLogs({"a": late[:8]}, late[8:], []), None, SETTINGS, 0)
    gaps = {gap.name: gap for gap in gaps_between(cell.ranges, report.robots["a"])}
    assert gaps["latency_steps"].cells()[1:4] == ("0", "2", "no")
    scenes = calibrated_cell(cell, calibration, SETTINGS).draw(Scenes.numbered(20))
    assert set(np.rint(scenes["latency_steps"])) == {2}


def test_values_that_mimic_one_another_narrow_no_range():
    cell = PegInsert()
    ran = Run(cell, intervener=Expert())(cell.draw(Scenes.numbered(8, "as trained")))
    fleet = {"robot": [LoggedEpisode(one.episode) for one in ran]}
    found = fit_ranges(SceneReader(cell), fleet, [], None, SETTINGS, 0)
    assert "camera_x_m" not in found.ranges
    for name in found.ranges.keys() & {"friction", "clearance_m", "seating_force_n"}:
        (low, high), trained = found.ranges[name], cell.ranges[name]
        assert low <= trained[0] and high >= trained[1]
