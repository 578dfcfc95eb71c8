"""Driving with no expert: following what a person showed, moved into the scene at hand.

Each piece of a demonstration is a path relative to its phase's object. In a new scene the path is
bent to begin where the tool is, and is the demonstration's own well before it ends. The follower
finds its place on that path by where the tool is, not by the clock, and aims a little further on.
So it has an answer wherever noise or a learner has put the tool. It reads only the sensors.

The idea of moving segments with their objects is MimicGen's. No code is taken from it.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.errors import InputError
from robot_flywheel.sim.cell import Cell, Shown
from robot_flywheel.sim.demonstrate import coached, drift
from robot_flywheel.sim.rollout import Intervention
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sources import Piece, Source
from robot_flywheel.sim.world import World

BEND = 0.6
"""The share of a piece's length over which it is bent."""
_PACE = 0.15
"""What a frame's gain or loss on the demonstration's pace costs, in squared tolerances."""
_PATIENCE_S = 0.5
"""Each such wait without progress widens the path by a tolerance, and adds one to `_PACE`."""


@dataclass
class _Place:
    """For each scene."""

    piece: Ints
    row: Ints
    offset: Floats
    """(B, d): how far from the piece's start the tool was when it began the piece."""
    waited_s: Floats
    """How long it has lately gone without progress."""


