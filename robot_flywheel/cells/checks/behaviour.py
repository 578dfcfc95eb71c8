"""Whether a cell behaves as it must when it is run."""

import copy
from functools import partial

import numpy as np

from robot_flywheel.cells.checks.common import (
    BLANK,
    COUNT,
    CheckFailed,
    CheckWarning,
    Demonstrated,
    require,
)
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Cell, Shown
from robot_flywheel.sim.demonstrate import Expert, drift
from robot_flywheel.sim.divergence import ADVICE
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sources import WHOLE
from robot_flywheel.sim.world import World

_LEAST_EXPERT_SUCCESS = 0.9
_LEAST_YIELD = 0.25


def determinism(cell: Cell) -> str:
    few = BLANK.take(slice(6))
    first = _run(cell, few)
    if not all(np.isfinite(values).all() for values in first):
        raise CheckFailed("An observation is not finite. Lower the timestep, or the gains.")
    if _differ(first, _run(cell, few)):
        raise CheckFailed(
            "The same scenes ran differently twice. Take random numbers from world.noise and "
            "scenes.uniform, and keep state in world.memory, not on the cell."
        )
    if _differ(first[3:], _run(cell, few.take(slice(3, None)))):
        raise CheckFailed(
            "A scene runs differently beside other scenes. Look for a sum, norm or maximum "
            "that lacks axis=1."
        )
    return "A seed fixes an episode, whatever runs beside it."


def randomisation(cell: Cell) -> str:
    few, idle = BLANK.take(slice(4)), []
    for name, (low, high) in cell.ranges.items():
        if low > high:
            raise CheckFailed(f"The range of {name} runs from {low} down to {high}. Swap them.")
        ends = [copy.copy(cell), copy.copy(cell)]
        for twin, value in zip(ends, (low, high), strict=True):
            twin.ranges = cell.ranges | {name: (value, value)}
        if low < high and not _differ(*(_run(twin, few) for twin in ends)):
            idle.append(name)
    if idle:
        raise CheckWarning(
            f"From one end of its range to the other, nothing changed with {', '.join(idle)}. "
            "Unless it matters only when things go wrong, use it in stage or remove it."
        )
    return f"Each of {len(cell.ranges)} ranges changes what happens."


def following(cell: Cell) -> str:
    if not cell.can_follow:
        raise CheckFailed(
            "Multiplying demonstrations takes both `pose` and `follow`. Add the other."
        )
    tolerance = np.array(cell.pose_tolerance)
    if not tolerance.size or (tolerance <= 0).any() or cell.follow_ahead_s <= 0:
        raise CheckFailed(
            "Give pose_tolerance a number above zero for each element of `pose`, and keep "
            "follow_ahead_s above zero."
        )
    ran = Run(cell).shard(cell.draw(BLANK.take(slice(COUNT))))
    seen = {
        key: np.stack([one.episode.observations[key][0] for one in ran])
        for key in cell.channels.observations
    }
    shape, actions = (COUNT, len(tolerance)), len(cell.channels.action.names)
    shown = Shown(seen, np.zeros((COUNT, actions)), np.zeros(shape))
    phases = list(cell.segment_names.get("phases") or [WHOLE])
    for phase in phases:
        where = f" in the phase {phase}" if phase else ""
        require(f"The pose{where}, by pose_tolerance,", cell.pose(seen, phase), shape)
        still, moved = (
            cell.follow(seen, phase, np.full(shape, size) * tolerance, shown) for size in (0, 1)
        )
        require(f"The action from follow{where}", moved, shown.action.shape)
        if np.array_equal(still, moved):
            raise CheckFailed(f"follow ignores its error{where}. Turn the error into motion.")
    if (change := _steered(cell, phases[0], tolerance)) <= 0:
        raise CheckFailed(
            f"Asked to raise the pose by its tolerances, follow changed it by {change:.2g} of "
            "them. Look for a wrong sign: the error is the pose wanted less the pose now."
        )
    return "pose and follow fit the channels, and follow moves the pose the way it is asked."


