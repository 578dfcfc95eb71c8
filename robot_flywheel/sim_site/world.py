"""What the simulated site needs from its world, which is a faulty cell or environment."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.operators import Operators


class SiteWorld(Protocol):
    """`FaultyCell` describes each method."""

    @property
    def channels(self) -> Channels: ...

    @property
    def failure_modes(self) -> Mapping[str, str]: ...

    @property
    def incidents(self) -> tuple[str, ...]: ...

    @property
    def has_expert(self) -> bool: ...

    def draw(self, scenes: Scenes) -> Scenes: ...

    def run(
        self,
        policy: Callable[[], Policy],
        scenes: Scenes,
        operators: Operators | None = None,
        films: bool = True,
    ) -> list[Attempt]: ...

    def run_probes(self, policy: Callable[[], Policy], scenes: Scenes) -> list[Attempt]: ...

    def products(self, scenes: Scenes) -> list[str]: ...

    def conditions(self, scenes: Scenes) -> list[str]: ...

    def reported_success(self, attempt: Attempt) -> bool: ...

    def failure_mode(self, attempt: Attempt) -> str: ...

    def onset(self, attempt: Attempt) -> int | None: ...

    def segments(self, episode: Episode) -> Sequence[tuple[str, str, int, int]]: ...

    def marks(self, scenes: Scenes) -> list[dict[str, tuple[float, float]]]: ...
