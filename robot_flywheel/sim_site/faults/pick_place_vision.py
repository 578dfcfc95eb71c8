"""The pick-place-vision cell as the site has it: pick-place's faults, and a camera's."""

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from robot_flywheel.cells.pick_place.state import read_state
from robot_flywheel.cells.pick_place_vision.cell import SIZE, PickPlaceVision
from robot_flywheel.cells.pick_place_vision.scenery import (
    LANDMARKS,
    Look,
    points_of,
    pose_of,
    scenery,
    triples,
)
from robot_flywheel.episodes.episode import Floats, Mask, Pictures
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.optics import Mount, Triple
from robot_flywheel.sim.painter import Light, Shape, paint
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.faults.pick_place import Faults, FaultyPickPlace

_MARGIN = 8
"""Pixels drawn beyond each edge, which a barrel lens brings into view."""
_CANS = np.array([[0.75, 0.15, 0.12], [0.15, 0.3, 0.7], [0.2, 0.55, 0.25]])


class CameraFaults(Frozen):
    knock_rad: Triple = Field((0, 0, 0), description="About the camera's own axes.")
    knock_m: Triple = (0, 0, 0)
    zoom: float = Field(1, gt=0.5, lt=2)
    distortion: float = Field(0, ge=-0.6, le=0.6, description="Negative is barrel.")
    glare_share: float = Field(0, ge=0, le=1)
    flicker: float = Field(0, ge=0, le=1, description="The depth of the lamps' bands.")
    cable: bool = False
    night_share: float = Field(0, ge=0, le=1)
    night_gain: float = Field(0.4, gt=0)
    noise: float = Field(0, ge=0, description="Of 255.")


class VisionFaults(Faults):
    camera: CameraFaults = CameraFaults()


