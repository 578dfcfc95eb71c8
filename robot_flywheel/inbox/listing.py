"""What lies in the inboxes, seen without opening a file."""

from collections.abc import Sequence
from posixpath import basename

from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import PLAN, Record
from robot_flywheel.store import folders
from robot_flywheel.store.base import Entry, Store

_STRAY_STARTS = (".", "~")
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload")
_STRAY_ENDS = (*_UNFINISHED, "~", ".lock", ".lck", ".swp", ".bak", ".md", "_$folder$", "/")
_STRAY_NAMES = ("thumbs.db", "desktop.ini")


def deliveries(store: Store, folder: str) -> list[Entry]:
    """The folder's files, less what editors, browsers and file managers leave behind."""
    return [entry for entry in store.list(folder) if not is_stray(entry.key)]


def is_stray(key: str) -> bool:
    parts = key.lower().split("/")
    return (
        any(part.startswith(_STRAY_STARTS) or part == "__macosx" for part in parts)
        or key.lower().endswith(_STRAY_ENDS)
        or basename(key).lower() in _STRAY_NAMES
    )


def retry_fingerprint(project: Project, record: Record, inbox: str) -> str:
    """A digest of everything besides the file that could make a refused file acceptable."""
    settings = project.settings
    if inbox == folders.RECORDINGS:
        return fingerprint([settings.channels, settings.collect, settings.recordings])
    stages = (stage for cycle in record.cycles for stage in cycle.stages.values())
    plans = sum(name.endswith(PLAN) for stage in stages for name in stage.outputs)
    return fingerprint([settings.taxonomy, record.data.catalogue, plans])


def unread(project: Project, record: Record, among: Sequence[str] = folders.INBOXES) -> list[str]:
    """The inboxes that have changed, or whose refused files may now be acceptable."""
    changed = []
    for inbox in among:
        entries, last = deliveries(project.store, inbox), record.intake.get(inbox)
        if last is None:
            stale = bool(entries)
        else:
            retry = last.refused and last.context != retry_fingerprint(project, record, inbox)
            stale = bool(retry) or last.listing != fingerprint(entries)
        if stale:
            changed.append(inbox)
    return changed
