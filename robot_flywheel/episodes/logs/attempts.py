"""Cutting a log into attempts, at the declared rate."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Floats, Ints, Origin, VideoRef
from robot_flywheel.episodes.integrity import Finding, usable_confidence
from robot_flywheel.episodes.logs.layout import Log, check_values
from robot_flywheel.errors import InputError

MAX_FILLED = 3
"""The longest run of empty cells that takes its neighbour's value."""

_SAME_RATE = 0.03
"""A logger that sleeps for a period between rows runs about this much slow."""
_NUMBER = re.compile(r"0*(\d{1,15})(?:[.,]0{1,2})?")


class Attempts:
    """A log as a source of episodes. `name` is given to one that nothing splits."""

    def __init__(self, log: Log, fps: float | None, name: str, where: str) -> None:
        self._log, self._name = log, name
        self.findings = list(log.findings)
        self._split = "episode" in log.layout.facts or "marker" in log.layout.signals
        self._attempts = self._number(list(self._cut(where)), where)
        self.indices = set(self._attempts)

        spans = [rows for _, rows in self._attempts.values()] or [np.arange(len(log.seconds))]
        steps = np.concatenate([np.diff(log.seconds[rows]) for rows in spans])
        if not (steps > 0).any():
            raise InputError(
                f"{where}: time never advances within an attempt. Check --time and --episode."
            )
        self._rate = rate = 1 / float(np.median(steps[steps > 0]))
        whole = min(round(rate, -1), round(rate), key=lambda hz: abs(hz / rate - 1) > _SAME_RATE)
        fps = fps or (whole if abs(whole / rate - 1) <= _SAME_RATE else float(f"{rate:.3g}"))
        self._resample = abs(fps / rate - 1) > _SAME_RATE
        if self._resample:
            check_values(int(steps[steps > 0].sum() * fps), len(log.numbers), where)
            message = f"{where} was logged at {rate:.3g} Hz, and is resampled to {fps:g} Hz."
            self.findings.append(Finding(None, None, "resampled", message, False))
        named = {k: Channel(names=tuple(v), units=None) for k, v in log.layout.channels.items()}
        self.channels = Channels(fps=fps, action=named.pop("action"), observations=named)

    def read(self) -> Iterator[Episode | Finding]:
        for index, (label, rows) in self._attempts.items():
            yield from self._episode(index, label, rows)

    def _cut(self, where: str) -> Iterator[tuple[str, Ints]]:
        """Each attempt's label, which may be empty, and its rows. Robots may share a log."""
        log, facts = self._log, self._log.layout.facts
        everything = np.arange(len(log.seconds))
        robots = _forward_fill(log.texts[facts["robot"]]) if "robot" in facts else 0 * everything
        for robot in dict.fromkeys(robots.tolist()):
            rows = everything[robots == robot]
            if "episode" in facts:
                typed, which = np.unique(log.texts[facts["episode"]][rows], return_inverse=True)
                labels = _forward_fill(np.array([_label(text) for text in typed])[which])
                starts = np.flatnonzero(labels != np.append("", labels[:-1]))
            elif "marker" in log.layout.signals:
                on = log.numbers[log.layout.signals["marker"]][rows] > 0
                starts = np.flatnonzero(on & ~np.append(False, on[:-1]))
                labels = np.full(len(rows), "")
            else:
                yield "", rows
                continue
            if (facts.get("episode") or log.layout.signals["marker"]) in log.silent:
                message = f"{where} has no attempt, since the topic that starts one is silent."
                self.findings.append(Finding(None, None, "outside_attempts", message, False))
                return
            if not len(starts):
                raise InputError(f"{where}: no attempt ever starts. Check --episode or --marker.")
            if starts[0]:
                message = f"{where} has {starts[0]:,} frames before its first attempt: left out."
                self.findings.append(Finding(None, None, "outside_attempts", message, False))
            yield from zip(labels[starts].tolist(), np.split(rows, starts)[1:], strict=True)

    def _number(self, cut: list[tuple[str, Ints]], where: str) -> dict[int, tuple[str, Ints]]:
        """An attempt keeps the log's number if that is free. Others follow the highest."""
        numbers = [int(label) if _NUMBER.fullmatch(label) else -1 for label, _ in cut]
        attempts: dict[int, tuple[str, Ints]] = {}
        highest = max(numbers, default=-1)
        for number, attempt in zip(numbers, cut, strict=True):
            if number < 0 or number in attempts:
                number = highest = highest + 1
            attempts[number] = attempt
        counts = Counter(label for label, _ in cut if label)
        if again := [label for label, count in counts.items() if count > 1]:
            message = (
                f"{where} uses {len(again):,} episode names more than once "
                f"({', '.join(again[:10])}). Each use is an attempt of its own."
            )
            self.findings.append(Finding(None, None, "repeated_name", message, False))
        return attempts

    def _episode(self, index: int, label: str, rows: Ints) -> Iterator[Episode | Finding]:
        log, layout = self._log, self._log.layout
        picks: Ints = np.arange(len(rows))
        # A missing time is filled by how late its neighbour was, so it lands a period from it.
        regular = picks / self._rate
        late = np.where(np.isfinite(log.seconds[rows]), log.seconds[rows] - regular, np.nan)
        if filled := _fill(late[:, None]):
            message = f"Episode {index} has {filled:,} empty times, filled in from the rate."
            yield Finding(index, "timestamp", "nan", message, False)
        times = regular + late - late[0]
        if self._resample and np.isfinite(times).all():
            if (np.diff(times) < 0).any():
                message = f"Episode {index} cannot be resampled, since its time runs backwards."
                yield Finding(index, "timestamp", "time_reversed", message, True)
                return
            picks, times = _zero_order_hold(times, self.channels.fps)

        arrays = {}
        for key, elements in layout.channels.items():
            values = np.empty((len(rows), len(elements)), np.float32)
            for position, column in enumerate(elements.values()):
                values[:, position] = log.numbers[column][rows]
            if filled := _fill(values):
                message = (
                    f"Episode {index} has {filled:,} empty or NaN cells in {key}. "
                    "Each takes the value before it."
                )
                yield Finding(index, key, "nan", message, False)
            arrays[key] = values[picks]

        signals = {role: log.numbers[column][rows] for role, column in layout.signals.items()}
        confidence, success = signals.get("confidence"), signals.get("success")
        confidence, found = usable_confidence(confidence, index)
        yield from found
        videos: dict[str, VideoRef] = {}
        for key, camera in log.cameras.items():
            ref, found = camera.refer(key, index, log.seconds[rows][picks], self.channels.fps)
            videos |= {key: ref} if ref else {}
            yield from found
        known = success is not None and not np.isnan(success).all()
        yield Episode(
            index=index,
            timestamps=times,
            action=arrays.pop("action"),
            observations=arrays,
            takeover=signals.get("takeover", np.zeros(len(rows)))[picks] > 0,
            confidence=None if confidence is None else confidence[picks],
            reported_success=bool((signals["success"] > 0).any()) if known else None,
            origin=self._origin(label, rows),
            videos=videos,
        )

    def _origin(self, label: str, rows: Ints) -> Origin:
        log = self._log
        fields: dict[str, Any] = {"conditions": {}}
        for fact, column in log.layout.facts.items():
            if fact != "episode" and (text := next(filter(None, log.texts[column][rows]), None)):
                condition = fact.partition(".")[2]
                (fields["conditions"] if condition else fields)[condition or fact] = str(text)
        if log.zero and np.isfinite(start := log.seconds[rows[0]]):
            moment = log.zero + timedelta(seconds=float(start))
            fields |= {"started_at": moment} if moment.tzinfo else {"day": moment.date()}
        name = (label or None) if self._split else self._name
        return Origin(name=name, unsplit=not self._split, **fields)


