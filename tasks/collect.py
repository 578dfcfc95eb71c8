"""Deciding which recordings a cycle works on."""

import json

from robot_flywheel.project.intake import deliveries_read
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import headline


@stage_task
def collect_episodes(context: Context) -> Result:
    start, table = context.cycle.rows[0], context.held.catalogue.table
    # Corrections and canary episodes that came during the last cycle were its answers.
    later = table.iloc[start:]
    answers = later["cycle"].lt(context.cycle.number) & (
        later["canary"] | later["purpose"].eq("correction")
    )
    new, wanted = later[~answers & later["purpose"].ne("trial")], context.settings.collect
    if len(new) < wanted.min_episodes and not context.overdue:
        wait = context.wait(
            "recordings", doors.RECORDINGS, context.settings.deadlines.recordings_days
        )
        summary = f"It has {len(new):,} new episodes, and wants {wanted.min_episodes:,} or more."
        return Result("waiting", summary, wait=wait)
    if new.empty:
        return Result("skipped", "No new recordings came before the deadline.", ends="no data")

    read = deliveries_read(context.project, context.record, doors.RECORDINGS)
    findings = [
        {"recording": root, **finding._asdict()}
        for root in new["recording"].unique()
        for finding in read[root].findings
    ]
    set_aside = len({(one["recording"], one["episode"]) for one in findings if one["damaging"]})
    rows = (start, len(table))
    figures, on_production = headline(context, context.cycle.but(rows=rows))
    splits, joined = new["split"].value_counts(), context.held.end_of_line
    summary = (
        f"{len(new):,} episodes, {new['frames'].sum():,} frames, split by "
        f"{' and '.join(sorted(set(new['split_by'])))}: "
        f"{', '.join(f'{count:,} {split}' for split, count in splits.items())}."
    )
    summary += f" {set_aside:,} damaged ones were set aside." if set_aside else ""
    if joined.unmatched or joined.ambiguous:
        summary += (
            f" Of the line's results, {joined.unmatched:,} match no episode and "
            f"{joined.ambiguous:,} match several."
        )
    by_split = Series(name="episodes", x=tuple(splits.index), y=tuple(splits))
    return Result(
        "done",
        summary + on_production,
        metrics={
            "episodes": len(new),
            "frames": new["frames"].sum(),
            "set_aside": set_aside,
            **{f"{split}_episodes": count for split, count in splits.items()},
        },
        outputs={
            "findings.json": json.dumps(findings, indent=1).encode(),
            **Plot(title="New episodes", y_label="Episodes", series=[by_split]).as_output("splits"),
        },
        headline=figures,
        cycle={"rows": rows},
    )
