"""Comparing each answer with an expert's (gold) or with the other annotators' (overlap)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from robot_flywheel.labels.quality.dawid_skene import commonest

RECALIBRATION = "recalibration"
"""In a batch's name: passing its gold items reinstates a paused annotator."""
ADJUDICATION = "adjudication"
"""In a batch's name: the expert was asked because the label was in doubt."""


class Answer(NamedTuple):
    episode: str
    annotator: str
    """Casefolded."""
    batch: str
    kind: str | None
    """The class given, such as the outcome. None is "unsure"."""
    detail: str | None = None
    """A finer class, such as the failure mode, which counts only where both sides gave one."""


class Check(NamedTuple):
    position: int
    """Of the answer, in the history."""
    references: tuple[str, ...]
    """Who gave the answer that it was compared with."""
    gold: bool
    confusion: tuple[str, str] | None
    """What they said and what the annotator said. None if the check was passed."""


class History:
    """Answers in the order delivered, indexed by annotator and by episode."""

    def __init__(self, answers: Sequence[Answer], experts: Collection[str]) -> None:
        self.answers = answers
        self.gold: dict[str, Answer] = {}
        self.gold_since: dict[str, int] = {}
        self._lone: set[str] = set()
        self.by_annotator: dict[str, list[int]] = defaultdict(list)
        self.by_episode: dict[str, dict[str, int]] = defaultdict(dict)
        for position, answer in enumerate(answers):
            if answer.annotator not in experts:
                self.by_annotator[answer.annotator].append(position)
                self.by_episode[answer.episode][answer.annotator] = position
            elif answer.kind is not None:
                if answer.episode not in self.gold and len(self.by_episode[answer.episode]) == 1:
                    self._lone.add(answer.episode)
                self.gold[answer.episode] = answer
                self.gold_since.setdefault(answer.episode, position)

    def checks(self, annotator: str, held: Collection[int] = ()) -> list[Check]:
        """Answers at the `held` positions are not used as references."""
        found = (self._check(position, held) for position in self.by_annotator[annotator])
        return [check for check in found if check]

    def units(self, held: Collection[int], before: int) -> Iterator[list[str]]:
        """The classes given to each episode that several annotators saw."""
        for voters in self.by_episode.values():
            if len(voters) > 1:
                usable = (self.answers[p] for p in voters.values() if p < before and p not in held)
                yield [answer.kind for answer in usable if answer.kind is not None]

    def _check(self, position: int, held: Collection[int]) -> Check | None:
        answer = self.answers[position]
        voters = self.by_episode[answer.episode]
        if answer.kind is None:
            return None
        if gold := self.gold.get(answer.episode):
            # A lone label sent to an expert because it looked wrong is no fair sample of the rest.
            # That stays so when the episode is later shown to others as gold.
            doubted = ADJUDICATION in gold.batch.casefold() and answer.episode in self._lone
            if doubted and position < self.gold_since[answer.episode]:
                return None
            return Check(position, (gold.annotator,), True, _confusion(answer, [gold]))
        if len(voters) == 1:
            return None
        others = (p for name, p in voters.items() if name != answer.annotator and p not in held)
        peers = [self.answers[p] for p in others]
        kind = commonest(peer.kind for peer in peers if peer.kind is not None)
        if kind is None:
            return None
        majority = [peer for peer in peers if peer.kind == kind]
        references = tuple(peer.annotator for peer in majority)
        return Check(position, references, False, _confusion(answer, majority))


def failed(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.confusion]


def _confusion(answer: Answer, references: list[Answer]) -> tuple[str, str] | None:
    kind = references[0].kind
    if kind and answer.kind and kind != answer.kind:
        return kind, answer.kind
    detail = answer.detail and commonest(other.detail for other in references if other.detail)
    if detail and answer.detail and detail != answer.detail:
        return detail, answer.detail
    return None
