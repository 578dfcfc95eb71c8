"""What the site's engine needs from a cell's module of faults."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.operators import Operators


class FaultyCell(Cell):
    """A cell as it really is in one quarter. Its `expert` is what a skilled operator would do."""

    faults_model: ClassVar[type[Frozen]]
    """The `faults` section of a site file."""
    incidents: tuple[str, ...] = INCIDENTS
    """Those that it has a signal for."""

    @abstractmethod
    def __init__(self, faults: Frozen, quarter: int) -> None: ...

    @abstractmethod
    def products(self, scenes: Scenes) -> list[str]:
        """The product in each scene, which the line knows and records."""

    @abstractmethod
    def conditions(self, scenes: Scenes) -> list[str]:
        """What is unusual about each scene, which nobody records."""

    @abstractmethod
    def reported_success(self, attempt: Attempt) -> bool:
        """The robot's own opinion."""

    @abstractmethod
    def looks_wrong(self, wanted: Floats, proposed: Floats) -> Mask:
        """Whether someone watching would see that the robot is not doing as they would."""

    @abstractmethod
    def by_hand(self, wanted: Floats, tremor: Floats, misjudgement: Floats) -> Floats:
        """The (B, n) action that reaches the robot when a person means `wanted`.

        `tremor`, (B, n), has unit variance for a typical operator. `misjudgement`, (B,), is
        their relative error of effort, which lasts the whole episode.
        """

    def run(
        self,
        policy: Callable[[], Policy],
        scenes: Scenes,
        operators: Operators | None = None,
        films: bool = True,
    ) -> list[Attempt]:
        """One attempt for each scene, with `operators` ready to take over.

        Without `films`, nobody will look at their pictures.
        """
        return Run(self, policy, operators)(scenes)

    def run_probes(self, policy: Callable[[], Policy], scenes: Scenes) -> list[Attempt]:
        """Excitation runs."""

        def intervener(cell: Cell, world: World, proposed: Floats) -> Intervention:
            action = self.probe(world, proposed)
            return Intervention(action, action, np.zeros(len(world), bool))

        return Run(self, policy, intervener)(scenes)

    def probe(self, world: World, proposed: Floats) -> Floats:
        """What the site runs to excite the robot, given what its policy proposes."""
        return proposed

    def marks(self, scenes: Scenes) -> list[dict[str, tuple[float, float]]]:
        """With a camera: the pixel of each keypoint and landmark in each scene's picture."""
        return [{}] * len(scenes)
