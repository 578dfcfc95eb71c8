"""Mixing gold and audit items into a batch, so that annotators cannot tell them apart."""

import numpy as np

from robot_flywheel.annotation.batch_files import SPOT_CHECK, Ask
from robot_flywheel.triage.select import Pick

CHECKED_FROM = 20
"""A batch with fewer episodes to label gets no gold item and no second opinion."""


def blinded(
    picks: list[Pick], gold: list[str], overlap: float, rng: np.random.Generator
) -> list[Ask]:
    """Gold among the picks, in random order, with nothing to tell it by.

    Most gold items are failures and most audit items are not, so as many ordinary picks as there
    are gold items lose their reason and guess too.
    """
    blind = {picks[place].episode for place in rng.permutation(len(picks))[: len(gold)]}
    asks = [
        Ask(pick.episode, SPOT_CHECK, correct=pick.correct)
        if pick.kind == "audit" or pick.episode in blind
        else Ask(pick.episode, with_moment(pick), guess=pick, correct=pick.correct, hint=pick.frame)
        for pick in picks
    ] + [Ask(episode, SPOT_CHECK) for episode in gold]
    twice = set(rng.permutation(len(asks))[: round(overlap * len(asks))])
    return [asks[at]._replace(opinions=1 + (at in twice)) for at in rng.permutation(len(asks))]


def with_moment(pick: Pick) -> str:
    """As a hint and no guess: it is too often wrong to pre-fill the onset with."""
    said = pick.frame is None or pick.taken_over  # then the reason gives the frame
    return pick.reason + ("" if said else f" Look near frame {pick.frame}.")
