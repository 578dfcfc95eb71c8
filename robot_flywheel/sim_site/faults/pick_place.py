"""The pick-place cell as the site has it."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from robot_flywheel.cells.pick_place.cell import MARKS, PickPlace, note_onset
from robot_flywheel.cells.pick_place.expert import REACH_SPEED_M_S, Handling, steer
from robot_flywheel.cells.pick_place.state import read_state
from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.errors import choices
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import Attempt, Status
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.faults.base import FaultyCell

_SPILL_M = 0.02
"""Contents spill after this much travel in excess of the safe speed."""
_PROBE_HEIGHT_M, _PROBE_N_KG, _PROBE_FADE_S = 0.04, 20.0, 2.0
_TREMOR = np.array([0.015, 0.015, 0.015, 0.08, 0, 0])


class Condition(Frozen):
    """Something that is different about a share of the objects. An object has one at most."""

    share: float = Field(gt=0, le=1)
    from_quarter: int = 1
    product: bool = Field(False, description="A product of its own, which the line records.")
    shape: Literal["can", "box"] | None = None
    mark: str | None = Field(None, description="The inspection score that shows it.")
    ranges: dict[str, Range] = {}
    friction: float = Field(1, gt=0, description="A factor, as are wall and width.")
    wall: float = Field(1, gt=0)
    width: float = Field(1, gt=0)
    camera_error_m: float = Field(0, description="Along x.")
    safe_speed_m_s: float = Field(10, gt=0, description="Carried faster, it spills.")
    weak_top_m: float = Field(0, description="Gripped this near its top, it is damaged.")
    load_shift_m: float = Field(0, description="How far its centre of mass moves in mid-air.")


class Faults(Frozen):
    ranges: dict[str, Range] = {}
    pad_wear_per_quarter: float = Field(0, ge=0, lt=1)
    scale_gain: float = Field(1, gt=0)
    camera_offset_m: tuple[float, float, float] = (0, 0, 0)
    camera_yaw_rad: float = 0
    backlash_m: float = Field(0, ge=0)
    vibration_m_s2: float = Field(0, ge=0)
    vibration_hz: float = 7
    unnoticed_overload: float = Field(1.5, description="The robot misses a lesser crush.")
    conditions: dict[str, Condition] = {}

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        conditions = self.conditions.values()
        if sum(condition.share for condition in conditions) > 1:
            raise ValueError("the shares of the conditions add up to more than 1")
        for mark in {condition.mark for condition in conditions} - {None, *MARKS}:
            raise ValueError(f"there is no mark {mark!r}. {choices(str(mark), MARKS)}")
        for ranges in (self.ranges, *(condition.ranges for condition in conditions)):
            PickPlace(ranges)
        return self


class FaultyPickPlace(PickPlace, FaultyCell):
    faults_model = Faults
    remember = (*PickPlace.remember, "spilled")

    def __init__(self, faults: Faults, quarter: int) -> None:
        PickPlace.__init__(self, faults.ranges)
        self.faults, self.quarter = faults, quarter
        present = {n: c for n, c in faults.conditions.items() if c.from_quarter <= quarter}
        self._names = [*present, "ordinary"]
        self._kinds = [*present.values(), Condition(share=1)]

    def draw(self, scenes: Scenes) -> Scenes:
        values = super().draw(scenes).values
        edges = np.cumsum([kind.share for kind in self._kinds[:-1]])
        which = np.searchsorted(edges, scenes.uniform("condition"))
        values.update({mark: scenes.uniform(mark, 0.0, 0.2) for mark in MARKS})
        for index, kind in enumerate(self._kinds):
            special = {**kind.ranges, **({kind.mark: (0.7, 1.0)} if kind.mark else {})}
            if kind.shape:
                special["is_box"] = (kind.shape == "box",) * 2
            for name, bounds in special.items():
                values[name] = np.where(which == index, scenes.uniform(name, *bounds), values[name])

        def each(field: str) -> Floats:
            return np.array([getattr(kind, field) for kind in self._kinds], float)[which]

        wear = (1 - self.faults.pad_wear_per_quarter) ** (self.quarter - 1)
        values["pad_friction"] *= wear * each("friction")
        values["width_m"] *= each("width")
        values["wall_strength"] *= each("wall")
        for name in ("camera_error_m", "safe_speed_m_s", "weak_top_m", "load_shift_m"):
            values[name] = each(name)
        return scenes.with_values({**values, "condition": which.astype(float)})

    def stage(self, world: World) -> None:
        super().stage(world)
        world.memory["infeed"][:, 3] *= self.faults.scale_gain
        world.memory["play_m"] = np.zeros((len(world), 2))
        for name in ("spilled", "aloft_s", "slosh_m"):
            world.memory[name] = np.zeros(len(world))

    def camera(self, world: World) -> Floats:
        seen, turn = super().camera(world), self.faults.camera_yaw_rad
        seen[:, :2] += turn * seen[:, 1::-1] * np.array([-1, 1])
        seen[:, :3] += self.faults.camera_offset_m
        seen[:, 0] += world.scenes["camera_error_m"]
        seen[:, 3] += turn
        return seen

    def encoders(self, world: World) -> Floats:
        believed = super().encoders(world).copy()
        believed[:, :2] += world.memory["play_m"]
        return believed

    def actuate(self, world: World, action: Floats) -> None:
        super().actuate(world, action)
        faults, scenes, memory = self.faults, world.scenes, world.memory
        # Backlash: after a reversal the motors turn through the play before the gripper moves.
        half, before = faults.backlash_m / 2, memory["play_m"]
        memory["play_m"] = np.clip(before + world.physics.ctrl[:, :2] * world.dt, -half, half)
        world.physics.ctrl[:, :2] -= (memory["play_m"] - before) / world.dt
        # Seen from a shaking frame, gravity shakes.
        phase = 2 * np.pi * (faults.vibration_hz * world.time_s + scenes.seeds % 97 / 97)
        shake = np.outer(faults.vibration_m_s2 * np.sin(phase), [0.5, 0.3, 1])
        world.physics.expand("opt.gravity")[:] = shake + np.array([0, 0, -9.81])
        shifted = (memory["aloft_s"] > 0.3) & read_state(world).holding
        torque = shifted * scenes["mass_kg"] * 9.81 * scenes["load_shift_m"]
        world.view("body", "object", "xfrc_applied")[:, 4] = torque

    def judge(self, world: World) -> Status:
        status, state = super().judge(world), read_state(world)
        scenes, memory = world.scenes, world.memory
        aloft = state.holding & (state.base > 0.005)
        memory["aloft_s"] += aloft * world.dt
        speed = np.hypot(*world.view("joint", "object", "qvel")[:, :2].T)
        memory["slosh_m"] += np.maximum(speed - scenes["safe_speed_m_s"], 0) * world.dt
        depth = state.base + scenes["height_m"] - state.gripper[:, 2]
        torn = (state.base > 0.03) & aloft & (np.maximum(depth, 0) < scenes["weak_top_m"])
        memory["spilled"] = (memory["slosh_m"] > _SPILL_M) | torn | (memory["spilled"] > 0)
        note_onset(world, memory["spilled"])
        return status._replace(damage=status.damage | memory["spilled"])

    def expert(self, world: World) -> Floats:
        scenes = world.scenes
        handling = Handling(
            force_n=self.grip_n(scenes),
            depth_m=np.maximum(0.03, scenes["weak_top_m"] + 0.015),
            speed_m_s=np.minimum(REACH_SPEED_M_S, 0.75 * scenes["safe_speed_m_s"]),
        )
        return steer(world, handling)

    def probe(self, world: World, proposed: Floats) -> Floats:
        """Lift with a firm grip, hold still, and ease the grip until the object slides."""
        state, action = read_state(world), proposed.copy()
        lifted = state.holding & (state.base > _PROBE_HEIGHT_M)
        held_s = world.memory["probe_s"] = world.memory.get("probe_s", 0)
        world.memory["probe_s"] = held_s = held_s + world.dt * (lifted | (held_s > 0))
        action[:, 5] = _PROBE_N_KG * world.memory["infeed"][:, 3] * np.exp(-held_s / _PROBE_FADE_S)
        action[held_s > 0, :5] = [0, 0, 0, 0, 1]
        return action

    def products(self, scenes: Scenes) -> list[str]:
        return [
            self._names[which] if self._kinds[which].product else "box" if is_box else "can"
            for which, is_box in zip(scenes["condition"].astype(int), scenes["is_box"], strict=True)
        ]

    def conditions(self, scenes: Scenes) -> list[str]:
        return [self._names[which] for which in scenes["condition"].astype(int)]

    def reported_success(self, attempt: Attempt) -> bool:
        noticed = attempt.ending["overload"] > self.faults.unnoticed_overload
        return attempt.finished and not (attempt.collision or noticed or attempt.ending["spilled"])

    def failure_mode(self, attempt: Attempt) -> str:
        mode = super().failure_mode(attempt)
        return "spilled" if attempt.ending["spilled"] and mode != "crushed" else mode

    def looks_wrong(self, wanted: Floats, proposed: Floats) -> Mask:
        astray = np.linalg.norm(wanted[:, :3] - proposed[:, :3], axis=1) > 0.07
        closing = proposed[:, 4] > 0.5
        # A grip cannot be judged until the jaws close.
        misgripped = closing & (np.abs(proposed[:, 5] / wanted[:, 5] - 1) > 0.15)
        return astray | misgripped | (closing != (wanted[:, 4] > 0.5))

    def by_hand(self, wanted: Floats, tremor: Floats, misjudgement: Floats) -> Floats:
        action = wanted + tremor * _TREMOR
        action[:, 5] *= 1 + misjudgement + 0.02 * tremor[:, 5]
        return action
