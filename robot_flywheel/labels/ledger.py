"""The append-only record of labels, and what its annotators agree on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple, TypeVar

from robot_flywheel.episodes.episode import Outcome
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.schema import Frozen, parse_json

T = TypeVar("T")


class Consensus(NamedTuple):
    outcome: Outcome
    failure_mode: str | None
    onset: int | None
    """The frame where it went wrong, counting from 0."""
    exclude: bool
    segments: tuple[Segment, ...] = ()
    material: str | None = None
    lighting: str | None = None


class Ledger(Frozen):
    format_version: int = 1
    labels: tuple[Label, ...] = ()
    """In the order delivered, superseded ones included."""

    @classmethod
    def load(cls, data: bytes | None) -> "Ledger":
        """None gives the empty ledger."""
        return cls() if data is None else parse_json(cls, data, "The ledger of labels")

    def dump(self) -> bytes:
        return self.model_dump_json().encode()

    def add(self, labels: Iterable[Label]) -> "Ledger":
        """Append the labels never seen before.

        A superseded label counts as seen, so an old file delivered again undoes no correction.
        """
        return Ledger(labels=tuple(dict.fromkeys([*self.labels, *labels])))

    def consensus(self) -> dict[str, Consensus]:
        """For each episode, a vote among its annotators' latest labels."""
        votes = defaultdict(list)
        for label in self.latest():
            votes[label.episode].append(label)
        return {episode: _vote(votes[episode]) for episode in sorted(votes)}

    def __len__(self) -> int:
        """The number of (episode, annotator) judgements."""
        return len(self.latest())

    def latest(self) -> list[Label]:
        """Each judgement's latest label, in the order delivered."""
        return latest(self.labels)


def latest(labels: Sequence[Label]) -> list[Label]:
    last = {label.judgement: position for position, label in enumerate(labels)}
    return [labels[position] for position in sorted(last.values())]


def _vote(labels: list[Label]) -> Consensus:
    # A tie excludes: losing a good episode costs less than imitating a bad one.
    exclude = 2 * sum(label.exclude for label in labels) >= len(labels)
    outcome = _commonest(label.outcome for label in labels if label.outcome != "unknown")
    if outcome is None:
        return Consensus("unknown", None, None, exclude)
    agreeing = [label for label in labels if label.outcome == outcome]
    mode = _commonest(label.failure_mode for label in agreeing if label.failure_mode)
    onsets = [label.onset for label in agreeing if label.onset is not None]
    return Consensus(outcome, mode, median_low(onsets) if onsets else None, exclude)


def _commonest(votes: Iterable[T]) -> T | None:
    """None if there is no vote, or a tie for first place."""
    counts = Counter(votes)
    most = max(counts.values(), default=0)
    leaders = [vote for vote, count in counts.items() if count == most]
    return leaders[0] if len(leaders) == 1 else None
