"""Whether a cell's camera gives pictures, and labels that match them."""

import numpy as np

from robot_flywheel.cells.checks.common import BLANK, COUNT, CheckFailed, require
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.rollout import staged
from robot_flywheel.vision.drift import check_batch


def camera(cell: Cell) -> str:
    sight, declared = cell.sight, cell.channels.first_camera
    if not (sight and declared):
        raise CheckFailed("A cell with `sight` needs a camera in its `channels`.")
    scenes = cell.draw(BLANK.take(slice(COUNT)))
    shots, shape = sight.shots(scenes), (COUNT, declared.height, declared.width, 3)
    for name, pictures in (
        ("picture", cell.picture(staged(cell, scenes))),
        ("shots", shots.pictures),
    ):
        require(f"What `{name}` draws", pictures, shape)
        if pictures.dtype != np.uint8:
            raise CheckFailed(
                f"`{name}` draws {pictures.dtype}. Give bytes from 0 to 255, as uint8."
            )
    if tuple(shots.facts) != (names := tuple(cell.channels.observations[declared.feeds].names)):
        raise CheckFailed(f"The `facts` of its shots must be {', '.join(names)}, in that order.")
    if sorted(sight.mirror) != list(range(len(sight.keypoints))):
        raise CheckFailed("`mirror` must give each keypoint's number once, counting from 0.")
    check_batch(shots)
    return "It draws pictures, and their labels match the pixels."
