"""An episode as the JSON that the batch's page reads.

Only a reason, a hint and suggested segments can tell one kind of pick from another, and a blind
item has none of its own. How many opinions an episode needs is left out.
"""

from base64 import b64encode
from typing import Any

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.drawing import Drawing
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.labels.answers import segment_cells
from robot_flywheel.labels.batch.brief import Normal
from robot_flywheel.labels.batch.item import Item
from robot_flywheel.labels.batch.normal import NormalSignals
from robot_flywheel.labels.batch.signals import plotted_frames, values_of
from robot_flywheel.labels.label import Label

_MISSING = 2**16 - 1
_ANSWERED = {"annotator", "outcome", "failure_mode", "onset", "exclude", "note"}


def item_data(item: Item, normal: NormalSignals | None, channels: Channels) -> dict[str, Any]:
    episode = item.signals
    return {
        "frames": item.frames,
        "task": item.task,
        "reason": item.reason,
        "hint": item.hint,
        "suggested": segment_cells(item.guess.segments) if item.guess else {},
        "answers": [_answer(one) for one in item.answers],
        "picture": item.picture_file,
        "points": item.points,
        "clip": item.clip_file,
        "takeovers": _takeovers(episode) if episode else [],
        "order": normal.ranked(episode) if episode and normal else [],
        **_motion(episode, item.drawing, channels),
    }


def normal_data(normal: Normal, channels: Channels) -> dict[str, Any]:
    return {
        "frames": len(normal.episode),
        "task": normal.episode.origin.task or "",
        "known": normal.known,
        "clip": normal.clip_file,
        **_motion(normal.episode, normal.drawing, channels),
    }


def _answer(label: Label) -> dict[str, Any]:
    return label.model_dump(include=_ANSWERED)


def _takeovers(episode: Episode) -> list[list[int]]:
    """Each one's first frame, and the frame after its last."""
    edges = np.flatnonzero(np.diff(episode.takeover, prepend=False, append=False))
    return edges.reshape(-1, 2).tolist()


def _motion(episode: Episode | None, drawing: Drawing | None, channels: Channels) -> dict[str, Any]:
    if episode is None:
        return {"signals": None, "drawing": None}
    frames = plotted_frames(len(episode))
    drawn = drawing and {
        "solids": drawing.solids,
        "marks": {name: np.nan_to_num(place).tolist() for name, place in drawing.marks.items()},
        "poses": _packed(drawing.poses[frames].reshape(len(frames), -1)),
    }
    return {"signals": _packed(values_of(episode, channels)[frames]), "drawing": drawn}


def _packed(values: Floats) -> dict[str, Any]:
    """(P, n) values as 16 bits each within their column's range. A constant takes no room."""
    finite = np.isfinite(values)
    low = values.min(axis=0, initial=np.inf, where=finite)
    high = values.max(axis=0, initial=-np.inf, where=finite)
    varies = high > low
    scaled = (values[:, varies] - low[varies]) / (high - low)[varies] * (_MISSING - 1)
    codes = np.where(finite[:, varies], scaled.round(), _MISSING).astype("<u2")
    return {
        "points": len(values),
        "ranges": [
            [a, b] if a <= b else [] for a, b in zip(_short(low), _short(high), strict=True)
        ],
        "varies": np.flatnonzero(varies).tolist(),
        "codes": b64encode(codes.T.tobytes()).decode(),
    }


def _short(values: Floats) -> list[float]:
    return [float(f"{one:.7g}") for one in values.tolist()]
