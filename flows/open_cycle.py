"""A quarter begins."""

from datetime import UTC, datetime

from prefect import flow

from robot_flywheel.flows.turn import ProjectFolder, turn_on
from robot_flywheel.project.checks import check_settings
from robot_flywheel.project.transitions import opened


@flow(name="open-cycle")
def open_cycle(project: ProjectFolder = ".") -> None:
    """Open a cycle under the settings as they are now, unless one is open."""
    with turn_on(project) as turn:
        if turn.record.open_cycle is None:
            check_settings(turn.project, turn.record)
            settings = turn.project.objects.put(turn.project.settings.model_dump_json().encode())
            record = opened(turn.record, settings, datetime.now(UTC))
            turn.commit(record, "open", f"Cycle {len(record.cycles)} is open.")
