"""The whole loop: the simulated site and the flywheel take turns."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from operator import not_
from pathlib import Path
from typing import Any

from pydantic import Field

from robot_flywheel import progress
from robot_flywheel.charts.success_by_quarter import draw_trend
from robot_flywheel.config.settings import SETTINGS_FILE
from robot_flywheel.demo.exploring import SHIFTS, exploring_settings
from robot_flywheel.demo.true_rates import NOTEBOOK, measuring
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.inbox.deliver import deliver
from robot_flywheel.operations.create import cell_settings, create_from, create_project, merged
from robot_flywheel.operations.lerobot import DeployedPolicy
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.robot.adapter_pool import reusing_adapters
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.services.environment import ignore_profile
from robot_flywheel.services.unserved import mirrored_meanwhile
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.sim_site.site import Site
from robot_flywheel.stage.figures import metrics_of
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Cycle
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing
from robot_flywheel.store.local import LocalStore
from robot_flywheel.tracking.sync import tracking_uri

TRUE_SCENES = 2000
_SHOWN = Origin(purpose="demonstration")
_SETTINGS: dict[str, Any] = {"evaluation": {"canary_share": 0.5, "ask_if_inconclusive": False}}
_ANNOTATORS = {"sound_error": 0.15, "faulty_error": 0.45}
"""A check covers the failure mode too, which even this site's careful annotators misname."""
_QUICK: dict[str, dict[str, int]] = {
    "pretrain": {"episodes": 500, "steps": 2000},
    "finetune": {"steps": 800},
    "calibration": {"episodes_per_robot": 16},
    "triage": {"label_budget": 40, "correction_budget": 20},
    "evaluation": {"sim_episodes": 250},
}
"""The most that a quick demo does. A simulator's own settings may be smaller."""
_QUICK_PRODUCTION = 250


class Setup(Frozen):
    """What a demo was started with, so that it is only ever resumed as itself."""

    format_version: int = 1
    seed: int
    quick: bool
    site: SiteDescription
    policy: Path | None = Field(None, exclude_if=not_, description="A LeRobot checkpoint, as v1.")
    explore: bool = Field(False, exclude_if=not_, description="With exploration on.")
    outcomes_only: bool = Field(False, exclude_if=not_, description="With that, and no people.")

    @property
    def explores(self) -> bool:
        return self.explore or self.outcomes_only

    @property
    def episodes_per_quarter(self) -> int:
        episodes = self.site.episodes_per_quarter
        return min(episodes, _QUICK_PRODUCTION) if self.quick else episodes

    @property
    def is_small(self) -> bool:
        """An environment's episodes, or an adapter's, cost ten times as much, so it runs fewer."""
        return self.quick or self.site.cell is None or self.policy is not None


class Quarter(Frozen):
    quarter: int
    version: str
    true_success: float
    figures: dict[str, float]
    """The flywheel's own. Empty for the quarter after the last cycle."""
    conclusion: str | None


class Explored(Frozen):
    """In all the cycles, as the flywheel estimated it."""

    episodes: int
    extra_failures: float


class DemoResult(Frozen):
    simulated: bool = True
    project: str
    sim_success: float | None
    """The first release's."""
    releases: list[Quarter]
    exploration: Explored | None = Field(None, exclude_if=not_)
    chart: str
    tracking_uri: str


def demo_settings(setup: Setup) -> dict[str, Any]:
    sized = merged(cell_settings(**setup.site.simulation), _SETTINGS)
    for name, limits in _QUICK.items() if setup.quick else ():
        own = sized.get(name, {})
        sized[name] = own | {key: min(most, own.get(key, most)) for key, most in limits.items()}
    if setup.policy:  # it decides how long it is fine-tuned
        sized.pop("finetune", None)
    if setup.is_small:  # a day's canary gives a little under 500 pairs
        sized = merged(sized, {"evaluation": {"max_canary_pairs": 500 if setup.quick else 450}})
    sized["labels"] = {"experts": [setup.site.adjudicator.name], **_ANNOTATORS}
    if not setup.site.cell_in(1).has_expert:  # operators drive as the expert would
        sized["triage"] = sized.get("triage", {}) | {"correction_budget": 0}
    if setup.explores:
        sized = merged(sized, exploring_settings(setup.episodes_per_quarter, setup.outcomes_only))
    return sized | {"seed": setup.seed}


def _explored(cycles: Sequence[Cycle]) -> Explored:
    totals = {
        name: sum(cycle.metrics.get(f"exploration_{name}", 0) for cycle in cycles)
        for name in Explored.model_fields
    }
    return Explored(**totals)


def _releases(cycles: Sequence[Cycle]) -> list[tuple[int, str, Cycle | None]]:
    """The one in production in each quarter that had any, and in the one after the last."""
    last = cycles[-1]
    after = last.number + 1, last.candidate if last.deploys else last.incumbent, None
    ran = [*((cycle.number, cycle.incumbent, cycle) for cycle in cycles), after]
    return [(number, version, cycle) for number, version, cycle in ran if version]


