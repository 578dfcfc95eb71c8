"""How a label reaches the weights: which frames are imitated, and how much."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.labels.ledger import Consensus

LEAD_UP_S = 0.75
"""What the policy did this long before a takeover or a failure led to it, so is not imitated."""
MOST_BOOST = 3.0

Boosts: TypeAlias = dict[tuple[str, str], float]


def went_well(reported_success: bool | None, label: Consensus | None) -> bool:
    """Whether the job got done, whoever drove. A person's word counts for more than the log's."""
    if label and (label.exclude or label.outcome != "unknown"):
        return not label.exclude and label.outcome != "failure"
    return reported_success is not False


def frame_weights(
    episode: Episode,
    label: Consensus | None,
    fps: float,
    autonomous_weight: float,
    boosts: Boosts | None = None,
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
    for frame in np.flatnonzero(np.diff(episode.takeover.astype(int)) == 1) + 1:
        weights[max(frame - lead_up, 0) : frame] = 0

    weights[episode.takeover] = 1
    if not went_well(episode.reported_success, label):
        weights[max((onset or 0) - lead_up, 0) :] = 0
    boost = np.ones(len(episode))
    for track, name, start, stop in label.segments if label and boosts else ():
        boost[start:stop] = np.maximum(boost[start:stop], (boosts or {})[track, name])
    return weights * boost


def segment_boosts(labels: Iterable[Consensus], strength: float) -> Boosts:
    """How much more often to draw the frames of each labelled phase, event and gripper state.

    A class that is rarer than the average one is raised towards it.
    """
    frames: Counter[tuple[str, str]] = Counter()
    for track, name, start, stop in (segment for label in labels for segment in label.segments):
        frames[track, name] += stop - start
    average = frames.total() / max(len(frames), 1)
    return {key: min((average / max(n, 1)) ** strength, MOST_BOOST) for key, n in frames.items()}
