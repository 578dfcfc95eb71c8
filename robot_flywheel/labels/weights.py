"""How a label reaches the weights: which frames are imitated, and how much."""

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.labels.ledger import Consensus

LEAD_UP_S = 0.75
"""What the policy did this long before a takeover or a failure led to it, so is not imitated."""


def frame_weights(
    episode: Episode, label: Consensus | None, fps: float, autonomous_weight: float
) -> Floats:
    """(T,): 1 where a person drove, `autonomous_weight` where the policy drove well, else 0."""
    weights = np.zeros(len(episode))
    if (label and label.exclude) or episode.origin.purpose in ("trial", "excitation"):
        return weights
    outcome, onset = (label.outcome, label.onset) if label else ("unknown", None)
    lead_up = round(LEAD_UP_S * fps)

    # The policy's own frames need someone's word that they were good. An operator who watched
    # without taking over has given it.
    taken_over = episode.origin.purpose == "correction" and episode.takeover.any()
    if outcome == "success" or onset is not None or taken_over:
        weights[:] = autonomous_weight
    if onset is not None:
        weights[max(onset - lead_up, 0) :] = 0
    for start in np.flatnonzero(np.diff(episode.takeover.astype(int)) == 1) + 1:
        weights[max(start - lead_up, 0) : start] = 0

    weights[episode.takeover] = 1
    if outcome == "failure":
        weights[max((onset or 0) - lead_up, 0) :] = 0
    return weights
