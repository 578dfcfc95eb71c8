"""Which pictures of a camera's videos belong to which episode. Nothing is decoded."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, VideoRef
from robot_flywheel.episodes.integrity import LEAST_FILMED, Finding
from robot_flywheel.episodes.lerobot.index import Declared, Window
from robot_flywheel.episodes.lerobot.info import Info
from robot_flywheel.store.base import Store


class _Span(NamedTuple):
    """The pictures of one file that are an episode's, by their numbers."""

    key: str
    first: int
    stop: int
    zero: float
    """The video's time at the start of the episode."""


class CameraVideos:
    """`files` are all of this camera's, in order, whether or not an episode names them."""

    def __init__(
        self,
        store: Store,
        info: Info,
        camera: str,
        declared: Sequence[Declared],
        files: Collection[str],
    ) -> None:
        self._store, self._camera, self._fps, self._files = store, camera, info.fps, files
        self._depth = info.features[camera].depth
        self._timeline = cache(lambda key: _timeline(store, key, info.fps))
        self._lengths = {one.index: one.length for one in declared}
        windows = {one.index: one.videos[camera] for one in declared if camera in one.videos}
        self._spans: dict[int, _Span] = {}
        self.findings = list(self._place(windows))
        if absent := len(declared) - len(self._spans):
            message = f"{camera} has no video for {absent} of {len(declared)} episodes."
            self.findings.append(Finding(None, camera, "missing_video", message, False))

    def refer(
        self, index: int, measured: Floats, nominal: Floats
    ) -> tuple[VideoRef | None, list[Finding]]:
        """The picture for each row, given the rows' timestamps and their frame numbers in s."""
        if (span := self._spans.get(index)) is None:
            return None, []
        video, rows = self._timeline(span.key), len(measured)
        times, findings = video.times[span.first : span.stop], []
        picks: Ints
        if len(times) in (0, rows):  # a picture for each row, however far the timestamps drift
            picks, short = np.arange(len(times)), not len(times)
        else:
            picks, short = _by_time(times - span.zero, video.period, measured, nominal, self._fps)
        if short:
            rest = "Others repeat the picture before." if len(picks) == rows else "It is not used."
            message = (
                f"Episode {index} has {rows} frames, and {self._store.locate(span.key)} has "
                f"{len(times)} readable for it. {rest}"
            )
            findings.append(Finding(index, self._camera, "short_video", message, False))
        first = span.first + (int(picks[0]) if len(picks) else 0)
        in_step = video.is_even and np.array_equal(span.first + picks, first + np.arange(rows))
        listed = None if in_step else times[picks].round(6).tolist()
        return VideoRef(span.key, first, listed, self._depth), findings

    def _place(self, windows: dict[int, Window]) -> Iterator[Finding]:
        """Take the declared windows, unless the videos themselves contradict them."""
        shared: dict[str, dict[int, Window]] = defaultdict(dict)
        for index, window in windows.items():
            shared[window.key][index] = window
        faulty = {key for key in shared if key not in self._files}
        for key in shared.keys() - faulty:
            spans, fits = _cut(self._timeline(key), key, shared[key])
            self._spans |= spans
            faulty |= set() if fits else {key}
        if len(shared) == len(windows) and all(one.start is None for one in windows.values()):
            return  # each has a file that is named after it
        spare = [self._store.locate(key) for key in self._files if key not in shared]
        unused = "".join(f"{where} belongs to no episode. " for where in spare[:3])
        if faulty and (laid := self._end_to_end(windows)):
            moved = sorted(i for i, span in laid.items() if span[:3] != self._spans.get(i, ())[:3])
            self._spans = laid
            if moved:
                message = (
                    f"{unused}meta/episodes points to the wrong pictures of {self._camera} for "
                    f"episodes {moved[:20]}. They are taken in the order of the files, which fits."
                )
                yield Finding(None, self._camera, "stale_pointer", message, False)
        elif unreliable := self._unreliable(faulty):
            for index in unreliable:
                self._spans[index] = self._spans[index]._replace(first=0, stop=0)
            message = (
                f"{unused}meta/episodes does not fit the videos of {self._camera}, so episodes "
                f"{unreliable[:20]} get no pictures from it. Merge or convert the dataset again."
            )
            yield Finding(None, self._camera, "stale_pointer", message, False)
        elif spare:
            yield Finding(None, self._camera, "unused_video", unused.strip(), False)

    def _end_to_end(self, windows: dict[int, Window]) -> dict[int, _Span] | None:
        """The episodes in order, if they fill every file exactly, by window or else by length."""
        if not self._files:
            return None
        period = self._timeline(next(iter(self._files))).period
        by_window = {
            index: round((stop - start) / period)
            for index, (_, start, stop) in windows.items()
            if start is not None and stop is not None
        }
        for counts in (by_window, self._lengths):
            spans, waiting = {}, sorted(windows, reverse=True)
            for key in self._files:
                times, first = self._timeline(key).times, 0
                while waiting and first < len(times):
                    index = waiting.pop()
                    stop = first + max(counts.get(index) or 0, 0)
                    spans[index], first = _Span(key, first, stop, float(times[first])), stop
                if first != len(times) or not first:
                    break
            else:
                if not waiting and all(span.stop > span.first for span in spans.values()):
                    return spans
        return None

    def _unreliable(self, faulty: set[str]) -> list[int]:
        """Episodes in a file whose windows do not fit it, if their pictures could be elsewhere."""
        if not faulty:
            return []
        spans = {index: one for index, one in self._spans.items() if one.stop > one.first}
        claimed = sum(stop - first for _, first, stop, _ in set(spans.values()))
        unclaimed = sum(len(self._timeline(key).times) for key in self._files) - claimed
        shortest = min(filter(None, self._lengths.values()), default=1)
        unreliable = faulty if unclaimed >= shortest else set()
        starts = defaultdict(list)
        for index, span in spans.items():
            starts[span.key, span.first].append(index)
        return sorted(
            index
            for (key, _), indices in starts.items()
            for index in indices
            if key in unreliable or len(indices) > 1
        )


