"""The whole loop: the simulated site and the flywheel take turns."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from robot_flywheel import progress
from robot_flywheel.charts.success_by_quarter import draw_trend
from robot_flywheel.config.settings import SETTINGS_FILE
from robot_flywheel.demo.true_rates import NOTEBOOK, measuring
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.inbox.deliver import deliver
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.services.environment import ignore_profile
from robot_flywheel.services.unserved import mirrored_meanwhile
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.sim_site.site import Site
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Cycle
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing
from robot_flywheel.store.local import LocalStore
from robot_flywheel.tracking.sync import tracking_uri

TRUE_SCENES = 2000
_GATE = {"canary_share": 0.5, "ask_if_inconclusive": False}
_SETTINGS: dict[str, Any] = {"evaluation": _GATE}
_ANNOTATORS = {"sound_error": 0.15, "faulty_error": 0.45}
"""A check covers the failure mode too, which even this site's careful annotators misname."""
_QUICK: dict[str, Any] = {
    "pretrain": {"episodes": 500, "steps": 2000},
    "finetune": {"steps": 800},
    "calibration": {"episodes_per_robot": 16},
    "triage": {"label_budget": 40, "correction_budget": 20},
    "evaluation": _GATE | {"sim_episodes": 250},
}


class Setup(Frozen):
    """What a demo was started with, so that it is only ever resumed as itself."""

    format_version: int = 1
    seed: int
    quick: bool
    site: SiteDescription

    @property
    def is_small(self) -> bool:
        """An environment's episodes cost ten times a cell's, so its demo runs fewer."""
        return self.quick or self.site.cell is None


class Quarter(Frozen):
    quarter: int
    version: str
    true_success: float
    figures: dict[str, float]
    """The flywheel's own. Empty for the quarter after the last cycle."""
    conclusion: str | None


class DemoResult(Frozen):
    simulated: bool = True
    project: str
    sim_success: float
    releases: list[Quarter]
    chart: str
    tracking_uri: str


def demo_settings(setup: Setup) -> dict[str, Any]:
    sized = cell_settings(**setup.site.simulation)
    for name, section in (_QUICK if setup.quick else _SETTINGS).items():
        sized[name] = {**sized.get(name, {}), **section}
    sized["evaluation"] |= {"max_canary_pairs": 500} if setup.is_small else {}
    sized["labels"] = {"experts": [setup.site.adjudicator.name], **_ANNOTATORS}
    if not setup.site.cell_in(1).has_expert:  # operators drive as the expert would
        sized["triage"] = sized.get("triage", {}) | {"correction_budget": 0}
    return sized | {"seed": setup.seed}


def _releases(cycles: Sequence[Cycle]) -> list[str | None]:
    """The one in production in each quarter, and in the one after the last."""
    last = cycles[-1]
    after = last.candidate if last.deploys else last.incumbent
    return [*(cycle.incumbent for cycle in cycles), after]


class Demo:
    def __init__(
        self, folder: Path, setup: Setup, demonstrations: Path | None = None, **settings: Any
    ) -> None:
        """`settings` replace sections of a new project's settings."""
        ignore_profile()
        self.folder, self.setup = folder.resolve(), setup
        has_expert = setup.site.cell_in(1).has_expert
        if not (has_expert or demonstrations or (folder / SETTINGS_FILE).exists()):
            raise InputError(
                "The simulator has no expert. Give demonstrations with --from DATASET."
            )
        self._notebook = LocalStore(self.folder / NOTEBOOK)
        try:
            begun = parse_json(Setup, self._notebook.get("setup.json"), str(folder))
        except Missing:
            if folder.is_file() or (folder.exists() and any(folder.iterdir())):
                raise InputError(f"{folder} is in use. Give the demo a new folder.") from None
            self._notebook.put("setup.json", setup.model_dump_json().encode())
        else:
            if differ := [name for name, value in setup if value != getattr(begun, name)]:
                raise InputError(
                    f"{folder} holds a demo that was started with another {' and '.join(differ)}. "
                    "Repeat its options to resume it, or give this one a new folder."
                )
        if not (folder / SETTINGS_FILE).exists():
            create_project(folder, **demo_settings(setup) | settings)
        self.project = Project(folder)
        if demonstrations:
            deliver(self.project, [demonstrations], Origin(purpose="demonstration"), None, None)

    def site(self, quarter: int) -> Site:
        description = self.setup.site
        if self.setup.quick:
            description = description.but(episodes_per_quarter=250)
        return Site(description, quarter, self.setup.seed, self.project.store, self._notebook)

    def run(self, cycles: int) -> DemoResult:
        setup = self.setup
        background = measuring(self.folder, setup.site, setup.seed, TRUE_SCENES)
        with mirrored_meanwhile(self.project):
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

    def _true_success(self, quarter: int, version: str | None) -> float:
        scenes = TRUE_SCENES // 4 if self.setup.is_small else TRUE_SCENES
        return self.site(quarter).true_success(str(version), scenes)

    def _result(self, count: int) -> DemoResult:
        record = self.project.record()
        cycles = record.cycles[:count]
        if cycles[0].incumbent is None:
            raise FlywheelError(f"No policy reached the site. {cycles[0].reason}")
        ran, quarters = _releases(cycles), []
        with progress.bar("Measuring the simulated site's true rates", len(ran)) as advance:
            for number, (version, cycle) in enumerate(zip(ran, [*cycles, None], strict=True), 1):
                quarter = Quarter(
                    quarter=number,
                    version=version,
                    true_success=self._true_success(number, version),
                    figures=cycle.metrics if cycle else {},
                    conclusion=cycle and cycle.conclusion,
                )
                quarters.append(quarter)
                advance(1)
        chart = self.folder / "success-by-quarter.png"
        chart.write_bytes(
            draw_trend(cycles, {one.quarter: (one.version, one.true_success) for one in quarters})
        )
        return DemoResult(
            project=str(self.folder),
            sim_success=cycles[0].metrics["sim_success_rate"],
            releases=quarters,
            chart=str(chart),
            tracking_uri=tracking_uri(self.project),
        )
