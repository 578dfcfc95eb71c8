"""The append-only record of labels, and what its annotators agree on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import Field

from robot_flywheel.episodes.episode import Outcome
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.labels.studio.history import AnnotationSync, History, Snapshot, in_order
from robot_flywheel.schema import Frozen, parse_json


class Consensus(NamedTuple):
    outcome: Outcome
    failure_mode: str | None
    onset: int | None
    """The frame where it went wrong, counting from 0."""
    exclude: bool
    segments: tuple[Segment, ...] = ()
    material: str | None = None
    lighting: str | None = None
    keypoints: Mapping[str, tuple[float, float]] = {}
    """Keypoints and landmarks on the first frame, as (x, y) in the sense of `Keypoint`."""


class Export(NamedTuple):
    """A file from Label Studio. It is read as a whole, since a missing annotation was deleted."""

    snapshot: Snapshot
    labels: tuple[Label | None, ...]
    """For each of the snapshot's versions. None where nothing was answered."""
    warnings: tuple[str, ...] = ()


class Ledger(Frozen):
    format_version: int = 2
    labels: tuple[Label, ...] = ()
    """In the order delivered, superseded and retracted ones included."""
    retracted: tuple[int, ...] = Field(
        (), description="Positions of those half copied, or deleted or changed in Label Studio."
    )
    annotations: dict[str, int] = Field({}, description="The position of each one's label.")
    exports: History = History()

    @classmethod
    def load(cls, data: bytes | None) -> "Ledger":
        """None gives the empty ledger."""
        return cls() if data is None else parse_json(cls, data, "The ledger of labels")

    def dump(self) -> bytes:
        return self.model_dump_json().encode()

    @property
    def standing(self) -> list[tuple[int, Label]]:
        """Those that were not retracted, with their positions."""
        retracted = set(self.retracted)
        return [(at, label) for at, label in enumerate(self.labels) if at not in retracted]

    @property
    def deleted(self) -> set[str]:
        """The annotations that were deleted in Label Studio."""
        return {key for key, one in self.exports.known.items() if one.deleted}

    def add(self, delivered: Iterable[Label | Export], batch: str | None = None) -> "Ledger":
        """Append what is new. `batch` is given to labels that name none.

        A sheet has no dates, so its labels that were seen before, superseded or not, add nothing:
        an old file delivered again undoes no correction.
        """
        delivered, adding = list(delivered), _Adding(self, batch)
        exports = [one for one in delivered if isinstance(one, Export)]
        oldest_first = iter(in_order([one.snapshot for one in exports]))
        for one in delivered:
            if isinstance(one, Export):
                adding.export(exports[next(oldest_first)])
            else:
                adding.label(one)
        return adding.done()

    def retract(self, labels: Iterable[Label]) -> "Ledger":
        """Whatever batch they were given."""
        if not (wrong := {label.but(batch=None) for label in labels}):
            return self
        places = [at for at, label in self.standing if label.but(batch=None) in wrong]
        return self.but(retracted=sorted([*self.retracted, *places]))

    def __len__(self) -> int:
        """The number of (episode, annotator) judgements."""
        return len({label.judgement for _, label in self.standing})


class _Adding:
    def __init__(self, ledger: Ledger, batch: str | None) -> None:
        self._batch, self._sync = batch, AnnotationSync(ledger.exports)
        self._labels, self._retracted = list(ledger.labels), set(ledger.retracted)
        self._annotations = dict(ledger.annotations)
        self._owned = set(ledger.annotations.values())
        self._positions = {label: at for at, label in ledger.standing}

    def label(self, label: Label) -> None:
        if (label := self._in_batch(label)) not in self._positions:
            self._append(label)

    def export(self, export: Export) -> None:
        changes = self._sync.take(export.snapshot)
        for key in [*changes.deleted, *(one.key for one in changes.answered)]:
            if (at := self._annotations.pop(key, None)) is not None:
                self._retracted.add(at)
                if self._positions.get(self._labels[at]) == at:
                    del self._positions[self._labels[at]]
        labels = dict(zip(export.snapshot.versions, export.labels, strict=True))
        for version in changes.answered:
            if label := labels[version]:
                # It may be here already: from a sheet, or from before annotations were followed.
                at = self._positions.get(label := self._in_batch(label))
                at = self._append(label) if at is None or at in self._owned else at
                self._annotations[version.key] = at
                self._owned.add(at)

    def done(self) -> Ledger:
        return Ledger(
            labels=tuple(self._labels),
            retracted=tuple(sorted(self._retracted)),
            annotations=self._annotations,
            exports=self._sync.history,
        )

    def _in_batch(self, label: Label) -> Label:
        return label if label.batch or not self._batch else label.but(batch=self._batch)

    def _append(self, label: Label) -> int:
        self._positions[label] = len(self._labels)
        self._labels.append(label)
        return len(self._labels) - 1


def latest(labels: Sequence[Label]) -> list[Label]:
    """Each judgement's latest label, in the order delivered."""
    last = {label.judgement: position for position, label in enumerate(labels)}
    return [labels[position] for position in sorted(last.values())]
