"""Extremely randomised trees, cross-fitted: no episode is judged by a tree that saw it."""

import zlib
from collections.abc import Iterable

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask

FOLDS = 5
_SHARE_OF_COLUMNS = 0.3
_FEWEST_ROWS, _SHARE_OF_ROWS = 4000, 0.05
"""What one tree draws. Neighbouring frames are nearly the same, so more would add only time."""


def folds_of(ids: Iterable[str], seed: int) -> Ints:
    """From the id alone, so a new episode is treated exactly as one that was fitted."""
    return np.array([zlib.crc32(f"{one}/{seed}".encode()) % FOLDS for one in ids], int)


class CrossFitted:
    """A small forest for each fold, fitted to the other folds."""

    def __init__(
        self,
        rows: Floats,
        targets: Floats,
        folds: Ints,
        trees: int,
        rng: np.random.Generator,
        always: Mask | None = None,
        least_leaf: int = 5,
    ) -> None:
        """`rows` are (M, F) float32. Every tree gets those marked `always`, up to its usual draw.

        A row whose target is NaN is not fitted. At least one must have a target.
        """
        from sklearn.tree import ExtraTreeRegressor  # slow to load

        always = np.zeros(len(rows), bool) if always is None else always
        usable = ~np.isnan(targets)
        size = max(_FEWEST_ROWS, int(_SHARE_OF_ROWS * usable.sum()))
        self._mean = float(targets[usable].mean())
        self._forests: list[list[ExtraTreeRegressor]] = [[] for _ in range(FOLDS)]
        for fold, forest in enumerate(self._forests):
            others = usable & (folds != fold)
            kinds = [np.flatnonzero(others & kind) for kind in (always, ~always)]
            for _ in range(trees if others.any() else 0):
                drawn = np.concatenate([rng.choice(k, min(size, len(k)), False) for k in kinds])
                tree = ExtraTreeRegressor(
                    min_samples_leaf=least_leaf,
                    max_features=_SHARE_OF_COLUMNS,
                    random_state=int(rng.integers(2**31)),
                )
                forest.append(tree.fit(rows[drawn], targets[drawn], check_input=False))

    def predict(self, rows: Floats, folds: Ints) -> Floats:
        found = np.full(len(rows), self._mean)
        for fold, forest in enumerate(self._forests):
            if forest and len(own := rows[folds == fold]):
                each = [tree.predict(own, check_input=False) for tree in forest]
                found[folds == fold] = np.mean(each, axis=0)
        return found
