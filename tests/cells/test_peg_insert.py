from collections import Counter

import numpy as np
import pytest

from robot_flywheel.cells.peg_insert import cell as peg_insert
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.physics import Physics
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.sim_site.operators import Operators

CELL = load_cell("peg-insert")
SITE = site_for("peg-insert")
BLANK = Scenes.numbered(24, "test")


def driven(drive, cell=CELL, scenes=BLANK):
    def intervener(cell, world, proposed):
        action = drive(world)
        return Intervention(action, action, np.ones(len(world), bool))

    return Run(cell, intervener=intervener)(cell.draw(scenes))


def endings(attempts):
    return Counter("success" if one.success else CELL.failure_mode(one) for one in attempts)


def with_values(**values):
    return load_cell("peg-insert", {name: (value, value) for name, value in values.items()})


def straight_down(x_m, **values):
    cell = with_values(start_x_m=x_m, start_y_m=0, **values)
    down = np.array([0, 0, -0.02])
    return driven(lambda world: np.tile(down, (len(world), 1)), cell, BLANK.take(slice(4)))


class FromSensors:
    """The simulator's expert as a policy: it believes the sensors and the simulator's forces."""

    def reset(self, mask):
        pass

    def act(self, seen):
        aim, felt = seen["observation.socket"], seen["observation.force"]
        action = peg_insert.feel_in(aim, felt, np.full(len(aim), 20.0))
        return Decision(action, np.ones(len(aim)))


@pytest.mark.parametrize("physics", [None, Physics(time_step_factor=0.5), Physics(solver="cg")])
def test_the_expert_seats_every_peg_at_the_edges_of_the_ranges(physics):
    attempts = Run(CELL, intervener=Expert(), physics=physics)(CELL.draw(BLANK.at_edges()))
    assert all(one.success and not one.near_miss for one in attempts)


@pytest.mark.parametrize("clearance_m", [0.001, 0.002])
def test_the_bore_leaves_the_peg_its_clearance(clearance_m):
    def side_load_n(x_m):
        episode = straight_down(x_m, clearance_m=clearance_m, force_noise_n=0)[0].episode
        return abs(episode.observations["observation.force"][:, 0]).max()

    assert side_load_n(clearance_m / 2 - 0.00005) < 0.01
    assert side_load_n(clearance_m / 2 + 0.0003) > 1


def test_the_force_is_read_with_the_models_own_springs():
    springs = [CELL.model.joint(f"wrist_{axis}").stiffness[0] for axis in peg_insert.AXES]
    assert springs == list(peg_insert.WRIST_N_M)


def test_aiming_by_the_camera_alone_scores_the_bore():
    def numb(world):
        felt = peg_insert.force(world) * np.array([0, 0, 1])
        return peg_insert.feel_in(peg_insert.to_mouth(world), felt, np.full(len(world), 20.0))

    assert endings(driven(numb))["scored"] > len(BLANK) / 4


@pytest.mark.parametrize(("press_n", "ending"), [(9, "unseated"), (20, "success"), (40, "cracked")])
def test_the_press_must_lie_between_seating_and_cracking(press_n, ending):
    def pressing(world):
        aim, felt = peg_insert.to_mouth(world), peg_insert.force(world)
        return peg_insert.feel_in(aim, felt, np.full(len(world), press_n))

    # Now and then too hard a press is home before the socket has had time to yield.
    assert endings(driven(pressing))[ending] >= 0.85 * len(BLANK)


def test_coming_down_beside_the_mouth_is_a_collision():
    for attempt in straight_down(0.014):
        assert attempt.collision and CELL.failure_mode(attempt) == "hit_face"
        assert CELL.onset(attempt) == len(attempt.episode) - 1


def test_hovering_just_over_the_face_is_a_near_miss():
    cell = with_values(start_x_m=0.014, start_z_m=0.002)
    attempts = Run(cell)(cell.draw(BLANK.take(slice(2))))
    assert all(one.near_miss and CELL.onset(one) is None for one in attempts)
    assert endings(attempts) == {"stalled": 2}


def test_a_peg_that_comes_down_on_top_of_a_rough_lip_jams():
    cell = with_values(camera_x_m=0.009, camera_y_m=0, start_x_m=0.009, start_y_m=0, friction=1)
    assert endings(Run(cell, intervener=Expert())(cell.draw(BLANK.take(slice(4))))) == {"jammed": 4}


def test_the_site_defeats_the_simulators_skill_and_its_operators_rescue_it():
    site, blank = SITE.cell_in(1), Scenes.numbered(100, "test")
    scenes = site.draw(blank)
    assert set(site.conditions(scenes)) == {"ordinary", *site.faults.conditions}
    assert endings(Run(CELL, FromSensors)(CELL.draw(BLANK))) == {"success": len(BLANK)}
    assert endings(Run(site, FromSensors)(scenes))["success"] < 80
    assert endings(Run(site, FromSensors, Operators(SITE.operators))(scenes))["success"] >= 90


@pytest.mark.parametrize("fault", [{"tilt_rad": (0.05, 0.05)}, {"burr_m": (0.0009, 0.0009)}])
def test_a_tilt_or_a_burr_touches_a_peg_that_would_go_in_freely(fault):
    def side_load_n(ranges):
        centred = dict.fromkeys(("start_x_m", "start_y_m", "force_noise_n"), (0, 0))
        faults = {"ranges": centred | {"clearance_m": (0.001, 0.001)} | ranges}
        site, down = SITE.but(faults=faults).cell_in(1), np.array([[0, 0, -0.02]])
        (attempt,) = driven(lambda world: down, site, BLANK.take(slice(1)))
        return abs(attempt.episode.observations["observation.force"][:, 0]).max()

    assert side_load_n({}) < 0.01
    assert side_load_n(fault) > 1
