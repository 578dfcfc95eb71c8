"""The project as it will be once its inboxes are read. Nothing is stored, and no lease is taken."""

from collections.abc import Callable
from copy import copy
from functools import partial

from robot_flywheel.inbox.deliveries import IntakeResult
from robot_flywheel.inbox.intake import ingest_labels, ingest_outcomes, ingest_recordings
from robot_flywheel.inbox.listing import unread
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store
from robot_flywheel.store.objects import Objects, digest_of


class _Unsaved(Objects):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._held: dict[str, bytes] = {}

    def put(self, data: bytes) -> str:
        self._held[digest := digest_of(data)] = data
        return digest

    def get(self, digest: str) -> bytes:
        return self._held[digest] if digest in self._held else super().get(digest)


def with_deliveries(project: Project, record: Record) -> tuple[Project, Record]:
    project = copy(project)
    project.objects = _Unsaved(project.store)
    readers: dict[str, Callable[[Project, Record], IntakeResult]] = {
        # Encoding video takes minutes, and changes no outcome.
        folders.RECORDINGS: partial(ingest_recordings, encode=False),
        folders.LABELS: ingest_labels,
        folders.OUTCOMES: ingest_outcomes,
    }
    for inbox, read in readers.items():
        if unread(project, record, [inbox]):
            record = read(project, record).record
    return project, record
