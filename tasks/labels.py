"""Waiting for the batch to come back."""

from collections import Counter

from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import headline, picks_of


@stage_task
def check_labels(context: Context) -> Result:
    if not (picks := picks_of(context)):
        return Result("skipped", "Triage asked for none.")
    consensus, table = context.held.consensus, context.held.catalogue.table
    labels = [consensus[pick.episode] for pick in picks if pick.episode in consensus]
    asked = sum(pick.correct for pick in picks)
    corrected = int(table["purpose"].iloc[context.cycle.rows[1] :].eq("correction").sum())
    summary = f"{len(labels)} of {len(picks)} episodes are labelled"
    summary += f", and {corrected} of {asked} scenes corrected." if asked else "."
    metrics = {"labelled": len(labels), "corrected": corrected}

    if (len(labels) < len(picks) or corrected < asked) and not context.overdue:
        days, batch = context.settings.deadlines.labels_days, f"{doors.BATCHES}/{context.name}"
        if len(labels) < len(picks):
            wait = context.wait("labels", doors.LABELS, days, batch)
            summary += " To go on without the rest, mark them unsure." if labels else ""
        else:
            wait = context.wait("recordings", doors.RECORDINGS, days, batch)
        return Result("waiting", summary, metrics, wait=wait)

    figures, on_production = headline(context, context.cycle)
    kinds = Counter(label.failure_mode or label.outcome for label in labels).most_common()
    series = [Series(name="episodes", x=[k for k, _ in kinds], y=[n for _, n in kinds])]
    plot = Plot(title="Labels in the batch (not a success rate)", y_label="Episodes", series=series)
    new_purposes = set(table["purpose"].iloc[context.cycle.before.episodes :])
    nothing_wrong = (
        context.cycle.incumbent
        and not context.cycle.stages["triage"].metrics["known_failures"]
        and labels
        and not any(label.outcome in ("failure", "recovered") for label in labels)
        and not new_purposes & {"correction", "demonstration"}
    )
    return Result(
        "done",
        summary
        + on_production
        + (" Nobody found a failure to learn from." if nothing_wrong else ""),
        metrics | dict(Counter(f"labelled_{label.outcome}" for label in labels)),
        outputs=plot.as_output("labels") if labels else {},
        headline=figures,
        ends="no failures" if nothing_wrong else None,
    )
