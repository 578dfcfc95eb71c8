"""Balance between classes of frame."""

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from robot_flywheel.episodes.episode import Floats

CLASSES = 16
_FITTED_ON = 4000


def balanced(
    weights: Floats, actions: Floats, changes: Floats, strength: float, seed: int
) -> Floats:
    """Raise the weight of rare kinds of action, such as the few frames in which a grasp closes.

    Without this a policy that sees its own history learns to carry on as it was, and never begins
    to close or open.

    Classes are clusters of the actions and their changes, so nobody has to name them. A class's
    total weight is raised to the power `1 - strength`.
    """
    spread = actions.std(0) + 1e-9
    actions = np.hstack([actions / spread, 2 * changes / spread])
    sample = np.unique(actions[:: len(actions) // _FITTED_ON + 1], axis=0)
    with threadpool_limits(1):  # sums in a fixed order
        clusters = KMeans(min(CLASSES, len(sample)), n_init=1, random_state=seed % 2**32)
        classes = clusters.fit(sample).predict(actions)
    return weights * np.bincount(classes, weights)[classes] ** -strength
