"""Where a cycle's report lies in the store, and whether it shows the cycle as it now is."""

from robot_flywheel.errors import FlywheelError
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Cycle, Record

REPORTS = "reports"
"""Not under `outbox/`: a report has scores that operators must not see."""
_HEAD = 512
"""A page's stamp is within this many bytes of its start."""


def page_key(cycle: Cycle) -> str:
    return f"{REPORTS}/cycle-{cycle.number}.html"


def stamp(cycle: Cycle) -> str:
    return fingerprint([cycle.model_dump_json()])


def needs_page(cycle: Cycle) -> bool:
    """It has closed, or is in its owner's hands."""
    asking = (cycle.stages.get("review"), cycle.stages.get("approval"))
    return bool(cycle.closed_at) or any(one and one.wait for one in asking)


def has_page(project: Project, cycle: Cycle) -> bool:
    try:
        with project.store.open(page_key(cycle)) as page:
            return stamp(cycle).encode() in page.read(_HEAD)
    except (FlywheelError, OSError):  # absent, or unreadable, which must stop no cycle
        return False


def page_is_due(project: Project, record: Record) -> bool:
    return any(needs_page(one) and not has_page(project, one) for one in record.cycles[-1:])


def put_page(project: Project, cycle: Cycle, page: bytes) -> None:
    key = page_key(cycle)
    if not project.store.put(key, page):
        project.store.swap(key, page, project.store.read(key)[1])
