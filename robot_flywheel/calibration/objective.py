"""The errors on some windows, weighted so that they are roughly independent, and their slopes."""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.parameters import Parameter, apply
from robot_flywheel.calibration.tracks import Stretch, period_of
from robot_flywheel.episodes.episode import Floats

_FINEST = 2e-5
"""No sensor is trusted beyond this, in rad or m."""


class Objective:
    """Generalised least squares, with weights fixed from the errors at `x`.

    Errors come from the model's own time step. Slopes come from one `stride` times as long,
    which is cheaper and moves no optimum at which the errors are noise.
    """

    def __init__(
        self,
        simulator: JointSimulator,
        parameters: Sequence[Parameter],
        windows: Sequence[Stretch],
        stride: int,
        x: Floats,
    ) -> None:
        self.simulator, self.parameters, self.windows = simulator, parameters, windows
        self._stride = stride
        self._real = np.concatenate([window.states for window in windows])
        self.usable = np.concatenate([window.usable for window in windows])
        self._edges = np.cumsum([len(window.times) for window in windows])[:-1]
        self._errors: dict[bytes, Floats] = {}
        self._slopes: dict[bytes, Floats] = {}
        self.nominal = np.array([one.encode(one.nominal) for one in parameters])
        self.spread = np.array([one.spread for one in parameters])

        errors = self.errors(x)
        # A long step's error would pass for knowledge where the model fits closely. A short one
        # trips on the jumps that friction and saturation make at a coarse time step.
        motion = np.concatenate([one.states - one.states.mean(axis=0) for one in windows]).std()
        misfit = errors.std() / max(motion, _FINEST) if stride > 1 else 0.0
        self._step = float(np.clip(2 * misfit**2, 1e-4, 0.02))
        effects = self._start_effects(x)
        self._weights = 1 / self._rms(errors)
        self._starts = self._shrinkage(effects)
        # Errors that drift together over many rows count as fewer.
        plain = np.concatenate(self.whitened(errors)).reshape(errors.shape)
        self._weights /= self._rms(plain, 1e-3) * np.sqrt(self._memory(plain))
        self._weights = self._weights.clip(max=1 / _FINEST)
        self._starts = self._shrinkage(effects)

    def errors(self, x: Floats) -> Floats:
        """(rows, joints): simulated less real, and 0 where a position does not count."""
        if (key := x.tobytes()) not in self._errors:
            self._errors[key] = (self._simulated(x, 1) - self._real) * self.usable
        return self._errors[key]

    def slopes(self, x: Floats) -> Floats:
        """(rows, joints, parameters)."""
        if (key := x.tobytes()) not in self._slopes:
            base, columns = self._simulated(x, self._stride), []
            for i, one in enumerate(self.parameters):
                step = self._step if x[i] + self._step < one.encode(one.high) else -self._step
                moved = self._simulated(x + step * np.eye(len(x))[i], self._stride)
                columns.append((moved - base) * self.usable / step)
            self._slopes = {key: np.stack(columns, axis=-1)}
        return self._slopes[key]

    def whitened(self, values: Floats) -> list[Floats]:
        """Errors or slopes for each window, weighted and with rows and joints made one axis."""
        parts = np.split((values.swapaxes(1, -1) * self._weights).swapaxes(1, -1), self._edges)
        flat = [part.reshape(-1, *values.shape[2:]) for part in parts]
        return [
            part - (basis * shrink) @ (basis.T @ part)
            for part, (basis, shrink) in zip(flat, self._starts, strict=True)
        ]

    def residuals(self, x: Floats) -> Floats:
        return np.concatenate([*self.whitened(self.errors(x)), (x - self.nominal) / self.spread])

    def jacobian(self, x: Floats) -> Floats:
        return np.vstack([*self.whitened(self.slopes(x)), np.diag(1 / self.spread)])

    def noise(self, x: Floats) -> Floats:
        """(joints,): the standard deviation of the part of the error that changes every row."""
        return np.sqrt(self.noise_by_window(x).mean(axis=0).filled(0)).clip(min=_FINEST)

    def noise_by_window(self, x: Floats) -> np.ma.MaskedArray:
        """(windows, joints) variances. Second differences take out what changes slowly."""
        errors = np.ma.array(self.errors(x), mask=~self.usable)
        parts = np.split(errors, self._edges)
        return np.ma.stack([(np.ma.diff(part, 2, axis=0) ** 2).mean(axis=0) / 6 for part in parts])

    def _simulated(self, x: Floats, stride: int, nudge: Floats | None = None) -> Floats:
        apply(self.simulator, self.parameters, x)
        return np.concatenate(self.simulator.run(self.windows, stride, nudge))

    def _rms(self, errors: Floats, least: float = _FINEST) -> Floats:
        return np.sqrt((errors**2).sum(axis=0) / self.usable.sum(axis=0).clip(min=1)).clip(
            min=least
        )

    def _memory(self, errors: Floats) -> Floats:
        """(joints,): the integrated autocorrelation in rows, summed while it stays positive."""
        lags = range(1, len(errors) // len(self.windows))
        products = np.array([(errors[lag:] * errors[:-lag]).sum(axis=0) for lag in lags])
        correlation = products / (errors**2).sum(axis=0).clip(min=1e-30)
        return 1 + 2 * (correlation * np.cumprod(correlation > 0, axis=0)).sum(axis=0)

    def _start_effects(self, x: Floats) -> list[Floats]:
        """For each window, (rows, joints, 2 * joints): the errors its noisy start may cause."""
        noise, period = self.noise(x), period_of(self.windows)
        base = self._simulated(x, self._stride)
        sizes = np.concatenate([noise, noise / period])
        nudges = np.diag(sizes).reshape(-1, 2, len(noise))
        moved = np.stack([self._simulated(x, self._stride, one) - base for one in nudges], axis=-1)
        slopes, effects = moved * self.usable[..., None] / sizes, []
        for window, part in zip(self.windows, np.split(slopes, self._edges), strict=True):
            # Its first rows show how wrong the starting speed may be.
            jump = (window.states[1] - window.states[0]) / period - window.speed()
            effects.append(part * np.concatenate([noise, np.hypot(2.5 * noise / period, jump)]))
        return effects

    def _shrinkage(self, effects: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
        """The inverse root of each window's covariance, I + S S', where S is its effects."""
        found = []
        for part in effects:
            weighted = (part * self._weights[:, None]).reshape(-1, part.shape[-1])
            basis, sizes, _ = np.linalg.svd(weighted, full_matrices=False)
            found.append((basis, 1 - 1 / np.hypot(1, sizes)))
        return found
