"""Which of Label Studio's annotations are current, after exports that may come in any order.

An export shows a project at one moment. So an annotation that a later export lacks was deleted, and
an earlier export changes nothing, whenever it is delivered.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from robot_flywheel.schema import Frozen
from robot_flywheel.store.objects import digest_of

UNDATED = datetime.min.replace(tzinfo=UTC)


class Task(NamedTuple):
    """Two servers use the same ids, so an id alone names nothing."""

    batch: str | None
    episode: str
    id: int | None
    project: int | None


class Version(NamedTuple):
    """An annotation as one export shows it."""

    key: str
    """The same in every export."""
    task: Task
    updated: datetime
    answers: str
    """A digest."""


class Snapshot(NamedTuple):
    versions: tuple[Version, ...]
    """Oldest first."""
    tasks: tuple[tuple[Task, datetime], ...]
    """With when each last changed, which deleting an annotation does too."""
    made: datetime | None = None
    """If the export says."""
    pulled: bool = False
    """Then it holds the whole project. One made by hand may have been cut into parts."""

    @property
    def clock(self) -> datetime:
        """It was made no earlier than this."""
        times = [one.updated for one in self.versions] + [time for _, time in self.tasks]
        return max([self.made or UNDATED, *times])

    @property
    def digest(self) -> str:
        shown = sorted(one.key + one.answers for one in self.versions)
        return digest_of(" ".join([*shown, self.clock.isoformat()]).encode())


class Known(NamedTuple):
    version: Version
    source: int
    """Shared by the annotations that have been seen to be of one project."""
    deleted: bool = False


class History(Frozen):
    known: dict[str, Known] = {}
    clocks: dict[int, datetime] = {}
    """That of each source's newest export."""
    pulls: dict[str, datetime] = {}
    """That of each project's newest pull."""
    taken: tuple[str, ...] = ()
    """Digests of the snapshots."""


class Changes(NamedTuple):
    answered: list[Version]
    """New, changed or back."""
    deleted: list[str]


class AnnotationSync:
    """Takes exports one at a time, after those of `history`."""

    def __init__(self, history: History) -> None:
        self._known, self._clocks = dict(history.known), dict(history.clocks)
        self._pulls, self._taken = dict(history.pulls), dict.fromkeys(history.taken)

    @property
    def history(self) -> History:
        return History(
            known=self._known, clocks=self._clocks, pulls=self._pulls, taken=tuple(self._taken)
        )

    def take(self, export: Snapshot) -> Changes:
        projects = {f"{task.batch}/{task.project}" for task, _ in export.tasks}
        pulled = min((self._pulls.get(one, UNDATED) for one in projects), default=UNDATED)
        if (digest := export.digest) in self._taken or export.clock < pulled:
            return Changes([], [])
        self._taken[digest] = None
        self._pulls |= dict.fromkeys(projects if export.pulled else (), export.clock)
        sources, source = self._sources_of(export), len(self._taken)
        before = {key: one for key, one in self._known.items() if one.source in sources}
        clock = max((self._clocks.pop(one) for one in sources), default=UNDATED)
        self._clocks[source] = max(clock, export.clock)
        self._known |= {key: one._replace(source=source) for key, one in before.items()}

        shown = {one.key: one for one in export.versions}
        lacks = {k: one.version for k, one in before.items() if k not in shown and not one.deleted}
        older = _is_older(export, before, lacks, clock)
        theirs, ours = {one.version.task[:2] for one in before.values()}, _episodes(export)
        changes = Changes([], [])
        for key, version in shown.items():
            last = self._known.get(key)
            if last and (version.updated, not older) <= (last.version.updated, False):
                continue
            # One that a newer export lacked was deleted, unless that export was only a part.
            stands = not older or (not last.deleted if last else _is_part(theirs, ours))
            self._known[key] = Known(version, source, not stands)
            if stands and (not last or last.deleted or last.version.answers != version.answers):
                changes.answered.append(version)
        if not older:
            standing = {one.version.task[:2] for one in before.values() if not one.deleted}
            whole = export.pulled or not _is_part(ours, standing)
            for key, version in lacks.items():
                if whole or version.task[:2] in ours:
                    self._known[key] = Known(version, source, deleted=True)
                    changes.deleted.append(key)
        return changes

    def _sources_of(self, export: Snapshot) -> set[int]:
        """Two vendors may label one batch on two servers, and neither deletes the other's work."""
        keys, answered = {one.key for one in export.versions}, {one.task for one in export.versions}
        tasks = {
            task[:3]: task.project
            for task, _ in export.tasks
            if task.id is not None and (export.pulled or task not in answered)
        }
        batches = {(task.batch, task.project) for task, _ in export.tasks if export.pulled}

        def is_shown(task: Task) -> bool:
            projects = {task.project, tasks.get(task[:3])} - {None}
            return (task[:3] in tasks and len(projects) < 2) or (
                task.batch,
                task.project,
            ) in batches

        known = self._known.items()
        return {one.source for key, one in known if key in keys or is_shown(one.version.task)}


def in_order(exports: Sequence[Snapshot]) -> list[int]:
    """The positions of exports that arrived together, oldest first."""
    return sorted(range(len(exports)), key=lambda position: exports[position].clock)


def _is_older(
    export: Snapshot, before: dict[str, Known], lacks: dict[str, Version], clock: datetime
) -> bool:
    """Deleting the newest task turns an export's clock back too, so that alone is no proof."""
    known = [(one, before.get(one.key)) for one in export.versions]
    if export.clock >= clock:
        undeletes = any(last and last.deleted for _, last in known)
        return undeletes and UNDATED < export.clock == clock
    changed = {task[:2]: time for task, time in export.tasks if time > UNDATED}
    return (
        export.made is not None
        or any(
            not last or last.deleted or one.updated < last.version.updated for one, last in known
        )
        or any(changed.get(one.task[:2], one.updated) < one.updated for one in lacks.values())
    )


def _episodes(export: Snapshot) -> set[tuple[str | None, str]]:
    """Each with its batch."""
    return {task[:2] for task, _ in export.tasks}


def _is_part(some: set[tuple[str | None, str]], whole: set[tuple[str | None, str]]) -> bool:
    """Someone who sends under half of the tasks is sending a part, and has not deleted the rest."""
    return 2 * len(some & whole) < len(whole)
