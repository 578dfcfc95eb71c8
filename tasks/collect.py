"""Deciding which recordings a cycle works on."""

from robot_flywheel.catalogue.explored import cost_in
from robot_flywheel.collection.new_episodes import NewEpisodes, new_episodes, survey
from robot_flywheel.collection.retry import training_failed_at, trials_to_correct, worth_another_try
from robot_flywheel.gate.grades import incumbent_grade
from robot_flywheel.operations.decisions import same_quarter
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline, production_details, rate_sentence
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders


@stage_task
def collect_episodes(context: Context) -> Result:
    cycle, new = context.cycle, new_episodes(context)
    count, wanted = len(new.table), context.settings.collect.min_episodes
    failed, stopped = trials_to_correct(context), training_failed_at(context)
    if failed and not count:
        summary = f"{cycle.incumbent} failed {failed:,} trials, which will be corrected."
        result = Result("done", summary, code="completed", cycle={"rows": new.rows})
    elif stopped and (not count or same_quarter(stopped, cycle.opened_at)):
        summary = f"Cycle {cycle.number - 1} could not train, so this one tries again at once."
        later = f"The next cycle will triage the {count:,} new episodes." if count else ""
        return Result("skipped", summary, code="retry", details={"deferred": later})
    elif not count and worth_another_try(context):
        summary = "There are no new recordings, but the labels or settings have changed."
        return Result("skipped", summary, code="retry")
    elif count < wanted and not (context.overdue or failed):
        days = context.settings.deadlines.recordings_days
        result = Result(
            "waiting",
            f"It has {count:,} new episodes, and needs at least {wanted:,}.",
            code="needs episodes",
            missing=wanted - count,
            wait=context.wait("recordings", folders.RECORDINGS, days),
        )
    elif not count:
        summary = "No new recordings came before the deadline."
        result = Result("skipped", summary, code="no data", ends="no data")
    else:
        result = _collected(context, new)
    others = (
        f"{new.of_other_releases:,} production episodes are left out, since a release other than "
        f"{cycle.incumbent} ran them."
    )
    return result.adding(warnings={"other_releases": others if new.of_other_releases else ""})


def _collected(context: Context, new: NewEpisodes) -> Result:
    cycle, table, found = context.cycle.but(rows=new.rows), new.table, survey(context, new.table)
    figures, production = headline(context, cycle)
    summary = f"Collected {len(table):,} episodes ({table['frames'].sum():,} frames)."
    summary = f"{summary} {rate_sentence(production)}".strip()
    counts = {
        "damaged": (found.damaged, "damaged episodes were set aside."),
        "clipped": (found.clipped, "episodes have actions that the robot had to limit."),
        "partial": (found.partial, "episodes are unsplit or only corrections, so give no rate."),
    }
    splits = ", ".join(f"{count:,} {split}" for split, count in found.splits.items())
    return Result(
        "done",
        summary,
        code="completed",
        warnings={topic: f"{n:,} {what}" for topic, (n, what) in counts.items() if n}
        | {"unmatched": " ".join(context.record.unmatched)},
        details={
            "splits": f"Split by {' and '.join(sorted(set(table['split_by'])))}: {splits}.",
            "coverage": f"Few episodes cover {', '.join(found.thin[:5])}." if found.thin else "",
            "exploration": cost_in(context.data, cycle).sentence,
            **production_details(production),
            "production": "",  # the summary has it
        },
        metrics={
            "episodes": len(table),
            "frames": table["frames"].sum(),
            "set_aside": found.damaged,
            **{f"{split}_episodes": count for split, count in found.splits.items()},
        },
        outputs=found.outputs(),
        headline=figures,
        cycle={"rows": new.rows},
        grades=incumbent_grade(context, cycle, production),
    )
