"""The same cell, computed another way. A policy that does the job should not notice."""

import copy
from typing import NamedTuple

import mujoco

from robot_flywheel.errors import InputError, choices


class Physics(NamedTuple):
    """What to change in a model's options. The default changes nothing."""

    time_step_factor: float = 1.0
    solver: str | None = None
    integrator: str | None = None

    def applied_to(self, model: mujoco.MjModel, fps: float) -> mujoco.MjModel:
        """A changed copy. Its time step is rounded so that it still divides a control step."""
        changed = copy.copy(model)
        substeps = max(round(1 / (fps * model.opt.timestep * self.time_step_factor)), 1)
        changed.opt.timestep = 1 / (fps * substeps)
        if self.solver:
            changed.opt.solver = _option(mujoco.mjtSolver, "solver", self.solver)
        if self.integrator:
            changed.opt.integrator = _option(mujoco.mjtIntegrator, "integrator", self.integrator)
        return changed

    def changes(self, model: mujoco.MjModel, fps: float) -> bool:
        old, new = Physics().applied_to(model, fps).opt, self.applied_to(model, fps).opt
        options = ("timestep", "solver", "integrator")
        return any(getattr(old, name) != getattr(new, name) for name in options)


def _option(enum: type, what: str, name: str) -> int:
    members = enum.__members__  # type: ignore[attr-defined]
    known = {key.partition("_")[2].lower(): int(value) for key, value in members.items()}
    if name.lower() not in known:
        raise InputError(f"MuJoCo has no {what} {name!r}. {choices(name, known)}")
    return known[name.lower()]
