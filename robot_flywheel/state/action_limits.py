"""The limits that robots keep actions within, and telling the robots of them."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from robot_flywheel.envs.source import KIND, file_of, in_full
from robot_flywheel.errors import InputError
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Record
from robot_flywheel.store.base import Conflict
from robot_flywheel.store.project_file import PROJECT_FILE, Bounds, ProjectFile
from robot_flywheel.store.selection import read_to_replace


def action_limits(project: Project) -> dict[str, Bounds]:
    """The tighter of the cell's range and `evaluation.shadow.limits`, as flywheel.yaml is now."""
    from robot_flywheel.evaluation.shadow import check_limit_names
    from robot_flywheel.simulators.simulator import simulator_in  # MuJoCo is slow to load

    settings, simulator = project.settings, simulator_in(project.settings, project.folder)
    shadow, names = settings.evaluation.shadow, settings.channels.action.names
    check_limit_names(shadow, names)
    of_cell = simulator.action_limits if simulator else {}
    limits = {}
    for name in [name for name in names if name in of_cell or name in shadow.limits]:
        low, high = of_cell.get(name, (-np.inf, np.inf))
        if given := shadow.limits.get(name):
            low = low if given.low is None else max(low, given.low)
            high = high if given.high is None else min(high, given.high)
            if low > high:
                raise InputError(
                    f"evaluation.shadow.limits leaves {name} no value within the cell's range, "
                    f"{of_cell[name][0]:g} to {of_cell[name][1]:g}. Check its unit."
                )
        limits[name] = Bounds(
            low=_inward(low, np.inf),
            high=_inward(high, -np.inf),
            step=given.step if given else None,
        )
    return limits


def limits_are_stale(project: Project, record: Record) -> bool:
    published, _ = read_to_replace(project.store, PROJECT_FILE, ProjectFile)
    return (published.id, published.inputs) != (_public_id(record), _inputs(project))


def publish_limits(project: Project, record: Record) -> None:
    """Unsound settings must not hold up a rollback, so with them the earlier limits stay."""
    before, tag = read_to_replace(project.store, PROJECT_FILE, ProjectFile)
    after = before.but(id=_public_id(record))
    with suppress(InputError):
        after = after.but(action_limits=action_limits(project), inputs=_inputs(project))
    if after != before:
        with suppress(Conflict):  # whoever took the lease has written it
            project.store.swap(PROJECT_FILE, after.model_dump_json(indent=2).encode(), tag)


def _public_id(record: Record) -> str:
    """The record's own id is the secret behind the codes of trials."""
    return fingerprint([record.id])


def _inputs(project: Project) -> str:
    """What the limits follow from, without loading the cell."""
    settings, source = project.settings, b""
    cell = settings.simulation.cell if settings.simulation else ""
    env = cell.removeprefix(f"{KIND}:")
    with suppress(OSError, InputError):  # a built-in cell is no file
        file = file_of(in_full(env, project.folder)) if env != cell else cell
        source = (project.folder / Path(file or "").expanduser()).read_bytes()
    return fingerprint([cell, source, settings.channels.action, settings.evaluation.shadow.limits])


def _inward(bound: float, inside: float) -> float | None:
    """Actions are float32, in which the nearest number to a limit of 0.1 is over it."""
    if not np.isfinite(bound):
        return None
    nearest = np.float32(bound)
    is_outside = float(nearest) < bound if inside > 0 else float(nearest) > bound
    return float(np.nextafter(nearest, np.float32(inside))) if is_outside else bound
