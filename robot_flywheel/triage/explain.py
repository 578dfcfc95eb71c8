"""Telling a person what stands out in an episode, and where to look."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.triage.moment import Manner, moment
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import SIGNALS, Scores, evidence

Load: TypeAlias = Callable[[Sequence[str]], Sequence[Episode]]
"""The episodes with these ids, in the same order."""

_NOTABLE = 2.0
"""The evidence from which a signal is worth a mention."""
_EXAMPLES = 80
"""How many ordinary episodes a moment is sought against."""


def standing_out(pool: Pool, scores: Scores, row: int) -> str:
    """A sentence for each notable signal, the strongest first."""
    signals, longer = pool.signals, scores.sigmas[row, SIGNALS.index("duration")] > 0
    sentences = {
        "duration": f"It took {signals.duration_s[row]:,.1f} s, "
        f"which is unusually {'long' if longer else 'short'}.",
        "hesitation": f"It hesitated for {signals.hesitation_s[row]:,.1f} s.",
        "novelty": "Its readings are unlike those of ordinary episodes.",
        "doubt": f"The policy's confidence fell to {signals.confidence[row]:.2g}.",
    }
    return " ".join(sentences[signal] for signal in _notable(scores, row))


def moments(pool: Pool, scores: Scores, rows: Sequence[int], load: Load) -> dict[int, int | None]:
    """Row to the frame in which it went wrong. It calls `load` once for each group."""
    found = {}
    for group in sorted({pool.groups[row] for row in rows}):
        own = [row for row in rows if pool.groups[row] == group]
        sound = [row for row in scores.ordinary[group] if not scores.flagged[row]]
        examples = [row for row in sound if row not in own][:_EXAMPLES]
        episodes = load([pool.ids[row] for row in [*own, *examples]])
        manner = Manner(episodes[len(own) :]) if len(examples) > 1 else None
        for row, episode in zip(own, episodes, strict=False):
            found[row] = moment(episode, manner, _notable(scores, row)[:1] == ["hesitation"])
    return found


def _notable(scores: Scores, row: int) -> list[str]:
    weights = evidence(scores.sigmas[row])
    order = np.argsort(-weights, kind="stable")
    return [SIGNALS[index] for index in order if weights[index] > _NOTABLE]