class Demo:
    def __init__(
        self, folder: Path, setup: Setup, demonstrations: Path | None = None, **settings: Any
    ) -> None:
        """`settings` replace sections of a new project's settings."""
        ignore_profile()
        self.folder, self.setup = folder.resolve(), setup
        self.true_scenes = TRUE_SCENES // 4 if setup.is_small else TRUE_SCENES
        self._notebook = LocalStore(self.folder / NOTEBOOK)
        try:
            stored, tag = self._notebook.read("setup.json")
        except Missing:
            if folder.is_file() or (folder.exists() and any(folder.iterdir())):
                raise InputError(f"{folder} is in use. Give the demo a new folder.") from None
            stored, tag = b"", None
        if not (folder / SETTINGS_FILE).exists():
            self.project = self._create(demonstrations, tag, settings)
            return
        begun = parse_json(Setup, stored, str(folder))
        # As it would be stored: JSON turns a fault's numbered keys into text.
        asked = parse_json(Setup, setup.model_dump_json().encode(), str(folder))
        if differ := [name for name, value in asked if value != getattr(begun, name)]:
            raise InputError(
                f"{folder} holds a demo that was started with another {' and '.join(differ)}. "
                "Repeat its options to resume it, or give this one a new folder."
            )
        self.project = Project(folder)
        if demonstrations:
            deliver(self.project, [demonstrations], _SHOWN, None, None)

    def _create(self, shown: Path | None, tag: str | None, settings: dict[str, Any]) -> Project:
        """`tag` is of the setup of a demo that never began, which this one replaces."""
        setup = self.setup
        if not (shown or setup.policy or setup.site.cell_in(1).has_expert):
            raise InputError(
                "The simulator has no expert. Give demonstrations with --from DATASET, or a "
                "LeRobot checkpoint with --policy."
            )
        if setup.explores and not setup.site.end_of_line_check:
            raise InputError("Exploration needs results. Set end_of_line_check in the site file.")
        policy = DeployedPolicy(setup.policy) if setup.policy else None
        self._notebook.swap("setup.json", setup.model_dump_json().encode(), tag)
        given = demo_settings(setup) | settings
        if not (shown or policy):
            return create_project(self.folder, **given)
        return create_from(self.folder, shown or [], _SHOWN, policy=policy, **given)[0]

    def site(self, quarter: int) -> Site:
        description = self.setup.site.but(episodes_per_quarter=self.setup.episodes_per_quarter)
        adapter = self.project.settings.outside.adapter_in(self.folder)
        stores = self.project.store, self._notebook
        shifts = SHIFTS if self.setup.explores else 1
        return Site(description, quarter, self.setup.seed, *stores, adapter, shifts)

    def run(self, cycles: int) -> DemoResult:
        setup = self.setup
        background = measuring(self.folder, setup.site, setup.seed, TRUE_SCENES)
        with mirrored_meanwhile(self.project), reusing_adapters():
            # A small demo's rates take less time than starting a process.
            with nullcontext() if setup.is_small else background as ask:
                while sum(bool(one.closed_at) for one in self.project.record().cycles) < cycles:
                    self.run_cycle(ask)
            result = self._result(cycles)
        self.advance()  # MLflow may be behind, if the last run was cut short
        return result

    def run_cycle(self, ask: Callable[[int, str], None] | None = None) -> None:
        """`ask` is told each quarter and release whose true rate is likely to be wanted."""
        record = self.project.record()
        quarter = len(record.cycles) + (record.open_cycle is None)
        progress.console.rule(f"Quarter {quarter}")
        status = self.advance(open_next=True)
        while status.waiting_for or status.busy:
            if ask and (cycle := self.project.record().open_cycle):
                for number, version in enumerate((cycle.incumbent, cycle.candidate), quarter):
                    if version:
                        ask(number, version)
            self.answer(status)
            status = self.advance()

    def advance(self, open_next: bool = False) -> ProjectStatus:
        return advance_project(self.folder, open_next)

    def answer(self, status: ProjectStatus) -> None:
        """The site does what it is asked."""
        if status.busy or status.refused or status.cycle is None:
            raise FlywheelError(" ".join(status.refused) or status.message)
        site, name = self.site(status.cycle), Path(status.request or "").name
        before = [self.project.store.list(door) for door in folders.INBOXES]
        with progress.busy(f"The simulated site is working on {status.waiting_for}"):
            if status.waiting_for == "trials":
                site.run_trials(f"{folders.TRIALS}/{name}")
            elif status.waiting_for == "canary":
                site.run_canary()
            elif status.request:
                site.answer_batch(f"{folders.BATCHES}/{name}")
            else:
                site.produce()
        if before == [self.project.store.list(door) for door in folders.INBOXES]:
            raise FlywheelError(f"The simulated site has nothing more to deliver. {status.message}")

    def _result(self, count: int) -> DemoResult:
        record = self.project.record()
        cycles = record.cycles[:count]
        if not (ran := _releases(cycles)):
            raise FlywheelError(f"No policy reached the site. {cycles[0].reason}")
        quarters = []
        with progress.bar("Measuring the simulated site's true rates", len(ran)) as advance:
            for number, version, cycle in ran:
                quarter = Quarter(
                    quarter=number,
                    version=version,
                    true_success=self.site(number).true_success(version, self.true_scenes),
                    figures=cycle.metrics if cycle else {},
                    conclusion=cycle and cycle.conclusion,
                )
                quarters.append(quarter)
                advance(1)
        chart = self.folder / "success-by-quarter.png"
        chart.write_bytes(
            draw_trend(cycles, {one.quarter: (one.version, one.true_success) for one in quarters})
        )
        first = cycles[0].metrics if cycles[0].incumbent else metrics_of(cycles[0], "simulation")
        return DemoResult(
            project=str(self.folder),
            sim_success=first.get("sim_success_rate"),
            releases=quarters,
            exploration=_explored(cycles) if self.setup.explores else None,
            chart=str(chart),
            tracking_uri=tracking_uri(self.project),
        )