def _steered(cell: Cell, phase: str, tolerance: Floats) -> float:
    """How much further the pose moves when asked to rise than to fall, in tolerances."""
    scenes = cell.draw(BLANK.take(slice(4)))
    frames = slice(round(cell.follow_ahead_s * cell.channels.fps) + 2)
    up, down = (
        np.array([cell.pose(one.episode.observations, phase)[frames][-1] for one in ran])
        for ran in (
            Run(cell, intervener=partial(_nudge, phase, error)).shard(scenes)
            for error in (tolerance, -tolerance)
        )
    )
    change = np.mean(up - down, axis=0) / (2 * tolerance)
    # One element that goes clearly backwards is a fault, however well the others do.
    return float(change.min() if change.min() < -0.1 else change.max())


def success_rule(cell: Cell, demonstrated: Demonstrated | None) -> str:
    scenes = cell.draw(BLANK)
    idle = Run(cell)(scenes)
    if (free := np.mean([one.success for one in idle])) > 0.5:
        raise CheckFailed(f"With every action zero, {free:.0%} of scenes succeed. Tighten judge.")
    if moved := demonstrated(scenes) if demonstrated else []:
        who, tried = "Moving the demonstrations to new scenes", moved
    elif cell.has_expert:
        who, tried = "The expert", Run(cell, intervener=Expert())(scenes)
    else:
        who, tried = "Random driving", Run(cell, intervener=_random_actions)(scenes)
    for driver, ran in (("With every action zero", idle), (who, tried)):
        if diverged := sum(one.diverged for one in ran):
            raise CheckFailed(f"{driver}: {diverged} of {len(ran)} scenes diverge. {ADVICE}")
    for mode in {cell.failure_mode(one) for one in (*idle, *tried) if not one.success}:
        if mode not in cell.failure_modes:
            raise CheckFailed(f"failure_mode returned {mode!r}. Add it to failure_modes.")
    wins = sum(one.success for one in tried)
    score = f"{who} succeeds in {wins} of {len(tried)} scenes."
    if moved and wins < _LEAST_YIELD * len(tried):
        raise (CheckWarning if wins else CheckFailed)(
            f"{score} See that `pose` is relative to each phase's object, that `follow` passes "
            "the grip on, and that the ranges are like the scenes that were demonstrated."
        )
    if not wins and cell.has_expert:
        raise CheckFailed(
            f"{score} Check that `finished` in judge can be true in the time allowed."
        )
    if not wins:
        raise CheckWarning(
            f"{score} Nothing shows that `finished` in judge can be true: write an expert, or "
            "write `pose` and `follow`, ingest demonstrations and check again."
        )
    if cell.has_expert and not moved and wins < _LEAST_EXPERT_SUCCESS * len(tried):
        raise CheckWarning(f"{score} A policy will do no better: mend it, or narrow the ranges.")
    return score


def _run(cell: Cell, blank: Scenes) -> list[Floats]:
    """All that each scene's policy would have seen, and how the attempt ended."""
    attempts = Run(cell, intervener=Expert() if cell.has_expert else _random_actions).shard(
        cell.draw(blank)
    )
    return [
        np.append(np.hstack([*one.episode.observations.values()]), [*one.ending.values()])
        for one in attempts
    ]


def _random_actions(cell: Cell, world: World, proposed: Floats) -> Intervention:
    spans = [cell.action_limits.get(name, (-1, 1)) for name in cell.channels.action.names]
    low, high = np.transpose(spans)
    share = 0.5 + 0.5 * np.tanh(drift(world, "check", len(spans), memory_s=1) / 2)
    action = low + (high - low) * share
    return Intervention(action, action, np.ones(len(world), bool))


def _nudge(phase: str, error: Floats, cell: Cell, world: World, proposed: Floats) -> Intervention:
    errors = np.tile(error, (len(world), 1))
    action = cell.follow(world.seen, phase, errors, Shown(world.seen, proposed, 0 * errors))
    return Intervention(action, action, np.ones(len(world), bool))


def _differ(first: list[Floats], second: list[Floats]) -> bool:
    return not all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
