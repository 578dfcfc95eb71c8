"""Deciding which recordings a cycle works on."""

import json
from datetime import datetime

import pandas as pd

from robot_flywheel.catalogue.failed_trials import failed_trials
from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.episodes.coverage import Coverage, coverage
from robot_flywheel.gate.grades import incumbent_grade
from robot_flywheel.inbox.deliveries import deliveries_read
from robot_flywheel.models.process import LOG
from robot_flywheel.operations.decisions import same_quarter
from robot_flywheel.outcomes.success import whole_attempts
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline, production_of
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders


@stage_task
def collect_episodes(context: Context) -> Result:
    cycle, table = context.cycle, context.data.catalogue.table
    rows = (cycle.rows[0], len(table))
    later = table.iloc[slice(*rows)]
    # Corrections and canary episodes that came during the last cycle were its answers.
    taught = later["purpose"].eq("demonstration") | (
        later["purpose"].eq("correction") & later["cycle"].eq(cycle.number)
    )
    new = later[taught | later.index.isin(measured_rows(table, cycle.but(rows=rows)).index)]
    strangers = later["purpose"].eq("production") & ~later["canary"] & ~later.index.isin(new.index)
    left_out = (
        f" {strangers.sum():,} production episodes were left out, since a release other than "
        f"{cycle.incumbent} ran them."
        if strangers.any()
        else ""
    )
    wanted = context.settings.collect.min_episodes
    proven = any(one.conclusion == "promoted" for one in context.record.cycles)
    failed = [] if proven else failed_trials(context.data, context.record, cycle)
    if new.empty and failed:
        summary = f"{cycle.incumbent} failed {len(failed):,} trials, which are to be corrected."
        return Result("done", summary + left_out, cycle={"rows": rows})
    if (stopped := _stopped_at(context)) and (new.empty or same_quarter(stopped, cycle.opened_at)):
        summary = f"Cycle {cycle.number - 1} could not train, so this one tries again at once."
        later_on = f" The next will triage the {len(new):,} new episodes." * (not new.empty)
        return Result("skipped", summary + later_on)
    if new.empty and _worth_another_try(context):
        return Result("skipped", "No new recordings, but the labels or settings have changed.")
    if len(new) < wanted and not (context.overdue or failed):
        days = context.settings.deadlines.recordings_days
        summary = f"It has {len(new):,} new episodes, and wants {wanted:,} or more.{left_out}"
        return Result("waiting", summary, wait=context.wait("recordings", folders.RECORDINGS, days))
    if new.empty:
        summary = f"No new recordings came before the deadline.{left_out}"
        return Result("skipped", summary, ends="no data")

    read = deliveries_read(context.project, context.record, folders.RECORDINGS)
    findings = [
        {"recording": root, **finding._asdict()}
        for root in new["recording"].unique()
        for finding in read[root].findings
    ]
    set_aside = len({(one["recording"], one["episode"]) for one in findings if one["damaging"]})
    cycle = cycle.but(rows=rows)
    figures, on_production = headline(context, cycle)
    splits = new["split"].value_counts()
    summary = (
        f"{len(new):,} episodes, {new['frames'].sum():,} frames, split by "
        f"{' and '.join(sorted(set(new['split_by'])))}: "
        f"{', '.join(f'{count:,} {split}' for split, count in splits.items())}."
    )
    summary += f" {set_aside:,} damaged ones were set aside." if set_aside else ""
    if clipped := sum(one["kind"] == "clipped" for one in findings):
        summary += f" In {clipped:,} the robot had to limit the policy's action."
    if partial := (new["purpose"].eq("production") & ~whole_attempts(table)[new.index]).sum():
        summary += f" {partial:,} are unsplit or only corrections, so give no success rate."
    spread = _coverage(new)
    if thin := [f"{fact} {value}" for fact, one in spread.items() for value in one.thin]:
        summary += f" Thinly covered: {', '.join(thin[:5])}."
    by_split = Series(name="episodes", x=tuple(splits.index), y=tuple(splits))
    return Result(
        "done",
        " ".join([summary + left_out + on_production, *context.record.unmatched]),
        metrics={
            "episodes": len(new),
            "frames": new["frames"].sum(),
            "set_aside": set_aside,
            **{f"{split}_episodes": count for split, count in splits.items()},
        },
        outputs={
            "findings.json": json.dumps(findings, indent=1).encode(),
            "coverage.json": json.dumps(
                {fact: one._asdict() for fact, one in spread.items()}, indent=1
            ).encode(),
            **Plot(title="New episodes", y_label="Episodes", series=[by_split]).as_output("splits"),
        },
        headline=figures,
        cycle={"rows": rows},
        grades=incumbent_grade(context, cycle, production_of(context, cycle)),
    )


def _coverage(rows: pd.DataFrame) -> dict[str, Coverage]:
    stated = rows[["day", "operator", "robot", "task"]].astype(object)
    plain = stated.where(stated.notna(), None).to_dict("records")
    return coverage(
        facts | {f"conditions.{name}": value for name, value in json.loads(conditions).items()}
        for facts, conditions in zip(plain, rows["conditions"], strict=True)
    )


def _stopped_at(context: Context) -> datetime | None:
    """When the last cycle's training failed, if for a cause that is mended outside the record."""
    earlier = context.record.cycles[:-1]
    trained = earlier[-1].stages.get("finetune") if earlier else None
    if not (trained and trained.status == "failed"):
        return None
    return (
        trained.ended_at if LOG in trained.outputs or earlier[-1].conclusion == "no data" else None
    )


def _worth_another_try(context: Context) -> bool:
    """The last cycle had data and promoted nothing, and someone has mended something since."""
    cycle, earlier = context.cycle, context.record.cycles[:-1]
    return bool(
        earlier
        and not earlier[-1].deploys
        and cycle.before.episodes
        and (cycle.settings, context.record.data.labels)
        != (earlier[-1].settings, cycle.before.labels)
    )
