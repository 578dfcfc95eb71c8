"""Waiting for the batch to come back."""

from collections import Counter

from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import picks_of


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
    asked = sum(pick.correct for pick in picks)
    later = held.catalogue.table["purpose"].iloc[context.cycle.rows[1] :]
    corrected = int(later.eq("correction").sum())
    summary = f"{len(labels)} of {len(picks)} new episodes are labelled"
    summary += f", and {corrected} of {asked} scenes corrected." if asked else "."
    metrics = {"labelled": len(labels), "corrected": corrected}

    if (unlabelled or corrected < asked) and not context.overdue:
        days, batch = context.settings.deadlines.labels_days, f"{doors.BATCHES}/{context.name}"
        if unlabelled:
            wait = context.wait("labels", doors.LABELS, days, batch)
            summary += " To go on without the rest, mark them unsure." if labels else ""
        else:
            wait = context.wait("recordings", doors.RECORDINGS, days, batch)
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
