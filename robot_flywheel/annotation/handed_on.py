"""The request that a cancelled cycle hands on, so that cancelling costs people nothing."""

import math
from typing import NamedTuple

from robot_flywheel.annotation.progress import corrections_so_far, scene_name
from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.stage.context import Context
from robot_flywheel.triage.select import Pick


class HandedOn(NamedTuple):
    picks: list[Pick]
    """Answered ones too, which keep their place in the audit and in training."""
    end: int
    """The catalogue's rows before this one have been triaged."""
    pool_size: int = 0
    known_failures: float = 0


def handed_on(context: Context) -> HandedOn:
    """With `correct` only where a correction is still owed, and within this cycle's budgets."""
    data, cycle, table = context.data, context.cycle, context.data.catalogue.table
    for earlier in reversed(context.record.cycles[:-1]):
        if earlier.conclusion != "cancelled":
            break
        if not (picks := data.picks_in(earlier)):
            continue
        # After a rollback, the episodes of the release that was withdrawn are no longer wanted.
        ours = {
            *measured_rows(table, cycle).index,
            *table.index[table["purpose"].eq("demonstration")],
        }
        if not (picks := [pick for pick in picks if pick.episode in ours]):
            break
        scenes = [table["scene"][pick.episode] for pick in picks if pick.correct]
        owed = corrections_so_far(context, scenes, earlier.rows[1]).to_do
        answered, kept = {label.episode for label in data.labels}, []
        triaged = len(ours.intersection(table.index[slice(*earlier.rows)]))
        newer = len(ours.intersection(table.index[earlier.rows[1] : cycle.rows[1]]))
        budget = context.settings.triage.label_budget
        # Episodes that came since have up to half of the budget, or none of them would be seen.
        for_newer = min(math.ceil(budget * newer / max(triaged + newer, 1)), newer, budget // 2)
        spent = sum(pick.label and pick.episode in answered for pick in picks)
        places = budget - max(spent, for_newer)
        # The audit first, since the success rate rests on it.
        for pick in sorted(picks, key=lambda pick: pick.kind != "audit"):
            scene = scene_name(table["scene"][pick.episode])
            if correct := pick.correct and scene in owed:
                owed.remove(scene)
            if pick.label and pick.episode not in answered:
                pick, places = pick.but(label=places > 0), places - 1
            kept.append(pick.but(correct=correct))
        failures = earlier.stages["triage"].metrics.get("known_failures", 0)
        return HandedOn(kept, earlier.rows[1], triaged, failures)
    return HandedOn([], cycle.rows[0])