def _label(text: str) -> str:
    """A spreadsheet may write 7 as 007 or 7.0."""
    return number[1] if (number := _NUMBER.fullmatch(text)) else text


def _forward_fill(texts: np.ndarray) -> np.ndarray:
    """A blank cell repeats the one above, as under a merged cell."""
    return texts[np.maximum.accumulate(np.where(texts != "", np.arange(len(texts)), 0))]


def _zero_order_hold(times: Floats, fps: float) -> tuple[Ints, Floats]:
    """The latest row at each tick, and the ticks. Those in a gap are dropped, so it still shows."""
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    ticks = np.arange(int(times[-1] * fps + 1e-6) + 1) / fps
    picks = np.searchsorted(times, ticks + 1e-6, side="right") - 1
    fresh = ticks - times[picks] <= max(MAX_FILLED * step, 1 / fps)
    return picks[fresh], ticks[fresh]


def _fill(values: Floats) -> int:
    """Fill short runs of NaN in (T, n) in place, and count them. A first row takes the next."""
    filled = 0
    for position in np.flatnonzero(np.isnan(values).any(axis=0)):
        column = values[:, position]
        edges = np.flatnonzero(np.diff(np.isnan(column), prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            if stop - start <= min(MAX_FILLED, len(column) - 1):
                column[start:stop] = column[start - 1 if start else stop]
                filled += stop - start
    return int(filled)
