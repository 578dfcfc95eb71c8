"""The pick-place cell, where one picture is all that the robot is told of the object."""

from types import MappingProxyType

import numpy as np

from robot_flywheel.cells.pick_place.cell import MARKS, PickPlace
from robot_flywheel.cells.pick_place.state import read_state
from robot_flywheel.cells.pick_place_vision import hazards
from robot_flywheel.cells.pick_place_vision.scenery import (
    HOME,
    LANDMARKS,
    litter,
    points_of,
    pose_of,
    random_look,
    scenery,
    triples,
)
from robot_flywheel.episodes.channels import Camera, Channel, Channels
from robot_flywheel.episodes.episode import Floats, Pictures
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.optics import Mount, Shots
from robot_flywheel.sim.painter import paint
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sight import Sight
from robot_flywheel.sim.world import World

SIZE = (96, 96)
_SCRAPS = 4
_INSPECTED = ("gloss", "open_lid", "loose_cap")
_SEEN = Channel.of(
    dx="m", dy="m", dtop="m", dyaw="rad", width="m", height="m", is_box="1", dent="1"
)
_ENCODER_ERROR = np.array([0.0015, 0.0015, 0.0015, 0.04, 0.0015, 0.0015, 0.02, 0.02])
"""What the expert's episodes suppose, so that they need no rendering."""


def truth(scenes: Scenes) -> Floats:
    """(B, 8): the camera's channel as a perfect encoder gives it, in the table's frame."""
    place = [scenes[name] for name in ("object_x_m", "object_y_m", "height_m")]
    kind = [scenes[name] for name in ("width_m", "height_m", "is_box")]
    yaw = scenes["object_yaw_rad"] * scenes["is_box"]
    return np.column_stack([*place, yaw, *kind, scenes["dent"] > 0.5])


class Infeed(Sight):
    mount = Mount.looking(
        (0, -0.53, 0.42),
        (0, -0.14, 0.04),
        focal=160,
        position_slack_m=0.001,
        rotation_slack_rad=0.003,
        focal_slack=0.005,
    )
    keypoints = ("top", "foot", "left", "right")
    mirror = (0, 1, 3, 2)
    landmarks = LANDMARKS

    def shots(self, scenes: Scenes, mount: Mount | None = None) -> Shots:
        # A line may trigger the camera while the arm is still on its way home.
        away, look = scenes.uniform("away", -1, 1).clip(0), random_look(scenes)
        gripper = HOME + away[:, None] * triples(scenes, "gripper", -0.5, 1) * (0.06, 0.08, 0.02)
        views = (mount or self.mount).but(distortion=0).views(scenes, *SIZE)
        shapes = scenery(scenes, look, gripper) + litter(scenes, _SCRAPS)
        shots = Shots(
            *paint(shapes, look.light, views, SIZE, labelled=True),
            views=views,
            pose=pose_of(scenes),
            points=points_of(scenes),
            keypoints=np.zeros(0),
            speed=away / 2,
            facts=dict(zip(_SEEN.names, truth(scenes).T, strict=True)),
        )
        return shots._replace(keypoints=shots.reprojected())


class PickPlaceVision(PickPlace):
    name = "pick-place-vision"
    sight: Sight = Infeed()
    channels = Channels(
        fps=20,
        observations={
            "observation.state": Channel.of(
                x="m", y="m", z="m", opening="m", holding="1", yaw="rad"
            ),
            "observation.object": _SEEN,
            "observation.goal": Channel.of(dx="m", dy="m"),
            "observation.infeed": Channel.of(weight="kg", **dict.fromkeys(_INSPECTED, "1")),
        },
        action=PickPlace.channels.action,
        camera=Camera(
            key="observation.images.infeed",
            height=SIZE[0],
            width=SIZE[1],
            feeds="observation.object",
            relative_to={
                seen: f"observation.state.{own}"
                for seen, own in zip(_SEEN.names, ("x", "y", "z", "yaw"), strict=False)
            },
            triggered=True,
        ),
    )
    default_ranges = MappingProxyType(
        {name: span for name, span in PickPlace.default_ranges.items() if name != "sensor_noise_m"}
    )
    segment_names = MappingProxyType(
        {
            **PickPlace.segment_names,
            "keypoints": {
                "top": "The middle of the lid.",
                "foot": "The middle of the near side, where it meets the table.",
                "left": "The middle of the lid's left edge.",
                "right": "The middle of the lid's right edge.",
            },
            "landmarks": {name: f"The middle of the white mark: {name}." for name in LANDMARKS},
        }
    )
    project_settings = {
        "evaluation": {"max_canary_pairs": 1000},
    }
    # Demonstrations cannot be moved to other scenes: nothing tracks the object once it is held.
    pose, follow = Cell.pose, Cell.follow

    def draw(self, scenes: Scenes) -> Scenes:
        return super().draw(scenes).with_values({"dent": 1.0 * (scenes.uniform("dent") < 0.4)})

    def hard_scenes(self, scenes: Scenes) -> dict[str, Scenes]:
        drawn, always = self.draw(scenes), np.ones(len(scenes))
        suites = {name: drawn.with_values({f"with {name}": always}) for name in hazards.HAZARDS}
        return super().hard_scenes(scenes) | suites

    def picture(self, world: World) -> Pictures:
        scenes, look = world.scenes, random_look(world.scenes)
        shapes = scenery(scenes, look, read_state(world).gripper[:, :3])
        shapes += litter(scenes, _SCRAPS) + hazards.in_the_way(scenes)
        views = self.sight.mount.views(scenes, *SIZE)
        pictures = paint(shapes, look.light, views, SIZE, labelled=False).pictures
        return hazards.dazzled(pictures, scenes, views.project(truth(scenes)[:, None, :3])[:, 0])

    def observe(self, world: World) -> dict[str, Floats]:
        state, gripper, memory = read_state(world), self.encoders(world), world.memory
        if "seen" not in memory:
            memory["seen"] = truth(world.scenes) + _ENCODER_ERROR * world.noise("encoder", 8)
        inspected = [3, *(4 + MARKS.index(mark) for mark in _INSPECTED)]
        own = [gripper[:, :3], state.opening, state.holding, gripper[:, 3]]
        return {
            "observation.state": np.column_stack(own),
            "observation.object": memory["seen"] - np.pad(gripper, ((0, 0), (0, 4))),
            "observation.goal": state.goal - gripper[:, :2],
            "observation.infeed": memory["infeed"][:, inspected],
        }
