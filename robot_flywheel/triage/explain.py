"""Explaining what is unusual in an episode, and in which frame."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import TypeAlias

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.pack import layout
from robot_flywheel.episodes.sight import short_name
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.triage.moment import NormalMotion, moment
from robot_flywheel.triage.onset import learn_onsets
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import SIGNALS, Scores, evidence
from robot_flywheel.triage.views import cameras_of, first_unusual_frame, unfilmed_by

Load: TypeAlias = Callable[[Sequence[str]], Sequence[Episode]]
"""The episodes with these ids, in the same order."""

_NOTABLE = 2.0
"""The evidence from which a signal is worth a mention."""
_EXAMPLES = 80
"""How many normal episodes, and how many failures, are the reference for finding that frame."""
_LIKE_A_FAILURE = 0.5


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
    risk = scores.risk.values if scores.risk else None
    if risk is not None and risk[row] > _LIKE_A_FAILURE and not pool.failed[row]:
        said.insert(0, "It looks like episodes that failed.")
    return " ".join(said)


def moments(pool: Pool, scores: Scores, rows: Sequence[int], load: Load) -> dict[int, int | None]:
    """Row to the frame in which it went wrong. `load` is called once at most."""
    if not rows:
        return {}
    asked, groups = set(rows), sorted({scores.peers[row] for row in rows})
    unaided = pool.failed & ~pool.taken_over
    examples = {group: _examples(pool, scores, group, asked) for group in groups}
    failures = {
        group: np.flatnonzero(unaided & ~pool.held_out & (scores.peers == group))[:_EXAMPLES]
        for group in {scores.peers[row] for row in rows if unaided[row]}
    }
    wanted = [pool.ids[row] for row in sorted(asked.union(*examples.values(), *failures.values()))]
    marks = pool.onsets if failures else {}
    ids = list(dict.fromkeys([*wanted, *marks]))
    episodes = dict(zip(ids, load(ids), strict=True))

    def loaded(some: Iterable[int]) -> list[Episode]:
        return [episodes[pool.ids[row]] for row in some]

    def marked(group: int) -> list[tuple[Episode, int]]:
        texts = pool.tasks or [None] * len(pool.ids)
        tasks = {task_key(text) for text in compress(texts, scores.peers == group)}
        widths = layout(episodes[ids[0]])
        return [
            (one, frame)
            for name, frame in marks.items()
            if task_key((one := episodes[name]).origin.task) in tasks and layout(one) == widths
        ]

    normal = {group: NormalMotion(loaded(own)) for group, own in examples.items() if len(own) > 1}
    onsets = {
        group: learn_onsets(marked(group), loaded(own), normal.get(group))
        for group, own in failures.items()
    }

    def moment_of(row: int) -> int | None:
        episode, group = episodes[pool.ids[row]], scores.peers[row]
        strongest = _notable(scores, row)[:1]
        if pool.taken_over[row]:
            return int(episode.takeover.argmax())
        if strongest == ["sight"] and episode.takeover.all() == episode.takeover.any():
            others = scores.ordinary[group][scores.ordinary[group] != row]
            camera = _strangest_camera(pool, scores, row)
            return first_unusual_frame(episode, pool.signals.views, camera, others)
        if unaided[row] and (learnt := onsets[group]):
            return learnt.of(episode)
        return moment(episode, normal.get(group), hesitated=strongest == ["hesitation"])

    return {row: moment_of(row) for row in rows}


def _examples(pool: Pool, scores: Scores, group: int, asked: set[int]) -> list[int]:
    """Normal episodes, in random order. Slow ones often slipped and recovered, so are left out."""
    normal = [row for row in scores.ordinary[group] if not (scores.flagged[row] or row in asked)]
    drawn = normal[: 2 * _EXAMPLES]
    quickest = np.argsort(pool.signals.duration_s[drawn], kind="stable")
    return [drawn[at] for at in np.sort(quickest[: max(len(drawn), _EXAMPLES) // 2])]


def _strangest_camera(pool: Pool, scores: Scores, row: int) -> str:
    sigmas = np.nan_to_num(scores.by_camera[row], nan=-np.inf)
    return cameras_of(pool.signals.views)[sigmas.argmax()] if len(sigmas) else ""


def _notable(scores: Scores, row: int) -> list[str]:
    weights = evidence(scores.sigmas[row])
    order = np.argsort(-weights, kind="stable")
    return [SIGNALS[index] for index in order if weights[index] > _NOTABLE]
