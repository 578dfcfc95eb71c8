"""The so101 cell as its site has it: joints that stick unequally, and encoders that count."""

import numpy as np
from pydantic import Field

from robot_flywheel.cells.so101.arm import UNIT_RAD
from robot_flywheel.cells.so101.cell import So101
from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.faults.shifted import Shift, Shifted


class So101Faults(Shift):
    friction_by_joint: tuple[float, float, float, float, float, float] = Field(
        description="Each joint's friction, as a multiple of the scene's gear_friction_nm."
    )
    encoder_counts: int = Field(gt=0, description="In one turn.")
    tolerance: float = Field(gt=0, description="Operators notice a target this far off, in rad.")
    tremor: float = Field(ge=0, description="A typical hand's noise on the leader arm, in rad.")


class FaultySo101(Shifted, So101):
    """Its operators know the arm, and push a joint that sticks as far as it takes."""

    faults_model = So101Faults

    def friction_nm(self, world: World) -> Floats:
        return np.outer(world.scenes["gear_friction_nm"], self.faults.friction_by_joint)

    def observe(self, world: World) -> dict[str, Floats]:
        seen, count = super().observe(world), 2 * np.pi / self.faults.encoder_counts / UNIT_RAD
        return seen | {"observation.state": count * np.rint(seen["observation.state"] / count)}

    def looks_wrong(self, wanted: Floats, proposed: Floats) -> Mask:
        return np.asarray((abs(wanted - proposed) * UNIT_RAD > self.faults.tolerance).any(axis=1))

    def by_hand(self, wanted: Floats, tremor: Floats, misjudgement: Floats) -> Floats:
        return wanted + self.faults.tremor * tremor / UNIT_RAD
