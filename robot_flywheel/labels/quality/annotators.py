"""What the checks say about each annotator, as figures and in words."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, TypeAlias

from pydantic import Field

from robot_flywheel.labels.quality.checks import Check
from robot_flywheel.labels.quality.monitor import Hold, Monitor
from robot_flywheel.schema import Frozen

Status: TypeAlias = Literal["new", "sound", "suspect", "paused"]

_DRIFT_CHECKS = 20
_SUSPECT_SHARE = 0.3
"""A share of `pause_evidence`. By default one wrong gold item makes an annotator suspect."""


class Confusion(Frozen):
    expected: str = Field(description="What the expert, or the other annotators, said.")
    given: str = Field(description="What this annotator said.")
    count: int = Field(description="How many times.")


class AnnotatorReport(Frozen):
    name: str = Field(description="As first written.")
    labels: int = Field(description="Episodes that they labelled.")
    checks: int = Field(description="Labels compared with an expert's or with other annotators'.")
    accuracy: float | None = Field(description="The share of checks passed, if there were any.")
    status: Status = Field(description="new, sound, suspect or paused.")
    confusions: tuple[Confusion, ...] = Field(description="Commonest first.")
    drift: tuple[float, ...] = Field(
        description="Accuracy over successive runs of about 20 checks, oldest first."
    )


def report(name: str, checks: Sequence[Check], monitor: Monitor) -> AnnotatorReport:
    history, key = monitor.history, name.casefold()
    count = len(checks)
    runs = max(round(count / _DRIFT_CHECKS), min(count, 1))
    return AnnotatorReport(
        name=name,
        labels=len({history.answers[position].episode for position in history.by_annotator[key]}),
        checks=count,
        accuracy=accuracy(checks),
        status=_status(key, monitor),
        confusions=_confusions(checks),
        drift=tuple(
            accuracy(checks[count * run // runs : count * (run + 1) // runs]) or 0.0
            for run in range(runs)
        ),
    )


def accuracy(checks: Sequence[Check]) -> float | None:
    return sum(not check.confusion for check in checks) / len(checks) if checks else None


def problem(name: str, hold: Hold, min_agreement: float) -> str:
    """One sentence on why they are paused."""
    confusions = _confusions(hold.checks)
    mistakes = ", ".join(f"{c.given} for {c.expected} ({c.count})" for c in confusions[:3])
    record = (
        f"{name} failed {sum(c.count for c in confusions)} of {len(hold.checks)} checks, "
        f"giving {mistakes}."
    )
    if hold.agreement is None:
        return record
    alpha, share = hold.agreement
    return (
        f"Agreement is {alpha:z.2f}, under {min_agreement:g}, and {record} "
        f"Of all pairs of labels, {share:.0%} agree."
    )


def _confusions(checks: Sequence[Check]) -> tuple[Confusion, ...]:
    counts = Counter(check.confusion for check in checks if check.confusion)
    return tuple(
        Confusion(expected=expected, given=given, count=count)
        for (expected, given), count in counts.most_common()
    )


def _status(annotator: str, monitor: Monitor) -> Status:
    if monitor.open_hold(annotator):
        return "paused"
    recent, settings = monitor.recent(annotator), monitor.settings
    *_, (evidence, _) = (0.0, 0), *monitor.evidence(recent)
    if evidence >= _SUSPECT_SHARE * settings.pause_evidence:
        return "suspect"
    if len(recent) < settings.probation_checks:
        return "suspect" if monitor.holds[annotator] else "new"
    return "sound"
