"""What people showed, cut at its phases."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.sim.cell import Cell

WHOLE = ""
"""The one phase of a job that has none."""
SHORTEST_PHASE_S = 0.125
"""Anything shorter is a flicker, such as a pad that bounces."""
LEAST_MARKED = 0.8
"""The share of an episode that people's marks must cover."""


class Piece(NamedTuple):
    """Frames `start` to `stop` of an episode, all of one phase."""

    episode: Episode
    phase: str
    start: int
    stop: int

    def poses(self, cell: Cell, beyond: int = 0) -> Floats:
        """(frames + beyond, d). An episode that ends sooner stands still."""
        frames = self.frames(beyond)
        seen = {key: values[frames] for key, values in self.episode.observations.items()}
        return cell.pose(seen, self.phase)

    def frames(self, beyond: int = 0) -> list[int]:
        return [min(at, len(self.episode) - 1) for at in range(self.start, self.stop + beyond)]


class Source(NamedTuple):
    """One way through the whole job."""

    name: str
    """The id of the demonstration or correction."""
    pieces: tuple[Piece, ...]


def phases_of(
    cell: Cell, episode: Episode, marked: Iterable[tuple[str, str, int, int]] = ()
) -> tuple[Piece, ...]:
    """By people's marks if they cover the episode with the cell's phases, else by its own."""
    if not (known := cell.segment_names.get("phases")):
        return (Piece(episode, WHOLE, 0, len(episode)),)
    phases = [one for one in marked if one[0] == "phase" and one[1] in known]
    covered = sum(stop - start for *_, start, stop in phases) >= LEAST_MARKED * len(episode)
    return cut(episode, phases if covered else cell.segments(episode), cell.channels.fps)


def cut(
    episode: Episode, segments: Iterable[tuple[str, str, int, int]], fps: float
) -> tuple[Piece, ...]:
    """The whole episode, by its phases. A gap or a flicker joins the phase before it."""
    names = np.full(len(episode), None, object)
    for track, name, start, stop in segments:
        if track == "phase":
            names[start:stop] = name
    starts: list[tuple[str, int]] = []
    for name, run in groupby(range(len(episode)), names.__getitem__):
        frames = list(run)
        lasts = name is not None and len(frames) >= SHORTEST_PHASE_S * fps
        if lasts and not (starts and starts[-1][0] == name):
            starts.append((name, frames[0] if starts else 0))
    stops = [start for _, start in starts[1:]] + [len(episode)]
    return tuple(Piece(episode, *begun, stop) for begun, stop in zip(starts, stops, strict=False))


def spliced(
    cell: Cell, correction: Sequence[Piece], driven: Mask, demonstration: Sequence[Piece]
) -> tuple[Piece, ...]:
    """A demonstration, with the longest stretch of `driven` frames of a correction let into it.

    It is left and rejoined where it comes nearest to the stretch's ends, in the same phase. Empty
    if it lacks those phases, or if the stretch is too short.
    """
    edges = np.flatnonzero(np.diff(driven.astype(int), prepend=0, append=0)).reshape(-1, 2)
    first, last = max(edges.tolist(), key=lambda ends: ends[1] - ends[0], default=(0, 0))
    taken = [
        piece._replace(start=max(piece.start, first), stop=min(piece.stop, last))
        for piece in correction
        if max(piece.start, first) < min(piece.stop, last)
    ]
    if not taken or last - first < SHORTEST_PHASE_S * cell.channels.fps:
        return ()
    leave = _nearest(cell, demonstration, taken[0].phase, taken[0].poses(cell)[0])
    rejoin = _nearest(cell, demonstration, taken[-1].phase, taken[-1].poses(cell)[-1])
    if leave is None or rejoin is None:
        return ()
    before = [one._replace(stop=min(one.stop, leave)) for one in demonstration if one.start < leave]
    after = [
        one._replace(start=max(one.start, rejoin)) for one in demonstration if one.stop > rejoin
    ]
    return (*before, *taken, *after)


def _nearest(cell: Cell, pieces: Sequence[Piece], phase: str, pose: Floats) -> int | None:
    """The frame of that phase whose pose is nearest."""
    distances = {
        frame: distance
        for piece in pieces
        if piece.phase == phase
        for frame, distance in enumerate(
            np.linalg.norm((piece.poses(cell) - pose) / cell.pose_tolerance, axis=1), piece.start
        )
    }
    return min(distances, key=distances.__getitem__, default=None)