class FaultyPickPlaceVision(FaultyPickPlace, PickPlaceVision):
    faults_model = VisionFaults
    faults: VisionFaults

    def __init__(self, faults: VisionFaults, quarter: int) -> None:
        super().__init__(faults, quarter)
        camera, design = faults.camera, self.sight.mount
        turned = Rotation.from_rotvec(design.rotation) * Rotation.from_rotvec(camera.knock_rad)
        self._mount = Mount(
            position=np.add(design.position, camera.knock_m).tolist(),
            rotation=turned.as_rotvec().tolist(),
            focal=design.focal * camera.zoom,
            distortion=camera.distortion,
            position_slack_m=0,
            rotation_slack_rad=0.0005,  # the conveyor shakes it
            focal_slack=0,
        )

    def at_night(self, scenes: Scenes) -> Mask:
        return scenes["shift"] < self.faults.camera.night_share

    def draw(self, scenes: Scenes) -> Scenes:
        """A scene that is set up again keeps its product's colour and its shift."""
        return super().draw(scenes).with_values({n: scenes.uniform(n) for n in ("shift", "brand")})

    def picture(self, world: World) -> Pictures:
        scenes, look = world.scenes, self._look(world.scenes)
        shapes = scenery(scenes, look, read_state(world).gripper[:, :3])
        if self.faults.camera.cable:
            sag = Rotation.from_rotvec([0.25, 1.25, 0]).as_matrix()
            sway = triples(scenes, "cable", -0.004, 0.004) + np.array([0.03, -0.3, 0.2])
            shapes.append(Shape("capsule", (0.002, 0.002, 0.2), sway, (0.05, 0.05, 0.06), sag))
        size = SIZE[0] + 2 * _MARGIN, SIZE[1] + 2 * _MARGIN
        sharp = paint(shapes, look.light, self._mount.views(scenes, *size), size, labelled=False)
        through = self._lens(size) @ sharp.pictures.transpose(1, 2, 3, 0).reshape(
            size[0] * size[1], -1
        )
        return self._exposed(through.reshape(*SIZE, 3, -1).transpose(3, 0, 1, 2), scenes)

    def marks(self, scenes: Scenes) -> list[dict[str, tuple[float, float]]]:
        pose = pose_of(scenes)
        points = points_of(scenes) @ pose[:, :3, :3].swapaxes(1, 2) + pose[:, None, :3, 3]
        fixed = np.tile(list(LANDMARKS.values()), (len(scenes), 1, 1))
        pixels = self._mount.views(scenes, *SIZE).project(np.hstack([points, fixed]))
        names, limit = (*self.sight.keypoints, *LANDMARKS), min(SIZE) - 3
        return [
            {
                name: (x, y)
                for name, (x, y) in zip(names, one, strict=True)
                if 2 < min(x, y) <= max(x, y) < limit
            }
            for one in pixels.tolist()
        ]

    def _look(self, scenes: Scenes) -> Look:
        is_box, night = scenes["is_box"][:, None] > 0.5, self.at_night(scenes)[:, None]
        one = np.ones(len(scenes))
        return Look(
            table=np.outer(one, [0.36, 0.44, 0.4]),
            table_texture=2 * one,
            side=np.where(is_box, [0.7, 0.55, 0.33], _CANS[(3 * scenes["brand"]).astype(int)]),
            side_texture=-one,
            band=np.outer(one, [0.9, 0.9, 0.85]),
            band_share=np.where(is_box[:, 0], 0, 0.2),
            lid=np.where(is_box, [0.74, 0.6, 0.38], [0.75, 0.76, 0.8]),
            dent_shade=0.3 * one,
            light=Light(
                np.where(night, [-0.5, 0.2, -1], [0.6, 0.7, -1]),
                np.where(night, [0.9, 0.7, 0.4], [0.65, 0.67, 0.72]),
                np.where(night, [0.3, 0.25, 0.17], [0.4, 0.42, 0.46]),
            ),
        )

    def _lens(self, drawn: tuple[int, int]) -> csr_array:
        """From the pinhole's pixels to the sensor's, each a blend of four."""
        view = self._mount.views(Scenes.numbered(1), *SIZE)
        pixels = np.indices(SIZE, float)[::-1].reshape(2, -1).T
        source = view.rays(pixels[None])[0, :, :2] * view.focal + view.centre + _MARGIN
        corner = np.floor(source.clip(0, min(drawn) - 1.001)).astype(int)
        corners = corner[:, None] + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
        weights = (1 - np.abs(source[:, None] - corners)).clip(0).prod(axis=2)
        places = np.repeat(np.arange(len(pixels)), 4), (corners @ [1, drawn[1]]).ravel()
        return csr_array((weights.ravel(), places), (len(pixels), drawn[0] * drawn[1]), np.float32)

    def _exposed(self, light: Floats, scenes: Scenes) -> Pictures:
        def each(name: str, low: float, high: float) -> Floats:
            return scenes.uniform(name, low, high).astype(np.float32)[:, None, None]

        faults, (y, x) = self.faults.camera, np.indices(SIZE, np.float32)
        gain = np.where(self.at_night(scenes), faults.night_gain, 1).astype(np.float32)
        bands = 1 + faults.flicker * np.sin(y[:, :1] / 4 + each("mains", 0, 7))
        sun = np.hypot(x - each("sun x", 15, 80), (y - each("sun y", 25, 70)) * 1.6) / 13
        bloom = 190 * np.exp(-(sun**2)) * (each("sun", 0, 1) < faults.glare_share)
        exposed = light * (gain[:, None, None] * bands)[..., None] + bloom[..., None]
        grain = gaussian_filter(
            np.random.default_rng(0).normal(0, 2, (2 * SIZE[0], SIZE[1], 3)), 0.6
        )
        rows = np.arange(SIZE[0]) + scenes.uniform("grain", 0, SIZE[0]).astype(int)[:, None]
        return (
            (exposed + (faults.noise * grain).astype(np.float32)[rows])
            .clip(0, 255)
            .astype(np.uint8)
        )
