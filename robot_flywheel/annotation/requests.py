"""What the quality stage has asked people for, and what it found."""

from collections import Counter
from collections.abc import Sequence

from robot_flywheel.labels.label import Label
from robot_flywheel.labels.quality.annotators import AnnotatorReport
from robot_flywheel.schema import Frozen


class LabelRequest(Frozen):
    batch: str
    episodes: tuple[str, ...]
    people: tuple[str, ...]
    answers: int
    """How many of those people must label each episode."""

    def is_answered(self, labels: Sequence[Label]) -> bool:
        people = {name.casefold() for name in self.people}
        given = {one.judgement for one in labels if one.batch == self.batch}
        counts = Counter(episode for episode, person in given if person in people)
        return all(counts[episode] >= self.answers for episode in self.episodes)


class LabelRequests(Frozen):
    """The follow-up batches so far, oldest first."""

    format_version: int = 1
    requests: tuple[LabelRequest, ...] = ()


class QualityReport(Frozen):
    format_version: int = 2
    agreement: dict[str, float | None]
    pairs_agreeing: dict[str, float | None] = {}
    """Version 1 lacks it."""
    annotators: list[AnnotatorReport]
    problems: list[str]
