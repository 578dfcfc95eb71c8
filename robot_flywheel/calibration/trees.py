"""Boosted trees as plain data. Their cuts are random, which is quick and makes the sum smooth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen

_TREES = 80
_RATE = 0.1
_LEAVES = 32
_ROWS_A_TREE = 6000
_MOST_ROWS = 40_000


class Split(Frozen):
    input: int = Field(ge=0, description="Which one is tested.")
    at: float = Field(description="The greatest value that goes below.")
    below: "Split | float" = Field(description="The next test, or what is added.")
    above: "Split | float" = Field(description="Likewise.")


def boost(inputs: Floats, targets: Floats) -> list[Split | float]:
    """Least squares, from (rows, inputs) and (rows,)."""
    from sklearn.tree import ExtraTreeRegressor

    every = len(inputs) // _MOST_ROWS + 1
    x = np.ascontiguousarray(inputs[::every], np.float32)
    most = np.quantile(np.abs(targets), 0.999)
    left, random, trees = targets[::every].clip(-most, most), np.random.default_rng(0), []
    for seed in range(_TREES):
        rows = random.choice(len(x), min(len(x) // 2, _ROWS_A_TREE), replace=False)
        tree = ExtraTreeRegressor(
            max_leaf_nodes=_LEAVES, min_samples_leaf=10, max_features=0.4, random_state=seed
        ).fit(x[rows], left[rows])
        left -= _RATE * tree.predict(x, check_input=False)
        trees.append(_plain(tree.tree_, 0))
    return trees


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
