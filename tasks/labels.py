"""Waiting for the batch to come back."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from robot_flywheel.labels.corrections import ATTEMPTS, Progress, progress
from robot_flywheel.labels.weights import went_well
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import picks_of
from robot_flywheel.tasks.triage import trial_scenes
from robot_flywheel.triage.select import Pick


@stage_task
def await_batch(context: Context) -> Result:
    if context.cycle.stages["triage"].status == "skipped":
        return Result("skipped", "Triage asked for none.")
    held, picks = context.held, picks_of(context)
    answered = {label.episode: label for label in held.labels}
    labels = [answered[pick.episode] for pick in picks if pick.episode in answered]
    again = context.cycle.stages["triage"].metrics.get("picked_again", 0)
    in_batch = any(label.batch == context.name for label in held.labels)
    unlabelled = len(labels) < len(picks) or bool(again and not in_batch)
    done, on_corrections = _corrections(context, picks)
    counts = [f"{len(labels)} of {len(picks)} new episodes are labelled"] * bool(picks or again)
    asked = done.corrected + done.given_up + len(done.to_do)
    counts += [f"{done.corrected} of {asked} scenes corrected"] * bool(asked)
    summary = f"{', and '.join(counts)}.{on_corrections}"
    metrics = {
        "labelled": len(labels),
        "corrected": done.corrected,
        "failed_corrections": done.failed,
    }

    if (unlabelled or done.to_do) and not context.overdue:
        days, batch = context.settings.deadlines.labels_days, f"{doors.BATCHES}/{context.name}"
        if unlabelled:
            wait = context.wait("labels", doors.LABELS, days, batch)
            summary += " To go on without the rest, mark them unsure." if labels else ""
        else:
            wait = context.wait("recordings", doors.RECORDINGS, days, batch)
            summary += _still_wanted(done)
        return Result("waiting", summary, metrics, wait=wait)

    kinds = Counter(label.failure_mode or label.outcome for label in labels).most_common()
    series = [Series(name="episodes", x=[k for k, _ in kinds], y=[n for _, n in kinds])]
    plot = Plot(title="Labels in the batch (not a success rate)", y_label="Episodes", series=series)
    return Result(
        "done",
        summary,
        metrics | dict(Counter(f"labelled_{label.outcome}" for label in labels)),
        outputs=plot.as_output("labels") if labels else {},
    )


def _corrections(context: Context, picks: Sequence[Pick]) -> tuple[Progress, str]:
    """With a sentence on each sort of recording that came since triage, and does not count."""
    table, labels = context.held.catalogue.table, context.held.consensus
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


def _still_wanted(done: Progress) -> str:
    """Once some have come, the sheet no longer says which are left."""
    named = [scene for scene in done.to_do if scene]
    if not (named and (done.corrected or done.failed or done.unasked)):
        return ""
    more = f" and {len(done.to_do) - len(named[:5])} more" * (len(done.to_do) > len(named[:5]))
    return f" Still to correct: {', '.join(named[:5])}{more}."
