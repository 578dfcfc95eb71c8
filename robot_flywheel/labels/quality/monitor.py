"""The sequential test of each annotator: who is paused, from when, and until when.

Each check adds the log likelihood ratio of "faulty" to "sound" to a sum that never falls below zero
(Page's CUSUM). The last time that it was zero is the most likely time of the change.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isclose, log
from typing import NamedTuple

from robot_flywheel.labels.quality.agreement import Agreement, nominal
from robot_flywheel.labels.quality.checks import RECALIBRATION, Check, History, failed
from robot_flywheel.labels.settings import QualitySettings


class Hold(NamedTuple):
    """One annotator's answers at positions `start` to `stop` are set aside."""

    start: int
    stop: int | None
    """None until they are reinstated."""
    checks: Sequence[Check]
    """Those since `start`, up to the pause."""
    agreement: Agreement | None = None
    """The team's, if that was the cause."""


class Monitor:
    def __init__(self, history: History, settings: QualitySettings) -> None:
        self.history, self.settings = history, settings
        self.holds: dict[str, list[Hold]] = {name: [] for name in history.by_annotator}
        self.held: set[int] = set()
        """Positions in the history."""
        self._pause_on_checks()
        for moment in [*self._recalibration_starts(), len(history.answers)]:
            self._pause_on_agreement(moment)

    def open_hold(self, annotator: str) -> Hold | None:
        return next((hold for hold in self.holds[annotator] if hold.stop is None), None)

    def checks(self, annotator: str) -> list[Check]:
        return self.history.checks(annotator, self.held)

    def recent(self, annotator: str) -> list[Check]:
        """The checks since they were last reinstated; none while they are paused."""
        if self.open_hold(annotator):
            return []
        since = self._reinstated_at(annotator)
        return [check for check in self.checks(annotator) if check.position >= since]

    def evidence(self, checks: Sequence[Check]) -> Iterator[tuple[float, int]]:
        """After each check: the sum, and the index of the first check that it is made of."""
        total, first = 0.0, 0
        for index, check in enumerate(checks):
            total += self._weight(check)
            if total <= 0:
                total, first = 0, index + 1
            yield total, first

    def _weight(self, check: Check) -> float:
        sound, faulty = self.settings.sound_error, self.settings.faulty_error
        if not check.gold and len(check.references) == 1:
            # A lone peer is sometimes the one who is wrong.
            sound, faulty = (1 - (1 - error) * (1 - sound) for error in (sound, faulty))
        return log(faulty / sound) if check.confusion else log((1 - faulty) / (1 - sound))

    def _pause_on_checks(self) -> None:
        # A faulty annotator makes their partners fail checks too. So the worst goes first, and
        # the others are judged again without the labels that this holds.
        while alarmed := [name for name in self.holds if self._alarm(name)]:
            for name in sorted(alarmed, key=self._peak, reverse=True):
                if hold := self._alarm(name):
                    self._hold(name, hold)

    def _peak(self, annotator: str) -> float:
        return max(total for total, _ in self.evidence(self.recent(annotator)))

    def _alarm(self, annotator: str) -> Hold | None:
        checks = self.recent(annotator)
        for index, (total, first) in enumerate(self.evidence(checks)):
            if total >= self.settings.pause_evidence and _attributable(checks[first : index + 1]):
                start = checks[first - 1].position + 1 if first else self._reinstated_at(annotator)
                stop = self._reinstatement(annotator, checks[index].position + 1)
                return Hold(start, stop, checks[first : index + 1])
        return None

    def _pause_on_agreement(self, moment: int) -> None:
        """While agreement before `moment` is too low, pause whoever is most to blame."""
        while True:
            terms = nominal(self.history.units(self.held, moment))
            if terms.units < self.settings.min_overlap:
                return
            if not terms.shown_under(self.settings.min_agreement):
                return
            usable = {name: self._usable_checks(name, moment) for name in self.holds}
            blame = {n: sum(map(self._weight, c)) for n, c in usable.items() if failed(c)}
            if not blame:
                return
            worst = max(blame.values())
            # Two people who only ever check each other tie, and both are paused.
            for name in [name for name in blame if isclose(blame[name], worst)]:
                checks = usable[name]
                *_, (total, first) = self.evidence(checks)
                if total < self.settings.pause_evidence:
                    first = 0  # No change stands out, so it was always so.
                start = checks[first - 1].position + 1 if first else 0
                stop = self._reinstatement(name, moment)
                self._hold(
                    name,
                    Hold(start, stop, checks[first:], Agreement(terms.alpha, 1 - terms.observed)),
                )

    def _usable_checks(self, annotator: str, moment: int) -> list[Check]:
        checks = self.checks(annotator)
        return [c for c in checks if c.position < moment and c.position not in self.held]

    def _hold(self, annotator: str, hold: Hold) -> None:
        self.holds[annotator].append(hold)
        span = range(hold.start, hold.stop or len(self.history.answers))
        self.held.update(p for p in self.history.by_annotator[annotator] if p in span)

    def _reinstated_at(self, annotator: str) -> int:
        return max((hold.stop or 0 for hold in self.holds[annotator]), default=0)

    def _recalibration_starts(self) -> list[int]:
        """The moments at which the work stood paused. Judging them again keeps holds in place."""
        starts: dict[str, int] = {}
        for position, answer in enumerate(self.history.answers):
            starts.setdefault(answer.batch, position)
        return [start for batch, start in starts.items() if RECALIBRATION in batch.casefold()]

    def _reinstatement(self, annotator: str, paused_at: int) -> int | None:
        """The position just after the first recalibration batch that they passed, if any."""
        history, settings = self.history, self.settings
        batches = defaultdict(list)
        for position in history.by_annotator[annotator]:
            answer = history.answers[position]
            retest = position >= paused_at and RECALIBRATION in answer.batch.casefold()
            # With no expert, the items are ones that colleagues have labelled.
            if retest and (answer.episode in history.gold or not history.gold):
                batches[answer.batch].append(position)
        passed = {check.position for check in history.checks(annotator) if not check.confusion}
        for positions in batches.values():
            # A project may have fewer gold answers than a full batch takes.
            on_hand = bisect_left(list(history.gold_since.values()), positions[0])
            needed = min(settings.recalibration_items, on_hand or settings.recalibration_items)
            accuracy = len(passed.intersection(positions)) / len(positions)
            if len(positions) >= needed and accuracy >= settings.recalibration_accuracy:
                return positions[-1] + 1
        return None


def _attributable(checks: Sequence[Check]) -> bool:
    """Disagreeing with one and the same peer does not show which of the two is wrong."""
    wrong = failed(checks)
    references = {name for check in wrong for name in check.references}
    return len(references) > 1 or any(check.gold for check in wrong)
