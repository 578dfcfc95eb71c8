"""scikit-learn's boosted trees, stored as plain data, since it can only pickle them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen

_RATE = 0.1
_ROWS_A_TREE = 4000
_MOST_ROWS = 40_000


class Split(Frozen):
    input: int = Field(ge=0, description="Which one is tested.")
    at: float = Field(description="The greatest value that goes below.")
    below: "Split | float" = Field(description="The next test, or what is added.")
    above: "Split | float" = Field(description="Likewise.")


def boost(inputs: Floats, targets: Floats) -> list[Split | float]:
    """Least squares, from (rows, inputs) and (rows,)."""
    from sklearn.ensemble import GradientBoostingRegressor

    every, most = len(inputs) // _MOST_ROWS + 1, np.quantile(np.abs(targets), 0.999)
    inputs, targets = inputs[::every], targets[::every].clip(-most, most)
    boosted = GradientBoostingRegressor(
        init="zero",
        learning_rate=_RATE,
        n_estimators=80,
        max_depth=None,
        max_leaf_nodes=32,
        min_samples_leaf=10,
        max_features=0.1,  # on the SO-101, 0.4 takes several times as long, for about 2% less error
        subsample=min(0.5, _ROWS_A_TREE / len(inputs)),
        random_state=0,
    ).fit(inputs, targets)
    return [_plain(tree.tree_, 0) for tree in boosted.estimators_[:, 0]]


def predict(trees: Sequence[Split | float], inputs: Floats) -> Floats:
    columns, total = np.ascontiguousarray(inputs.T), np.zeros(len(inputs))
    rows = np.arange(len(inputs))
    waiting = [(tree, rows) for tree in trees]
    while waiting:
        node, rows = waiting.pop()
        if isinstance(node, Split):
            below = columns[node.input][rows] <= node.at
            waiting += [(node.below, rows[below]), (node.above, rows[~below])]
        else:
            total[rows] += node
    return total


def _plain(tree: Any, node: int) -> Split | float:
    if tree.children_left[node] < 0:
        return _RATE * float(tree.value[node, 0, 0])
    return Split(
        input=int(tree.feature[node]),
        at=tree.threshold[node],
        below=_plain(tree, tree.children_left[node]),
        above=_plain(tree, tree.children_right[node]),
    )
