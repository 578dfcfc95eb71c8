"""Settings that are each sound, and yet do not fit the cell or what is stored."""

from pydantic_core import to_json

from robot_flywheel.config.experimental import unavailable
from robot_flywheel.config.settings import SETTINGS_FILE
from robot_flywheel.errors import InputError
from robot_flywheel.plugins import TRAINERS, check_kind
from robot_flywheel.state.action_limits import action_limits
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record

UPDATE = "To follow the cell, run `flywheel check --update`."


def check_settings(project: Project, record: Record) -> None:
    settings, file = project.settings, project.folder / SETTINGS_FILE
    _check_experimental(project, record)
    if settings.simulation:  # MuJoCo is slow to load
        from robot_flywheel.simulators.simulator import open_simulator

        try:
            cell = open_simulator(settings.simulation, project.folder).named_as(settings.channels)
        except InputError as error:
            raise InputError(f"{file}, under simulation: {error}") from None
        if problems := settings.channels.differences(cell.channels, "the project", live=True):
            raise InputError(
                f"The cell {cell.name} does not match {file}: {'; '.join(problems)}. {UPDATE}"
            )
    if settings.finetune.trainer:  # now, and not after weeks of labelling
        check_kind(TRAINERS, settings.finetune.trainer, "trainer")
    action_limits(project)
    # A cycle that closed with nothing stored binds the project to nothing.
    released = min((release.cycle for release in record.releases), default=len(record.cycles) + 1)
    bound = [c for c in record.cycles if not c.after or c.after.episodes or c.number >= released]
    if bound and (record.releases or record.data.episodes):
        first = project.settings_of(bound[0]).channels
        if list(first.observations) != list(settings.channels.observations):
            raise InputError(
                f"{file}: the observation channels were {', '.join(first.observations)} when this "
                "project's data was stored. Put them back, or start a new project."
            )
        if first.camera != settings.channels.camera:
            was = to_json(first.camera).decode()
            raise InputError(
                f"{file}: channels.camera was {was} when this project's data was stored. "
                "Put it back, or start a new project."
            )
        first.require(settings.channels, f"`channels` in {file}")


def _check_experimental(project: Project, record: Record) -> None:
    absent = "robot_flywheel/experimental/ is not installed. Install robot-flywheel again, or"
    if names := ", ".join(unavailable(project.settings)):
        file = project.folder / SETTINGS_FILE
        raise InputError(f"{file} turns on {names}, but {absent} set that to false.")
    cycle = record.open_cycle
    if cycle and (names := ", ".join(unavailable(project.settings_of(cycle)))):
        raise InputError(
            f"Cycle {cycle.number} opened with {names} on, but {absent} run `flywheel cancel`."
        )
