"""Waiting for the batch to come back."""

from collections import Counter

from robot_flywheel.annotation.progress import correction_progress, still_wanted
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import picks_of
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders


@stage_task
def await_batch(context: Context) -> Result:
    if context.cycle.stages["triage"].status == "skipped":
        return Result("skipped", "Triage asked for none.")
    data, picks = context.data, picks_of(context)
    answered = {label.episode: label for label in data.labels}
    labels = [answered[pick.episode] for pick in picks if pick.episode in answered]
    again = context.cycle.stages["triage"].metrics.get("picked_again", 0)
    in_batch = any(label.batch == context.name for label in data.labels)
    unlabelled = len(labels) < len(picks) or bool(again and not in_batch)
    done, on_corrections = correction_progress(context, picks)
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
        days, batch = context.settings.deadlines.labels_days, f"{folders.BATCHES}/{context.name}"
        if unlabelled:
            wait = context.wait("labels", folders.LABELS, days, batch)
            summary += " To go on without the rest, mark them unsure." if labels else ""
        else:
            wait = context.wait("recordings", folders.RECORDINGS, days, batch)
            summary += still_wanted(done)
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
