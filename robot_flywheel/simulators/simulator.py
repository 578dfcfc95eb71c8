"""The simulator seam: a policy and scenes in, episodes out.

To add a kind, put one subclass of `Simulator` in a new file in `kinds/`. It needs `name`, `job`,
`channels`, `open` and `rollout`. A stage that needs another method is skipped if it is missing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias

from robot_flywheel.calibration.ranges import around
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import Fit, SiteLogs
from robot_flywheel.cells.checks.common import Demonstrated, Finding
from robot_flywheel.config.settings import Settings, SimulationSettings
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.drawing import Drawing
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import Unsupported
from robot_flywheel.evaluation.offline_settings import StressSettings
from robot_flywheel.plugins import kinds_in, load_kind
from robot_flywheel.sim.cell import LATENCY, Attempt, Cell
from robot_flywheel.sim.rollout import Viewer
from robot_flywheel.sim.scenes import Range, Scenes

MakePolicy: TypeAlias = Callable[[], Policy]
"""Policies have state, so each batch of scenes gets a new one."""
Rollout: TypeAlias = Callable[[Scenes], list[Attempt]]
"""Runs one batch of scenes. Several run at once, on threads or on Dask's workers."""

INCIDENTS = ("damage", "collision", "near_miss")
_KINDS, _DEFAULT_KIND = "robot_flywheel.simulators.kinds", "mujoco_cell"


class Simulator(ABC):
    name: str
    job: str
    channels: Channels
    action_limits: Mapping[str, Range] = {}
    failure_modes: Mapping[str, str] = {}
    ranges: Mapping[str, Range] = {}
    """The parameters that it randomises."""
    pictures: Mapping[str, tuple[int, int]] = {}
    """The height and width of each camera whose pictures any policy is given."""
    incidents: tuple[str, ...] = INCIDENTS
    """Those that it has a signal for."""
    is_calibrated = False
    """In a calibrated simulator, a policy is told that it is at the site."""
    has_expert = False
    can_follow = False
    has_camera = False

    @classmethod
    @abstractmethod
    def open(cls, source: str, settings: SimulationSettings, folder: Path) -> Self:
        """`source` is `settings.cell` without its kind. Paths start at `folder`."""

    @abstractmethod
    def rollout(self, policy: MakePolicy) -> Rollout:
        """One attempt for each scene, in order. A scene's seed fixes everything random in it.

        Scenes begin in order, the lowest row first. An action that is NaN may end an attempt.
        """

    def project_settings(self) -> dict[str, Any]:
        """The sections of flywheel.yaml that a new project takes from it."""
        return {"job": self.job, "channels": self.channels}

    def named_as(self, channels: Channels) -> Self:
        """One that has no names for its elements takes these, wherever the sizes agree."""
        return self

    def check(self, settings: Settings | None, demonstrated: Demonstrated | None) -> list[Finding]:
        """For `flywheel check`, with the settings of its project if it has one."""
        return [Finding("simulator", "skipped", f"{self.name} opens, and has no `check`.")]

    def draw(self, scenes: Scenes) -> Scenes:
        """Gives each scene a value for each parameter."""
        return scenes.drawn(self.ranges)

    # An expert, for pretraining and for the simulated share of fine-tuning.

    def expert(self, action_noise: float = 0) -> Rollout:
        """With `has_expert`. The noise is a share of its actions' spread, and is not recorded."""
        raise Unsupported(f"{self.name} has no expert.")

    def coach(self, policy: MakePolicy) -> Rollout:
        """The policy drives for stretches, and the expert's actions are recorded (DAgger)."""
        raise Unsupported(f"The expert of {self.name} cannot coach a policy.")

    def follower(self) -> Cell:
        """With `can_follow`: its `pose` and `follow` carry a demonstration into a new scene."""
        raise Unsupported(f"{self.name} cannot multiply demonstrations.")

    # Parameters, for the stress check and for calibration.

    def with_ranges(self, ranges: Mapping[str, Range]) -> Self:
        raise Unsupported(f"The parameters of {self.name} cannot be changed.")

    def hard_scenes(self, scenes: Scenes) -> dict[str, Scenes]:
        """Stress suites of its own, by name."""
        return {}

    def physics_variants(self, settings: StressSettings) -> dict[str, Self]:
        """The same world computed in other ways, by name. A sound policy should not notice."""
        return {}

    @property
    def fingerprint(self) -> str:
        """A calibration is void once this changes."""
        return self.name

    def calibrate(
        self, logs: SiteLogs, earlier: Calibration | None, settings: CalibrationSettings, seed: int
    ) -> Fit:
        """By default: action delay and gain, and observation bias and noise."""
        from robot_flywheel.simulators.distorted import fit_distortions  # it imports this module

        return fit_distortions(self, logs, earlier, settings.episodes_per_robot, seed)

    def calibrated(self, calibration: Calibration, settings: CalibrationSettings) -> "Simulator":
        """As `calibrate` measured the site, with `is_calibrated` set."""
        spans = calibration.ranges.items()
        twin = self.distorted({name: around(span, 1, name == LATENCY) for name, span in spans})
        twin.is_calibrated = True
        return twin

    def distorted(self, ranges: Mapping[str, Range]) -> "Simulator":
        """A copy with these ranges of the values in sim/distortion.py."""
        from robot_flywheel.simulators.distorted import Distorted

        return Distorted(self, ranges)

    def draw_given(self, scenes: Scenes, values: Mapping[str, Floats]) -> Scenes:
        return self.draw(scenes.with_values(values))

    # Cameras, for a trainer that reads video and for training an encoder.

    def filming(self) -> Self:
        """The same, but its episodes keep their `pictures`."""
        return self

    def renderer(self) -> Cell:
        """With `has_camera`: its `sight` renders labelled pictures."""
        raise Unsupported(f"{self.name} has no camera.")

    def viewed(self, policy: MakePolicy, viewer: Viewer) -> Rollout:
        """As `rollout`, for one scene, which `viewer` may draw in each step. For the report."""
        raise Unsupported(f"{self.name} does not render.")

    # Labels, for annotators' first guesses, exports and the report.

    def failure_mode(self, attempt: Attempt) -> str | None:
        return None

    def onset(self, attempt: Attempt) -> int | None:
        """The frame in which a failure first showed."""
        return None

    def segments(self, episode: Episode) -> list[tuple[str, str, int, int]]:
        """Track, name, start and stop, from the channels of a real or simulated episode."""
        return []

    def drawing(self, episode: Episode) -> Drawing | None:
        """For annotators, from the channels of a real or simulated episode."""
        return None


def kind_of(cell: str) -> tuple[str, str]:
    """The kind and the source in `simulation.cell`. With no kind, it names a MuJoCo cell."""
    kind, _, source = cell.partition(":")
    return (kind, source) if kind in kinds_in(_KINDS) else (_DEFAULT_KIND, cell)


def is_mujoco_cell(cell: str) -> bool:
    return kind_of(cell)[1] == cell


def open_simulator(settings: SimulationSettings, folder: Path = Path()) -> Simulator:
    kind, source = kind_of(settings.cell)
    return load_kind(_KINDS, kind, Simulator).open(source, settings, folder)


def simulator_in(settings: Settings, folder: Path, now: Settings | None = None) -> Simulator | None:
    """`now` is flywheel.yaml, if `settings` are a cycle's."""
    simulation = settings.simulation
    if now and simulation and simulation.programs:
        if now.simulation is None:
            return None
        simulation = simulation.but(**{k: getattr(now.simulation, k) for k in simulation.programs})
    if simulation is None:
        return None
    return open_simulator(simulation, folder).named_as(settings.channels)
