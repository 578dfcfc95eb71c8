"""How many of the corrections that a batch asked for have come back."""

from collections.abc import Sequence

import pandas as pd

from robot_flywheel.annotation.triage_pool import trial_scenes
from robot_flywheel.labels.corrections import ATTEMPTS, Progress, progress
from robot_flywheel.stage.context import Context
from robot_flywheel.training_set.label_weights import went_well
from robot_flywheel.triage.select import Pick


def correction_progress(context: Context, picks: Sequence[Pick]) -> tuple[Progress, str]:
    """With a sentence on each sort of recording that came since triage, and does not count."""
    table, labels = context.data.catalogue.table, context.data.consensus
    trials = [one.scene for one in trial_scenes(context)]
    asked = [*table["scene"][[pick.episode for pick in picks if pick.correct]], *trials]
    later = table.iloc[context.cycle.rows[1] :]
    rows = later[later["purpose"].eq("correction")]
    flags = [None if pd.isna(flag) else bool(flag) for flag in rows["reported_success"]]
    well = map(went_well, flags, map(labels.get, rows.index))
    done = progress(map(_name, asked), zip(map(_name, rows["scene"]), well, strict=True))
    held_out = (later["purpose"].eq("trial") & later["takeover_frames"].gt(0)).sum()
    sentences = {
        f" Failed attempts, which are not imitated: {done.failed}.": done.failed,
        f" Scenes given up after {ATTEMPTS} attempts: {done.given_up}.": done.given_up,
        f" Corrections of other scenes, which train too: {done.unasked}.": asked and done.unasked,
        f" Held out for having a trial's scene or purpose: {held_out}. Give a correction the "
        "scene that corrections.csv names.": trials and held_out,
    }
    return done, "".join(sentence for sentence, applies in sentences.items() if applies)


def _name(scene: object) -> str | None:
    return scene.strip().casefold() or None if isinstance(scene, str) else None


def still_wanted(done: Progress) -> str:
    """Once some have come, the sheet no longer says which are left."""
    named = [scene for scene in done.to_do if scene]
    if not (named and (done.corrected or done.failed or done.unasked)):
        return ""
    more = f" and {len(done.to_do) - len(named[:5])} more" * (len(done.to_do) > len(named[:5]))
    return f" Still to correct: {', '.join(named[:5])}{more}."
