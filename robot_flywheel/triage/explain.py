"""Explaining what is unusual in an episode, and in which frame."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.sight import short_name
from robot_flywheel.triage.moment import NormalMotion, moment
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import SIGNALS, Scores, evidence
from robot_flywheel.triage.views import cameras_of, first_unusual_frame, unfilmed_by

Load: TypeAlias = Callable[[Sequence[str]], Sequence[Episode]]
"""The episodes with these ids, in the same order."""

_NOTABLE = 2.0
"""The evidence from which a signal is worth a mention."""
_EXAMPLES = 80
"""How many normal episodes are the reference for finding that frame."""


def how_it_failed(pool: Pool, row: int, frame: int | None) -> str:
    if pool.taken_over[row]:
        return f"An operator took over at frame {frame}."
    if pool.unnoticed[row]:
        return "It failed the end-of-line check, though the robot reported success."
    return (
        "It failed the end-of-line check." if pool.checked[row] else "It was logged as a failure."
    )


def standing_out(pool: Pool, scores: Scores, row: int) -> str:
    """A sentence for each notable signal, the strongest first."""
    signals, longer = pool.signals, scores.sigmas[row, SIGNALS.index("duration")] > 0
    sentences = {
        "duration": f"It took {signals.duration_s[row]:,.1f} s, "
        f"which is unusually {'long' if longer else 'short'}.",
        "hesitation": f"It hesitated for {signals.hesitation_s[row]:,.1f} s.",
        "novelty": "Its readings are unlike those of ordinary episodes.",
        "doubt": f"The policy's confidence fell to {signals.confidence[row]:.2g}.",
        "surprise": "It moved in a way that the world model did not expect, by "
        f"{signals.surprise[row]:,.1f} times the usual change in a frame.",
        "sight": f"The camera {short_name(_strangest_camera(pool, scores, row))} saw something "
        "unlike the pictures of ordinary episodes.",
    }
    said = [sentences[signal] for signal in _notable(scores, row)]
    # A policy that lacks a picture may be unsure for that reason alone.
    if said and (lacking := unfilmed_by(signals.views, row)):
        said.append(f"It has no video from {' or '.join(map(short_name, lacking))}.")
    return " ".join(said)


def moments(pool: Pool, scores: Scores, rows: Sequence[int], load: Load) -> dict[int, int | None]:
    """Row to the frame in which it went wrong. `load` is called once at most."""
    if not rows:
        return {}
    asked = set(rows)
    examples = {
        group: [r for r in scores.ordinary[group] if not (scores.flagged[r] or r in asked)]
        for group in {scores.peers[row] for row in rows}
    }
    wanted = sorted(
        asked.union(*(rows_of_group[:_EXAMPLES] for rows_of_group in examples.values()))
    )
    episodes = dict(zip(wanted, load([pool.ids[row] for row in wanted]), strict=True))
    normal_motion = {
        group: NormalMotion([episodes[row] for row in rows_of_group[:_EXAMPLES]])
        for group, rows_of_group in examples.items()
        if len(rows_of_group) > 1
    }

    def moment_of(row: int) -> int | None:
        episode, group, strongest = episodes[row], scores.peers[row], _notable(scores, row)[:1]
        if pool.taken_over[row]:
            return int(episode.takeover.argmax())
        if strongest == ["sight"] and episode.takeover.all() == episode.takeover.any():
            others = scores.ordinary[group][scores.ordinary[group] != row]
            camera = _strangest_camera(pool, scores, row)
            return first_unusual_frame(episode, pool.signals.views, camera, others)
        return moment(episode, normal_motion.get(group), hesitated=strongest == ["hesitation"])

    return {row: moment_of(row) for row in rows}


def _strangest_camera(pool: Pool, scores: Scores, row: int) -> str:
    sigmas = np.nan_to_num(scores.by_camera[row], nan=-np.inf)
    return cameras_of(pool.signals.views)[sigmas.argmax()] if len(sigmas) else ""


def _notable(scores: Scores, row: int) -> list[str]:
    weights = evidence(scores.sigmas[row])
    order = np.argsort(-weights, kind="stable")
    return [SIGNALS[index] for index in order if weights[index] > _NOTABLE]
