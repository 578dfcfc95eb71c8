"""The corrections that are still asked for once the operators are the limit."""

import numpy as np

from robot_flywheel.catalogue.kinds import facts_of
from robot_flywheel.stage.context import Context
from robot_flywheel.triage.select import Pick

SPOT_CHECKS = 5
"""Failures that are still corrected in each cycle, to notice if operators begin to do better."""


def with_fewer_corrections(context: Context, picks: list[Pick]) -> list[Pick]:
    """A few failures at random, and the scenes of any task or condition that is new this cycle."""
    table = context.data.catalogue.table
    kinds = [facts.kinds for facts in facts_of(table)]
    known = frozenset().union(*kinds[: context.cycle.rows[0]])
    asked = [pick.episode for pick in picks if pick.correct]
    places = zip(asked, table.index.get_indexer(asked), strict=True)
    kept = {episode for episode, row in places if not kinds[row] <= known}
    succeeded = context.data.outcomes["success"].fillna(True)
    failures = [one for one in asked if one not in kept and not succeeded[one]]
    rng = np.random.default_rng(context.seed("spot checks"))
    kept.update(rng.permutation(failures)[:SPOT_CHECKS].tolist())
    return [
        pick.but(correct=pick.episode in kept)
        for pick in picks
        if pick.kind != "similar" or pick.episode in kept
    ]
