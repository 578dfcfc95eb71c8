"""Agreement and consensus on segments. A timeline is one annotator's segments of one episode."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import median_low
from typing import TypeVar

T = TypeVar("T", bound=str)

Timeline = Sequence[tuple[T, str, int, int]]
"""Track, label, start and stop: 0-based and half-open."""


def boundary_agreement(units: Iterable[Sequence[Timeline[T]]], tolerance: int) -> float | None:
    """The share of starts and stops that another annotator put within `tolerance` frames.

    Both must be of the same track and label. None if no episode has two timelines.
    """
    matched = drawn = 0
    for unit in units:
        for first, second in combinations([_edges(timeline) for timeline in unit if timeline], 2):
            drawn += sum(map(len, [*first.values(), *second.values()]))
            matched += 2 * sum(
                _matches(frames, second.get(kind, []), tolerance) for kind, frames in first.items()
            )
    return matched / drawn if drawn else None


def merge(timelines: Iterable[Timeline[T]]) -> list[tuple[T, str, int, int]]:
    """On each track, the commonest run of labels with the median of each of its boundaries.

    Between runs that are equally common, the first timeline's wins.
    """
    runs: dict[T, dict[tuple[str, ...], list[Timeline[T]]]] = defaultdict(dict)
    for timeline in timelines:
        for track in {segment[0] for segment in timeline}:
            own = sorted((s for s in timeline if s[0] == track), key=_in_time)
            runs[track].setdefault(tuple(segment[1] for segment in own), []).append(own)
    merged = [
        (track, alike[0][1], median_low(s[2] for s in alike), median_low(s[3] for s in alike))
        for track, drawn in runs.items()
        for alike in zip(*max(drawn.values(), key=len), strict=True)
    ]
    return sorted(merged, key=_in_time)


def _in_time(segment: tuple[T, str, int, int]) -> tuple[int, int, str, str]:
    track, label, start, stop = segment
    return start, stop, track, label


def _edges(timeline: Timeline[T]) -> dict[tuple[str, str, str], list[int]]:
    edges = defaultdict(list)
    for track, label, start, stop in timeline:
        edges[str(track), label, "start"].append(start)
        edges[str(track), label, "stop"].append(stop)
    return edges


def _matches(first: list[int], second: list[int], tolerance: int) -> int:
    """The most pairs within `tolerance`, using each frame once."""
    first, second, pairs = sorted(first), sorted(second), 0
    while first and second:
        if abs(first[-1] - second[-1]) <= tolerance:
            del first[-1], second[-1]
            pairs += 1
        else:
            (first if first[-1] > second[-1] else second).pop()
    return pairs
