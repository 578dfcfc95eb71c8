"""What the quality stage has asked people for, and what it found."""

from collections import Counter
from collections.abc import Collection, Sequence

from robot_flywheel.labels.label import Label
from robot_flywheel.labels.quality.annotators import AnnotatorReport
from robot_flywheel.labels.quality.rulings import is_adjudication
from robot_flywheel.schema import Frozen


class LabelRequest(Frozen):
    batch: str
    episodes: tuple[str, ...]
    people: tuple[str, ...]
    answers: int
    """How many of those people must label each episode."""

    def is_answered(self, labels: Sequence[Label], final: Collection[tuple[str, str]]) -> bool:
        """In an adjudication, a third party's `final` judgement counts like those people's."""
        people = {name.casefold() for name in self.people}
        given = {one.judgement for one in labels if one.batch == self.batch}
        rulings = final if is_adjudication(self.batch) else ()
        counts = Counter(one[0] for one in given if one[1] in people or one in rulings)
        return all(counts[episode] >= self.answers for episode in self.episodes)

    def not_counted(self, labels: Sequence[Label], final: Collection[tuple[str, str]]) -> list[str]:
        """The names on answers to it that cannot count."""
        people = {name.casefold() for name in self.people}
        others = (one for one in labels if one.judgement[1] not in people)
        return sorted(
            {
                one.annotator
                for one in others
                if one.batch == self.batch and one.judgement not in final
            }
        )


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
