"""How many of the labels and corrections that a batch asked for have come back."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from robot_flywheel.annotation.triage_pool import trial_scenes
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.labels.corrections import Progress, progress
from robot_flywheel.labels.label import Label
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import picks_of
from robot_flywheel.training_set.label_weights import went_well
from robot_flywheel.triage.select import Pick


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
    picks, given = picks_of(context), context.data.labels
    answered = {label.episode: label for label in given}
    labels = [answered[pick.episode] for pick in picks if pick.episode in answered]
    again = context.cycle.stages["triage"].metrics.get("picked_again", 0)
    in_batch = any(label.batch == context.name for label in given)
    wants_labels = len(labels) < len(picks) or bool(again and not in_batch)
    return BatchProgress(labels, len(picks), wants_labels, *_corrections(context, picks))


def _corrections(context: Context, picks: Sequence[Pick]) -> tuple[Progress, int, int]:
    table, labels = context.data.catalogue.table, context.data.consensus
    trials = [one.scene for one in trial_scenes(context)]
    asked = [*table["scene"][[pick.episode for pick in picks if pick.correct]], *trials]
    later = table.iloc[context.cycle.rows[1] :]
    rows = later[later["purpose"].eq("correction")]
    flags = [None if pd.isna(flag) else bool(flag) for flag in rows["reported_success"]]
    well = map(went_well, flags, map(labels.get, rows.index))
    done = progress(map(_name, asked), zip(map(_name, rows["scene"]), well, strict=True))
    held_out = (later["purpose"].eq("trial") & later["takeover_frames"].gt(0)).sum()
    return done, done.unasked if asked else 0, int(held_out) if trials else 0


def _name(scene: object) -> str | None:
    return scene.strip().casefold() or None if isinstance(scene, str) else None
