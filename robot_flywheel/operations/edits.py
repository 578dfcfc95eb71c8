"""What edits to flywheel.yaml mean for the open cycle, whose settings are frozen."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from robot_flywheel.config.settings import Settings
from robot_flywheel.schema import parse_json
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record

_BUDGETS = ("label_budget", "correction_budget")
_NOT_FROZEN = (
    *("store", "recordings", "collect.purpose", "collect.splits"),
    *("taxonomy", "labels", "outside", "watch", "exploration"),
)
"""These are read from the file each time."""


class Edits(NamedTuple):
    lowered: dict[str, int]
    """The budgets that the cycle has yet to take up."""
    deferred: list[str]
    """The other edited settings, which apply from the next cycle."""


def edits_in(project: Project, record: Record) -> Edits:
    """Since the cycle opened. What it was opened with in place of the file's values is no edit."""
    if (cycle := record.open_cycle) is None:
        return Edits({}, [])
    frozen, then, now = project.settings_of(cycle), _file_then(project, record), project.settings
    if now in (then, frozen):
        return Edits({}, [])
    own, old, new = (dict(_flat(one.model_dump(mode="json"))) for one in (frozen, then, now))
    edited = [key for key in old | new if new.get(key) not in (old.get(key), own.get(key))]
    asking = "labels" not in cycle.stages or cycle.stages["labels"].wait
    keys = {f"triage.{name}": name for name in _BUDGETS if asking}
    lowered = {keys[key]: new[key] for key in edited if key in keys and new[key] < own[key]}
    programs = frozen.simulation.programs if frozen.simulation else ()
    live = tuple(f"{key}." for key in (*_NOT_FROZEN, *(f"simulation.{one}" for one in programs)))
    deferred = [k for k in edited if keys.get(k) not in lowered and not f"{k}.".startswith(live)]
    return Edits(lowered, deferred)


def with_lowered(project: Project, record: Record, budgets: dict[str, int]) -> Record:
    cycle = record.cycles[-1]
    frozen, then = (
        project.objects.put(one.but(triage=one.triage.but(**budgets)).model_dump_json().encode())
        for one in (project.settings_of(cycle), _file_then(project, record))
    )
    # A waiting stage is due once its inputs differ from those that it saw.
    stages = {name: one.but(inputs="") if one.wait else one for name, one in cycle.stages.items()}
    record = record.with_cycle(cycle.but(settings=frozen, stages=stages))
    return record.but(overridden=record.overridden | {frozen: then}) if frozen != then else record


def _file_then(project: Project, record: Record) -> Settings:
    digest = record.cycles[-1].settings
    stored = project.objects.get(record.overridden.get(digest, digest))
    return parse_json(Settings, stored, f"The settings of cycle {len(record.cycles)}")


def _flat(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