class DemonstrationFollower:
    """Drives with a wandering error but records what it meant, so the data shows recoveries."""

    def __init__(self, cell: Cell, sources: Sequence[Source], wander: float = 0.0) -> None:
        """`wander` is the error's largest standard deviation, in the cell's tolerances."""
        self._wander, self._coaching = wander, False
        self._tolerance = np.array(cell.pose_tolerance)
        self._ahead = max(round(cell.follow_ahead_s * cell.channels.fps), 1)
        self._moves = np.arange(-self._ahead // 2, 2 * self._ahead + 1)

        # By piece.
        pieces = [piece for source in sources for piece in source.pieces]
        counts = np.array([len(source.pieces) for source in sources])
        self._first_piece = np.cumsum(counts) - counts
        self._is_last = np.isin(np.arange(len(pieces)), np.cumsum(counts) - 1)
        self._phases = sorted({piece.phase for piece in pieces})
        self._phase = np.array([self._phases.index(piece.phase) for piece in pieces])
        self._runs_on = np.array([False, *(_runs_on(cell, *pair) for pair in pairwise(pieces))])

        # By row: the pieces end to end, each with the frames after it that may be aimed at.
        beyond = self._ahead + 1
        paths = [piece.poses(cell, beyond) for piece in pieces]
        if paths[0].shape[1:] != self._tolerance.shape:
            raise InputError(
                f"The pose of {cell.name} does not have one element for each of the "
                f"{len(self._tolerance)} in its pose_tolerance. Run `flywheel check`."
            )
        self._steered = np.array([_steered(cell, piece) for piece in pieces])
        ends = np.cumsum([len(path) for path in paths])
        self._start, self._stop = np.append(0, ends[:-1]), ends - beyond
        self._path = np.vstack(paths)
        self._bend = np.concatenate([_bend(path / self._tolerance, beyond) for path in paths])
        later = np.minimum(np.arange(ends[-1]) + self._ahead, ends[-1] - 1)
        self._shown = Shown(
            {
                key: np.vstack([p.episode.observations[key][p.frames(beyond)] for p in pieces])
                for key in cell.channels.observations
            },
            np.vstack([piece.episode.action[piece.frames(beyond)] for piece in pieces]),
            self._path[later] - self._path,
        )

    def source_of(self, scenes: Scenes) -> Ints:
        return scenes.uniform("source", 0, len(self._first_piece)).astype(int)

    def as_coach(self) -> Self:
        """One that lets the policy drive for stretches."""
        twin = copy(self)
        twin._coaching = True
        return twin

    def __call__(self, cell: Cell, world: World, proposed: Floats) -> Intervention:
        scenes = np.arange(len(world))
        poses = np.stack([cell.pose(world.seen, phase) for phase in self._phases])
        if world.step == 0:
            piece = self._first_piece[self.source_of(world.scenes)]
            world.memory["follower"] = _Place(piece, *self._begin(piece, poses), 0.0 * scenes)
        place: _Place = world.memory["follower"]
        if world.step:
            self._move_on(place, poses, world.dt)

        pose = poses[self._phase[place.piece], scenes]
        ahead = self._ahead * np.clip(2 - self._astray(place, place.row, pose), 0, 1)
        error = self._target(place, place.row + np.rint(ahead).astype(int)) - pose
        meant = self._act(cell, world, place, error)
        if self._coaching:
            return coached(world, meant, proposed)
        level = world.scenes.uniform("wander")[:, None] * self._wander * self._tolerance
        shaken = self._act(
            cell, world, place, error + level * drift(world, "follower", len(pose.T))
        )
        return Intervention(shaken, meant, np.ones(len(world), bool))

    def _begin(self, piece: Ints, poses: Floats) -> tuple[Ints, Floats]:
        row = self._start[piece]
        offset = poses[self._phase[piece], np.arange(len(piece))] - self._path[row]
        return row, np.where(self._runs_on[piece, None], 0, offset * self._steered[piece])

    def _move_on(self, place: _Place, poses: Floats, dt: float) -> None:
        """To the nearby frame that fits best, or the next if they all do. Not on, while astray."""
        scenes, piece = np.arange(len(place.row)), place.piece
        pose = poses[self._phase[piece], scenes]
        last = self._stop[piece] - self._is_last[piece]
        rows = np.clip(place.row + self._moves[:, None], self._start[piece], last)
        cost = self._distance(self._target(place, rows), pose) ** 2
        cost += (_PACE + place.waited_s / _PATIENCE_S) * abs(rows - place.row - 1)
        best = rows[np.argmin(cost, axis=0), scenes]
        astray = self._astray(place, best, pose) > 1
        row = np.where(astray, np.minimum(best, place.row), best)
        # Some errors cannot be mended, such as where in the jaws an object has come to lie.
        place.waited_s = np.maximum(place.waited_s + np.where(row > place.row, -dt / 2, dt), 0)

        done = row == self._stop[piece]
        place.piece = piece + done
        start, offset = self._begin(place.piece, poses)
        place.row = np.where(done, start, row)
        place.offset = np.where(done[:, None], offset, place.offset)

    def _astray(self, place: _Place, row: Ints, pose: Floats) -> Floats:
        """Over 1 is too far from the path. Where the person moved fast, there is more room."""
        here = self._target(place, row)
        pace = self._distance(self._target(place, row + self._ahead), here)
        return self._distance(here, pose) / (1 + pace + place.waited_s / _PATIENCE_S)

    def _target(self, place: _Place, rows: Ints) -> Floats:
        return self._path[rows] + self._bend[rows, None] * place.offset

    def _distance(self, first: Floats, second: Floats) -> Floats:
        return np.linalg.norm((first - second) / self._tolerance, axis=-1)

    def _act(self, cell: Cell, world: World, place: _Place, error: Floats) -> Floats:
        then = {key: values[place.row] for key, values in self._shown.observations.items()}
        shown = Shown(then, self._shown.action[place.row], self._shown.motion[place.row])
        action, phase = np.zeros(shown.action.shape), self._phase[place.piece]
        for one in np.unique(phase):
            answer = cell.follow(world.seen, self._phases[one], error, shown)
            action[phase == one] = answer[phase == one]
        return action


def _runs_on(cell: Cell, before: Piece, piece: Piece) -> bool:
    """Whether a piece carries on from the one before with the same object, so needs no bending."""
    return (
        before.episode is piece.episode
        and before.stop == piece.start
        and np.array_equal(piece._replace(phase=before.phase).poses(cell), piece.poses(cell))
    )


def _steered(cell: Cell, piece: Piece) -> Mask:
    """(d,): the elements of the pose that the cell's actions answer to. No others are bent."""
    nudges = np.vstack([np.zeros(len(cell.pose_tolerance)), np.diag(cell.pose_tolerance)])
    frames = [piece.start] * len(nudges)
    seen = {key: values[frames] for key, values in piece.episode.observations.items()}
    shown = Shown(seen, piece.episode.action[frames], 0 * nudges)
    actions = cell.follow(seen, piece.phase, nudges, shown)
    return (actions[1:] != actions[0]).any(axis=1)


def _bend(path: Floats, beyond: int) -> Floats:
    """How much of the starting offset is left at each row: from 1, smoothly, to 0."""
    # A little is added for time, so that a piece that stands still is bent too.
    steps = np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1) + 1e-3
    travelled = np.cumsum(steps) - steps[0]
    done = np.minimum(travelled / (BEND * travelled[-beyond]), 1)
    return 1 - done**2 * (3 - 2 * done)
