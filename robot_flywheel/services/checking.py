"""`flywheel check`: a simulator by itself, and against the project that uses it."""

from pathlib import Path
from typing import Any

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cells.checks.common import Demonstrated, Finding
from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.consistency import UPDATE, check_settings
from robot_flywheel.operations.create import follow_cell
from robot_flywheel.schema import validate
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.follow import DemonstrationFollower
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.simulator import Simulator, open_simulator
from robot_flywheel.state.project import Project
from robot_flywheel.store import folders
from robot_flywheel.training_set.demonstrations import as_sources, demonstrations, uses_expert


def check_alone(cell: str, **simulation: Any) -> list[Finding]:
    """The arguments are as under `simulation` in flywheel.yaml."""
    settings = validate(SimulationSettings, {"cell": cell, **simulation}, "The simulator")
    return open_simulator(settings).check(None, None)


def check_project(folder: Path, update: bool = False) -> list[Finding]:
    project = Project(folder)
    if (simulation := project.settings.simulation) is None:
        raise InputError("This project has no simulator, so it has no cell to check.")
    if update:
        follow_cell(project)
        project = Project(folder)
    simulator = open_simulator(simulation, project.folder)
    findings = simulator.check(project.settings, _demonstrated(project, simulator))
    try:
        check_settings(project, project.record())
    except InputError as error:
        return [*findings, Finding("project", "failed", str(error))]
    if unknown := set(simulator.failure_modes) - set(project.settings.taxonomy.failure_modes):
        advice = f"Annotators cannot choose {', '.join(sorted(unknown))}. {UPDATE}"
        return [*findings, Finding("project", "warning", advice)]
    return [*findings, Finding("project", "passed", "flywheel.yaml fits the simulator.")]


def _demonstrated(project: Project, simulator: Simulator) -> Demonstrated | None:
    """Runs the project's demonstrations in some scenes, if they are what it learns from."""
    if uses_expert(simulator, project.settings) or not simulator.can_follow:
        return None
    cell = simulator.follower()
    if cell.channels != project.settings.channels:  # the check of the project says so
        return None
    record = project.record()
    if unread(project, record, [folders.RECORDINGS]):  # as `advance` will find them
        record = ingest_recordings(project, record).record
    data = ProjectData(project, record)
    if not (shown := demonstrations(data.catalogue, data.consensus)):
        return None

    def run(scenes: Scenes) -> list[Attempt]:
        sources = as_sources(cell, shown, data.consensus)
        return Run(cell, intervener=DemonstrationFollower(cell, sources))(scenes) if sources else []

    return run
