"""Reading a scene from an episode's first frame, by inverting the cell's own sensors."""

from collections.abc import Mapping, Sequence

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.sim.cell import LATENCY, Cell
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes, widened

_SCENES, _CHECKED, _FEW = 1000, 200, 100
_REWEIGHTINGS = 8
_SHOWN, _GLIMPSED = 0.9, 0.3
"""The share of a value's variance that the first frame explains."""
_MOST_KINDS = 4
"""A value that takes no more values than this is a kind, such as can or box."""


class SceneReader:
    """Sorts a cell's scene values by how well the first frame shows them.

    `shown` values are measured from it. `glimpsed` ones, such as the yaw of an object that may be
    round, are good enough to replay with. `hidden` ranges show only in what happens next.
    """

    def __init__(self, cell: Cell) -> None:
        self.cell, blank = cell, Scenes.numbered(_SCENES, "reader")
        wider = type(cell)({name: widened(cell.ranges[name], 0.25) for name in cell.default_ranges})
        scenes, narrow = wider.draw(blank), cell.draw(blank)
        # What the cell derives from its ranges follows them, and is not read.
        self._names = [
            name
            for name, values in scenes.values.items()
            if values.ndim == 1
            and np.ptp(values) > 0
            and (name in cell.ranges or np.array_equal(values, narrow[name]))
        ]
        frames = _first_frames(cell, scenes)
        values = np.column_stack([scenes[name] for name in self._names] or [np.zeros(_SCENES)])
        self._inverse = _Inverse(frames, values)
        explained = dict(zip(self._names, self._inverse.explained, strict=False))
        self.shown = [name for name in explained if explained[name] >= _SHOWN]
        self.glimpsed = [name for name in explained if _GLIMPSED <= explained[name] < _SHOWN]
        self.hidden = [n for n in explained if explained[n] < _GLIMPSED and n in cell.ranges]
        if LATENCY in cell.ranges and LATENCY not in self._names:
            self.hidden.append(LATENCY)  # it is searched in whole steps, so it needs no width
        # A camera's offset moves where its object must have been. Other hidden values, which are
        # searched far beyond these scenes, would only add their coefficients' noise.
        few = scenes.take(slice(_FEW))
        self.shifting = [name for name in self.hidden if _shifts(cell, few, name)]
        if self.shifting:
            given = np.column_stack([frames, *(scenes[name] for name in self.shifting)])
            self._inverse = _Inverse(given, values)
        self._kinds = {name: np.unique(scenes[name]) for name in self._names}

    def values(
        self, episodes: Sequence[Episode], hidden: Mapping[str, Floats]
    ) -> dict[str, Floats]:
        """Of each episode's scene, supposing these (N,) hidden values."""
        keys = self.cell.channels.observations
        frames = [np.hstack([one.observations[key][0] for key in keys]) for one in episodes]
        given = np.column_stack([np.array(frames), *(hidden[name] for name in self.shifting)])
        read = dict(zip(self._names, self._inverse(given).T, strict=False))
        return {**hidden, **{n: self._possible(n, read[n]) for n in self.shown + self.glimpsed}}

    def _possible(self, name: str, values: Floats) -> Floats:
        kinds = self._kinds[name]
        if len(kinds) <= _MOST_KINDS:
            return kinds[np.abs(values[:, None] - kinds).argmin(axis=1)]
        return np.maximum(values, kinds[0] / 10) if kinds[0] > 0 else values


def _first_frames(cell: Cell, scenes: Scenes) -> Floats:
    seen = cell.observe(staged(cell, scenes))
    return np.hstack([seen[key] for key in cell.channels.observations])


def _shifts(cell: Cell, scenes: Scenes, name: str) -> bool:
    """Whether the value moves the first frame one way, as noise does not."""
    low, high = (
        _first_frames(cell, scenes.with_values({name: np.full(len(scenes), end)}))
        for end in cell.ranges[name]
    )
    return bool((np.abs((high - low).mean(axis=0)) > (high - low).std(axis=0) + 1e-9).any())


class _Inverse:
    """Linear, which extrapolates, except for outputs whose error a quadratic halves."""

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        # Here, since opening any cell imports this module, and scikit-learn takes a second to load.
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import PolynomialFeatures, StandardScaler

        self._scaled = StandardScaler().fit(inputs).transform
        given, wanted = self._scaled(inputs[_CHECKED:]), outputs[_CHECKED:]
        self._lines = np.column_stack([_least_absolute(given, column) for column in wanted.T])
        self._curves = make_pipeline(PolynomialFeatures(2), Ridge(0.1)).fit(given, wanted)
        misses = self._both(inputs[:_CHECKED]) - outputs[:_CHECKED]
        linear, curved = np.square(misses).mean(axis=1)
        self._curved = curved < linear / 4
        self.explained = 1 - np.where(self._curved, curved, linear) / (outputs.var(axis=0) + 1e-30)

    def __call__(self, inputs: Floats) -> Floats:
        linear, curved = self._both(inputs)
        return np.where(self._curved, curved, linear)

    def _both(self, inputs: Floats) -> Floats:
        given = self._scaled(inputs)
        curved = self._curves.predict(given).reshape(len(inputs), -1)
        return np.stack([given @ self._lines[:-1] + self._lines[-1], curved])


def _least_absolute(inputs: Floats, wanted: Floats) -> Floats:
    """Slopes, then the intercept. Scenes that hide the value do not spoil it for the others."""
    design, weights = np.column_stack([inputs, np.ones(len(inputs))]), np.ones(len(inputs))
    for _ in range(_REWEIGHTINGS):
        line = np.linalg.lstsq(design * weights[:, None], wanted * weights, rcond=1e-6)[0]
        weights = (np.abs(design @ line - wanted) + 0.02 * wanted.std() + 1e-30) ** -0.5
    return line