class _Timeline(NamedTuple):
    times: Floats
    """(N,) when each picture is shown, in seconds."""
    period: float
    is_even: bool


def _timeline(store: Store, key: str, fps: float) -> _Timeline:
    from robot_flywheel.episodes.video import picture_times  # PyAV is slow to load

    times, is_even = picture_times(store, key)
    period = float(np.median(np.diff(times))) if len(times) > 1 else 0
    return _Timeline(times, period or 1 / fps, is_even)


def _cut(video: _Timeline, key: str, windows: dict[int, Window]) -> tuple[dict[int, _Span], bool]:
    """Each episode's span in one file, and whether the windows fit it with no overlap."""
    if not len(video.times):
        return dict.fromkeys(windows, _Span(key, 0, 0, 0)), False
    starts = np.array([one.start or 0 for one in windows.values()])
    stops = np.array([math.inf if one.stop is None else one.stop for one in windows.values()])
    edges = np.append(np.unique(starts), math.inf)
    following = edges[np.searchsorted(edges, starts, "right")]
    slack, ends = video.period / 2, np.minimum(stops, following)

    def numbers(shift: float) -> Ints:
        return np.searchsorted(video.times, np.array([starts, ends]) + shift - slack)

    # A video's clock may not start at 0. Tools then count from its first picture, or do not.
    opening = float(video.times[0])
    shift = max((0, opening), key=lambda one: int(np.diff(numbers(one), axis=0).sum()))
    if all(one.start is None for one in windows.values()):
        shift = opening
    closing = video.times[-1] + video.period - shift
    overrun = np.where(np.isfinite(stops), stops, starts + 2 * slack) - np.minimum(
        following, closing
    )
    spans = {
        index: _Span(key, first, max(first, stop), start + shift)
        for index, first, stop, start in zip(
            windows, *numbers(shift).tolist(), starts.tolist(), strict=True
        )
    }
    return spans, len(edges) > len(windows) and bool((overrun <= slack).all())


def _by_time(
    times: Floats, period: float, measured: Floats, nominal: Floats, fps: float
) -> tuple[Ints, bool]:
    """The latest picture at each row's time, and whether the camera missed any.

    Of the clocks that the rows offer, the one that ends with the pictures is theirs.
    """
    end = times[-1] + period
    clocks = [measured, measured - measured[0], nominal - nominal[0]]
    clock = min(
        clocks, key=lambda one: round(np.nan_to_num(abs(one[-1] + 1 / fps - end), nan=1e9), 3)
    )
    clock, slack = np.maximum.accumulate(clock), min(period, 1 / fps) / 2
    picks = np.maximum(np.searchsorted(times, clock + slack * 0.99) - 1, 0)
    filmed = np.abs(clock - times[picks]) < period - slack / 2
    if filmed.mean() < LEAST_FILMED:
        return picks[: filmed.argmin()], True
    return picks, not filmed.all()
