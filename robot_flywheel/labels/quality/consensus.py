"""One answer for each episode, from all of its labels."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import median_low
from typing import TypeVar

from robot_flywheel.labels.label import NEW_FAILURE_MODE, Label, Segment
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.labels.quality.dawid_skene import dawid_skene
from robot_flywheel.labels.quality.points import combine
from robot_flywheel.labels.quality.timelines import merge
from robot_flywheel.labels.settings import QualitySettings

T = TypeVar("T", bound=str)
Judgements = Collection[tuple[str, str]]


def by_episode(labels: Iterable[Label]) -> dict[str, list[Label]]:
    grouped = defaultdict(list)
    for label in labels:
        grouped[label.episode].append(label)
    return grouped


def named_mode(label: Label) -> str | None:
    """The failure mode, if it is a class of the taxonomy."""
    return None if label.failure_mode == NEW_FAILURE_MODE else label.failure_mode


def consensus(
    labels: Sequence[Label], final: Judgements, settings: QualitySettings
) -> dict[str, Consensus]:
    """`labels` holds one label a judgement. What a `final` one leaves blank, the others fill in."""
    outcomes = _vote(labels, final, lambda x: None if x.outcome == "unknown" else x.outcome)
    agreeing = [label for label in labels if label.outcome == outcomes.get(label.episode)]
    modes = _vote(agreeing, final, named_mode)
    materials = _vote(labels, final, lambda label: label.material)
    lightings = _vote(labels, final, lambda label: label.lighting)
    timed = by_episode(label for label in agreeing if label.onset is not None)
    drawn = by_episode(label for label in labels if label.segments)
    combined = {}
    for episode, own in sorted(by_episode(labels).items()):
        onsets = [label.onset or 0 for label in _deciding(timed.get(episode, []), final)]
        timelines = [label.segments for label in _deciding(drawn.get(episode, []), final)]
        excludes = [label.exclude for label in _deciding(own, final)]
        marks = [label.keypoints for label in own]
        ruled = [label.keypoints for label in own if label.judgement in final]
        combined[episode] = Consensus(
            outcome=outcomes.get(episode) or "unknown",
            failure_mode=modes.get(episode),
            onset=median_low(onsets) if onsets else None,
            # A tie excludes: losing a good episode costs less than imitating a bad one.
            exclude=2 * sum(excludes) >= len(excludes),
            segments=_merged(timelines),
            material=materials.get(episode),
            lighting=lightings.get(episode),
            keypoints=combine(marks, ruled, settings.keypoint_tolerance_px),
        )
    return combined


def _merged(timelines: list[tuple[Segment, ...]]) -> tuple[Segment, ...]:
    if len(timelines) < 2:
        return timelines[0] if timelines else ()
    return tuple(Segment(*segment) for segment in merge(timelines))


def _deciding(labels: list[Label], final: Judgements) -> list[Label]:
    """The latest final label alone, if there is one."""
    if len(labels) < 2:
        return labels
    return [label for label in labels if label.judgement in final][-1:] or labels


def _vote(
    labels: Sequence[Label], final: Judgements, field: Callable[[Label], T | None]
) -> Mapping[str, T | None]:
    votes = [(*label.judgement, value) for label in labels if (value := field(label))]
    known = {vote[0]: vote[2] for vote in votes if vote[:2] in final}
    return dawid_skene((vote for vote in votes if vote[:2] not in final), known)
