"""Where a cycle's report lies in the store, and whether it shows the project as it now is.

Drawing a page is slow, so the account of what runs now is a slot in it, which is filled apart.
"""

import html
import re
from contextlib import suppress

from robot_flywheel.errors import FlywheelError
from robot_flywheel.state.present import present_of, rollback_of
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Cycle, Record
from robot_flywheel.state.steps import current_wait

REPORTS = "reports"
"""Not under `outbox/`: a report has scores that operators must not see."""
_HEAD = 65_536
"""A page's stamp and its slot are within this many bytes of its start."""
_SLOT = re.compile(rb'(<aside id="present"[^>]*>).*?(</aside>)', re.DOTALL)


def page_key(cycle: Cycle) -> str:
    return f"{REPORTS}/cycle-{cycle.number}.html"


def stamp(record: Record, cycle: Cycle) -> str:
    """It changes whenever the page must be drawn again."""
    shown = filter(None, (cycle, rollback_of(record, cycle)))
    return fingerprint(one.model_dump_json() for one in shown)


def needs_page(cycle: Cycle) -> bool:
    """It has closed, or is in its owner's hands."""
    asking = (cycle.stages.get("review"), cycle.stages.get("approval"))
    return bool(cycle.closed_at) or any(one and one.wait for one in asking)


def has_page(project: Project, record: Record, cycle: Cycle) -> bool:
    return stamp(record, cycle).encode() in _head(project, cycle)


def pages_due(project: Project, record: Record) -> list[Cycle]:
    """The latest cycle's, and those that a rollback or a restore has put out of date."""
    undone = {one.release for one in record.decisions if one.action == "rollback"}

    def is_due(cycle: Cycle) -> bool:
        # A page with no slot would go on saying that its incumbent is in production.
        if cycle.incumbent in undone and not _SLOT.search(_head(project, cycle)):
            return True
        may_change = cycle.number == len(record.cycles) or cycle.candidate in undone
        return may_change and not has_page(project, record, cycle)

    return [cycle for cycle in record.cycles if needs_page(cycle) and is_due(cycle)]


def page_is_due(project: Project, record: Record) -> bool:
    return bool(pages_due(project, record))


def situation(record: Record) -> str:
    """A page hides its advice once this is no longer what it was drawn for."""
    wait, alarms = current_wait(record), [one.number for one in record.watch.alarms]
    asked = wait and (wait.awaited, wait.request)
    return fingerprint([len(record.cycles), record.deployment.production, asked, alarms])


def with_present(page: bytes, record: Record) -> bytes:
    tag = f'<p data-situation="{situation(record)}">'
    lines = "".join(f"{tag}{html.escape(line)}</p>" for line in present_of(record).lines).encode()
    return _SLOT.sub(lambda slot: slot[1] + lines + slot[2], page, count=1)


def update_pages(project: Project, record: Record) -> None:
    """Have every stored page open with what runs now."""
    for cycle in record.cycles:
        if with_present(head := _head(project, cycle), record) != head:
            with suppress(FlywheelError, OSError):  # the next run tries again
                put_page(project, cycle, with_present(project.store.get(page_key(cycle)), record))


def put_page(project: Project, cycle: Cycle, page: bytes) -> None:
    key = page_key(cycle)
    if not project.store.put(key, page):
        project.store.swap(key, page, project.store.read(key)[1])


def _head(project: Project, cycle: Cycle) -> bytes:
    try:
        with project.store.open(page_key(cycle)) as page:
            return page.read(_HEAD)
    except (FlywheelError, OSError):  # absent, or unreadable, which must stop no cycle
        return b""
