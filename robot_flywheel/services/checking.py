"""`flywheel check`: a cell by itself, and against the project that uses it."""

from collections.abc import Callable
from pathlib import Path

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cells.conformance import Finding, check_cell
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.consistency import UPDATE, check_settings
from robot_flywheel.operations.create import follow_cell
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.follow import DemonstrationFollower
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell
from robot_flywheel.simulators.simulator import is_mujoco_cell
from robot_flywheel.state.project import Project
from robot_flywheel.store import folders
from robot_flywheel.training_set.demonstrations import as_sources, demonstrations, uses_expert


def check_alone(name: str) -> list[Finding]:
    return list(check_cell(load_cell(name), Path(name).resolve()))


def check_project(folder: Path, update: bool = False) -> list[Finding]:
    project = Project(folder)
    if (simulation := project.settings.simulation) is None:
        raise InputError("This project has no simulator, so it has no cell to check.")
    if not is_mujoco_cell(simulation.cell):
        raise InputError(f"`check` tests MuJoCo cells, and {simulation.cell} is another kind.")
    if update:
        follow_cell(project)
        project = Project(folder)
    cell = load_cell(simulation.cell, simulation.ranges, project.folder)
    file = (project.folder / simulation.cell).resolve()
    findings = list(check_cell(cell, file, _demonstrated(project, cell)))
    try:
        check_settings(project, project.record())
    except InputError as error:
        return [*findings, Finding("project", "failed", str(error))]
    if unknown := set(cell.failure_modes) - set(project.settings.taxonomy.failure_modes):
        advice = f"Annotators cannot choose {', '.join(sorted(unknown))}. {UPDATE}"
        return [*findings, Finding("project", "warning", advice)]
    return [*findings, Finding("project", "passed", "flywheel.yaml fits the cell.")]


def _demonstrated(project: Project, cell: Cell) -> Callable[[Scenes], list[Attempt]] | None:
    """Runs the project's demonstrations in some scenes, if they are what it learns from."""
    if uses_expert(MujocoCell(cell), project.settings) or not cell.can_follow:
        return None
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
