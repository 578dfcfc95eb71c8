"""How many of the labels and corrections that a batch asked for have come back."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from robot_flywheel.annotation.triage_pool import trial_scenes
from robot_flywheel.catalogue.answers import corrections_in
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.labels.corrections import Progress, progress
from robot_flywheel.labels.label import Label
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import picks_of
from robot_flywheel.training_set.label_weights import went_well


class BatchProgress(NamedTuple):
    labels: list[Label]
    """One for each picked episode that has any."""
    picked: int
    wants_labels: bool
    """Some picks have none, or nothing has come for episodes that were asked about again."""
    corrections: Progress
    unasked: int
    """Corrections of other scenes, in a batch that asked for some."""
    taken_for_trials: int
    """Corrections that are held out, since they name a trial's scene or purpose."""

    def outputs(self) -> dict[str, bytes]:
        kinds = Counter(label.failure_mode or label.outcome for label in self.labels).most_common()
        bars = Series(name="episodes", x=[kind for kind, _ in kinds], y=[n for _, n in kinds])
        title = "Labels in the batch (not a success rate)"
        plot = Plot(title=title, y_label="Episodes", series=[bars])
        return plot.as_output("labels") if self.labels else {}


def batch_progress(context: Context) -> BatchProgress:
    """Against the cycle's budgets, which may have been lowered since the batch went out."""
    picks, given, budgets = picks_of(context), context.data.labels, context.settings.triage
    table, triaged = context.data.catalogue.table, context.cycle.stages["triage"].metrics
    answered, to_label = {one.episode: one for one in given}, [one for one in picks if one.label]
    labels = [answered[pick.episode] for pick in to_label if pick.episode in answered]
    # Answers to a cancelled cycle's batch took nothing from this one's budget.
    earlier = sum(label.batch not in (None, context.name) for label in labels)
    picked = max(min(len(to_label), budgets.label_budget + earlier), len(labels))
    in_batch = any(label.batch == context.name for label in given)
    wants_labels = len(labels) < picked or bool(triaged.get("picked_again") and not in_batch)
    trials = [one.scene for one in trial_scenes(context)]
    asked = [*table["scene"][[pick.episode for pick in picks if pick.correct]], *trials]
    done = corrections_so_far(context, asked, context.cycle.rows[1])
    left = budgets.correction_budget - int(triaged.get("corrections_delivered", 0))
    if left < len(asked):
        done = done._replace(to_do=done.to_do[: max(left - done.corrected - done.given_up, 0)])
    later = table.iloc[context.cycle.rows[1] :]
    held_out = int((later["purpose"].eq("trial") & later["takeover_frames"].gt(0)).sum())
    return BatchProgress(
        labels, picked, wants_labels, done, done.unasked if asked else 0, held_out if trials else 0
    )


def corrections_so_far(context: Context, scenes: Iterable[object], start: int) -> Progress:
    """Of those scenes, by the episodes from the catalogue's row `start` on."""
    rows, labels = corrections_in(context.data, start), context.data.consensus
    flags = [None if pd.isna(flag) else bool(flag) for flag in rows["reported_success"]]
    well = map(went_well, flags, map(labels.get, rows.index))
    # A takeover on the line has the line's name for its scene, and stands for any that was asked.
    named = rows["scene"].where(rows["purpose"].eq("correction"))
    return progress(map(scene_name, scenes), zip(map(scene_name, named), well, strict=True))


def scene_name(scene: object) -> str | None:
    return scene.strip().casefold() or None if isinstance(scene, str) else None
