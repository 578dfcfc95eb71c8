"""`flywheel check`: a cell by itself, and against the project that uses it."""

from pathlib import Path

from robot_flywheel.cells.conformance import Finding, check_cell
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.errors import InputError
from robot_flywheel.project.checks import UPDATE, check_settings
from robot_flywheel.project.create import follow_cell
from robot_flywheel.project.project import Project


def check_alone(name: str) -> list[Finding]:
    return list(check_cell(load_cell(name), Path(name).resolve()))


def check_project(folder: Path, update: bool = False) -> list[Finding]:
    project = Project(folder)
    if (simulation := project.settings.simulation) is None:
        raise InputError("This project has no simulator, so it has no cell to check.")
    if update:
        follow_cell(project)
        project = Project(folder)
    cell = load_cell(simulation.cell, simulation.ranges, project.folder)
    findings = list(check_cell(cell, (project.folder / simulation.cell).resolve()))
    try:
        check_settings(project, project.record())
    except InputError as error:
        return [*findings, Finding("project", "failed", str(error))]
    if unknown := set(cell.failure_modes) - set(project.settings.taxonomy.failure_modes):
        advice = f"Annotators cannot choose {', '.join(sorted(unknown))}. {UPDATE}"
        return [*findings, Finding("project", "warning", advice)]
    return [*findings, Finding("project", "passed", "flywheel.yaml fits the cell.")]
