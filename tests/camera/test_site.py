"""The simulated site's camera, one fault of its site file at a time."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robot_flywheel.cells.pick_place_vision.cell import SIZE, Infeed
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from tests.camera.oracle import projected

pytestmark = pytest.mark.camera

SITE = site_for("pick-place-vision")
FAULTS = SITE.faults["camera"]
GEOMETRY = ("knock_rad", "knock_m", "zoom", "distortion")


def filmed(count, *faults):
    """Pictures and marks."""
    cell = SITE.but(faults=SITE.faults | {"camera": {n: FAULTS[n] for n in faults}}).cell_in(1)
    scenes = cell.draw(Scenes.numbered(count, 100))
    return cell.picture(staged(cell, scenes)).astype(float), cell.marks(scenes)


@pytest.fixture(scope="module")
def sound():
    return filmed(125)[0]


def test_landmarks_appear_and_are_marked_where_the_knocked_camera_and_its_lens_put_them():
    design, points = Infeed.mount, np.array(list(Infeed.landmarks.values()))
    turn, knock = (Rotation.from_rotvec(one) for one in (design.rotation, FAULTS["knock_rad"]))
    place, focal = np.add(design.position, FAULTS["knock_m"]), design.focal * FAULTS["zoom"]
    wanted = projected(points, place, (turn * knock).as_matrix(), focal, SIZE, FAULTS["distortion"])
    designed = projected(points, design.position, turn.as_matrix(), design.focal, SIZE)
    assert np.linalg.norm(wanted - designed, axis=1).mean() > 2

    pictures, marks = filmed(20, *GEOMETRY)
    marked = np.array([marks[0][name] for name in Infeed.landmarks])
    assert marked == pytest.approx(wanted, abs=0.2)
    grey, pixels = np.median(pictures, axis=0).min(axis=2), np.indices(SIZE)[::-1].T.swapaxes(0, 1)
    for pixel in wanted:
        near = np.linalg.norm(pixels - pixel, axis=2) < 3
        white = (grey[near] - 0.6 * grey[near].max()).clip(0)
        assert np.average(pixels[near], 0, white) == pytest.approx(pixel, abs=0.7)


def test_a_share_of_pictures_is_taken_at_night(sound):
    gain = filmed(125, "night_share", "night_gain")[0].mean((1, 2, 3)) / sound.mean((1, 2, 3))
    assert np.mean(gain < 1) == pytest.approx(FAULTS["night_share"], abs=0.1)
    assert gain[gain < 1] == pytest.approx(FAULTS["night_gain"], abs=0.1)


def test_a_share_of_pictures_has_glare(sound):
    added = (filmed(125, "glare_share")[0] - sound).max(axis=(1, 2, 3))
    assert np.mean(added > 0) == pytest.approx(FAULTS["glare_share"], abs=0.07)
    assert added[added > 0].min() > 100


def test_flicker_is_bands_of_that_depth_which_move(sound):
    gain = np.median(filmed(8, "flicker")[0] / (sound[:8] + 1e-9), axis=(2, 3))
    assert np.ptp(gain, axis=1) / 2 == pytest.approx(FAULTS["flicker"], abs=0.01)
    assert len(set(gain.argmax(axis=1))) > 4


def test_a_dark_cable_crosses_every_picture(sound):
    darker = (sound[:8] - filmed(8, "cable")[0]).max(axis=3) > 20
    assert darker.any(axis=1).mean(axis=1).min() > 0.9
    assert darker.mean() < 0.05


def test_the_sensor_is_noisy(sound):
    assert 0.5 < np.std(filmed(8, "noise")[0] - sound[:8]) / FAULTS["noise"] < 1.2
