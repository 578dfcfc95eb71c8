"""The gap report: what was trained on, against what was measured."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from robot_flywheel.calibration.record import End, Estimate, Measured
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import LATENCY, Cell
from robot_flywheel.sim.distortion import GAIN, kind_of, neutral
from robot_flywheel.sim.rollout import SHARD_SIZE, staged
from robot_flywheel.sim.scenes import Range, Scenes

GAPS = "gaps.json"
_PHYSICS = {
    "masses": "body_mass",
    "contact friction": "geom_friction",
    "joint damping": "dof_damping",
    "joint friction": "dof_frictionloss",
    "armature": "dof_armature",
    "actuator gains": "actuator_gainprm",
    "gravity": "opt.gravity",
}
_SLACK = 0.02
"""A range may overhang by this share of the trained one's width, and still count as covered."""


class Gap(Frozen):
    name: str
    trained: Range
    measured: Measured | None = Field(description="The fleet's. Null if there is no way to it.")
    covered: bool | None = Field(description="Null if the logs cannot say.")
    cost: float | None = Field(None, description="Simulated success lost to this gap alone.")
    cost_interval: Range | None = None

    def cells(self) -> tuple[str, ...]:
        ends = (self.measured.low, self.measured.high) if self.measured else ()
        known = any(end.determined for end in ends)
        fixed = self.measured is None and self.trained[0] == self.trained[1]
        unknown, cost = "fixed, so not measured" if fixed else "the logs cannot determine it", ""
        if self.cost is not None and self.cost_interval:
            low, high = (100 * end for end in self.cost_interval)
            cost = f"{100 * self.cost:.0f} points ({low:.0f} to {high:.0f})"
        return (
            self.name,
            " to ".join(dict.fromkeys(f"{end:.3g}" for end in self.trained)),
            " to ".join(dict.fromkeys(map(_told, ends))) if known else unknown,
            {True: "yes", False: "no", None: "unknown"}[self.covered],
            cost,
        )


class GapReport(Frozen):
    format_version: int = 2
    release: str | None = Field(description="Whose training ranges and success these are.")
    gaps: tuple[Gap, ...] = Field(description="Costliest first.")
    robots: dict[str, dict[str, Measured]]
    not_randomised: tuple[str, ...]
    reproduced: dict[str, tuple[int, int]] = Field(
        description="By failure mode: how many the simulator could reproduce, of how many tried."
    )
    validation_error: dict[str, float]
    adopted: bool = Field(description="Whether the ranges were, or the model.")
    parameters: dict[str, dict[str, Estimate]] = Field(
        {}, description="By robot: the fit of its joints and actuators, as in elbow.friction."
    )
    model_adopted: bool = False
    unmeasured: tuple[str, ...] | None = Field(
        None, description="Distortions that the logs cannot determine. Null for a MuJoCo cell."
    )
    scenes: int = Field(SHARD_SIZE, description="In which each gap was priced.")

    def priced_as(self, gap: Gap) -> str:
        """Gaps with the same answer share one cost."""
        if self.unmeasured is None:
            return gap.name
        sent = kind_of(gap.name) in (LATENCY, GAIN)
        return "distorted actions" if sent else "distorted observations"

    def notes(self) -> list[str]:
        """Sentences on what the table leaves out."""
        if self.unmeasured is not None:
            return self._distortion_notes(self.unmeasured)
        notes = [f"Not randomised at all: {', '.join(self.not_randomised) or 'nothing'}."]
        if counts := [f"{made} of {n} {mode}" for mode, (made, n) in self.reproduced.items()]:
            notes.append(f"Of the labelled failures, the simulator reproduces {', '.join(counts)}.")
        if self.parameters:
            verdict = "is adopted" if self.model_adopted else "predicts no better, and is not used"
            notes.append(f"The fit of the joints and actuators {verdict}.")
        for robot, found in self.parameters.items() if self.model_adopted else ():
            if changed := [
                f"{name} is {one.value:.3g} (was {one.nominal:.3g})"
                for name, one in found.items()
                if one.identifiable
                and one.nominal is not None
                and not one.interval[0] <= one.nominal <= one.interval[1]
            ]:
                notes.append(f"On {robot}, {', '.join(changed)}.")
        return notes

    def _distortion_notes(self, unknown: tuple[str, ...]) -> list[str]:
        notes = ["Action delay and gain, and observation bias and noise, are listed only if found."]
        if unknown:
            notes.append(f"The logs cannot determine {', '.join(unknown)}.")
        kinds = [self.priced_as(gap) for gap in self.gaps if gap.cost is not None]
        if len(set(kinds)) < len(kinds):
            notes.append("The rows for actions share one cost, and those for observations another.")
        return notes


COLUMNS = ("parameter", "trained on", "measured (90% intervals)", "covered", "costs")


def _told(end: End) -> str:
    if not end.determined:
        return "unknown"
    low, high = (f"{one:.3g}" for one in end.interval)
    return f"{end.value:.3g}" + f" ({low}, {high})" * (low != high) + " or beyond" * end.or_beyond


def gaps_between(trained: Mapping[str, Range], fleet: Mapping[str, Measured]) -> Iterator[Gap]:
    """A simulator that has no range for a distortion was trained without it."""
    added = {name: (neutral(name),) * 2 for name in fleet if name not in trained}
    for name, span in {**trained, **added}.items():
        low, high = np.rint(span).tolist() if name == LATENCY else span
        measured, slack, covered = fleet.get(name), _SLACK * (high - low), None
        if measured:
            under = measured.low.determined and measured.low.interval[1] < low - slack
            over = measured.high.determined and measured.high.interval[0] > high + slack
            if under or over or (measured.low.determined and measured.high.determined):
                covered = not (under or over)
        yield Gap(name=name, trained=(low, high), measured=measured, covered=covered)


def not_randomised(cell: Cell) -> list[str]:
    """Ranges with no width, and kinds of physics that are the same in every scene."""
    physics = staged(cell, cell.draw(Scenes.numbered(8, "randomised"))).physics
    same = [kind for kind, field in _PHYSICS.items() if not np.ptp(physics.expand(field), 0).any()]
    fixed = [name for name, (low, high) in cell.ranges.items() if low == high]
    return fixed + same + ["latency"] * (LATENCY not in cell.ranges)
