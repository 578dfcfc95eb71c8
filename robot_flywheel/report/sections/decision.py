"""The decision, why, and its caveats. A closed cycle is told in the past tense."""

from collections.abc import Iterator, Sequence

from robot_flywheel.report.content import Tone, Verdict, Versus
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.alarms import Alarm
from robot_flywheel.state.message import findings, one_line
from robot_flywheel.state.present import described, present_of, rollback_of
from robot_flywheel.state.record import CHECKS, FLYWHEEL, Cycle, Decision, Record
from robot_flywheel.state.steps import current_stage, current_wait
from robot_flywheel.state.transitions import reasons_of


def verdict(
    context: Context, now: Record, site: SiteEvidence | None, alarms: Sequence[Alarm]
) -> Verdict:
    """`now` is today's record, where the context's ends with the cycle."""
    cycle, rollback = context.cycle, rollback_of(now, context.cycle)
    tone, status, headline = _closed(context) if cycle.closed_at else _open(context)
    reasons = _why(cycle) if cycle.closed_at else _so_far(context)
    if rollback:
        tone, status = "bad", "Rolled back"
        headline = f"{cycle.candidate} was released, and then rolled back"
        reasons = [described(rollback), f"Why it had been released: {reasons[0]}", *reasons[1:]]
    return Verdict(
        tone,
        status,
        headline,
        reasons,
        _head_to_head(site),
        [*(f"Alarm: {one.message}" for one in alarms), *_cautions(context, site)],
        [one for one in _log(context, now) if one != rollback],
    )


def _log(context: Context, now: Record) -> list[Decision]:
    """What people decided in the cycle, and whatever has undone any of its decisions since."""
    own = [one for one in context.record.decisions if one.cycle == context.cycle.number]
    for one in present_of(now).undone:
        if one.decision in own and one.by not in own:
            own.append(one.by)
    return [one for one in own if one.who != FLYWHEEL or one.action == "rollback"]


def _is_unproven(context: Context) -> bool:
    decided = ((one.action, one.release) for one in context.record.decisions)
    return ("override", context.cycle.candidate) in decided


def _closed(context: Context) -> tuple[Tone, str, str]:
    cycle = context.cycle
    new, old = cycle.candidate, cycle.incumbent
    if cycle.conclusion == "promoted":
        headline = f"{new} replaced {old}" if old else f"{new} became the first release"
        if _is_unproven(context):
            return "open", "Promoted by override", f"{headline}, unproven"
        return "good", "Promoted", headline
    if cycle.conclusion == "supervised":
        return "open", "Under supervision", f"{new} was released under supervision, unproven"
    if cycle.conclusion == "cancelled":  # perhaps by a rollback, so the incumbent may not stay
        return "quiet", "Cancelled", f"Cycle {cycle.number} was cancelled"
    kept = f"{old} was kept" if old else "nothing was released"
    code = cycle.stages[cycle.decided_by].code if cycle.decided_by else None
    if cycle.conclusion == "rejected" and not new:
        return "bad", "Training failed", f"Training gave nothing to test, so {kept}"
    if cycle.conclusion == "rejected":
        done = "vetoed" if code == "vetoed" else "rejected"
        return "bad", done.capitalize(), f"{new} was {done}, so {kept}"
    what = "No candidate was trained"
    if new:
        what = f"{new} was not {'approved' if code == 'overdue' else 'shown to be better'}"
    return "quiet", str(cycle.conclusion).capitalize(), f"{what}, so {kept}"


def _why(cycle: Cycle) -> list[str]:
    """Less the deciding stage's action, which the next step takes up."""
    reasons = reasons_of(cycle)
    if cycle.decided_by and reasons[0] == one_line(decided := cycle.stages[cycle.decided_by]):
        reasons[0] = decided.summary
    return reasons


def _open(context: Context) -> tuple[Tone, str, str]:
    cycle, wait, stage = context.cycle, current_wait(context.record), current_stage(context.cycle)
    if not (wait and wait.awaited == "approval"):
        doing = f"is waiting for {cycle.stages[stage].wanted}" if wait else f"is at {stage}"
        return "open", "No decision yet", f"Cycle {cycle.number} {doing}"
    if stage == "approval":
        ruled = "passed the gate" if cycle.conclusion == "promoted" else "needs supervision"
        return "open", "Waiting for approval", f"{cycle.candidate} {ruled}. Release it?"
    return "open", "Waiting for review", f"The evidence on {cycle.candidate} is inconclusive"


def _so_far(context: Context) -> list[str]:
    cycle, stage = context.cycle, current_stage(context.cycle)
    if stage not in cycle.stages:
        return reasons_of(cycle) or ["That stage has yet to run."]
    result = cycle.stages[stage]
    if stage == "approval":
        return [*findings(result), context.record.release(context.candidate).grade.reason]
    # The owner's choices are the next step's.
    asks_owner = result.wait and result.wait.awaited == "approval"
    return [result.summary if asks_owner else one_line(result), *findings(result)[1:]]


def _head_to_head(site: SiteEvidence | None) -> Versus | None:
    """A veto overrules success, so the rates would argue against the decision above them."""
    if not (site and site.success) or site.ruling.vetoes:
        return None
    note = "Success with 95% intervals. The verdict rests on a sequential test, and not on these."
    if site.ruling.success.stopped_at:
        what = "difference" if site.success.incumbent else "distance from the threshold"
        note += f" It stopped early, which tends to overstate the {what}."
    return site.success._replace(note=note)


def _cautions(context: Context, site: SiteEvidence | None) -> Iterator[str]:
    cycle = context.cycle
    if not cycle.candidate or (cycle.closed_at and not cycle.deploys):
        return
    if site:
        guards = site.ruling.guards
        names = [
            one.name.replace("_", "-") for one in guards if not one.pairs and one.kind != "slice"
        ]
        if names and site.success:
            yield f"Nobody recorded {' or '.join(names)}, so a rise would not have been seen."
        for one in guards:
            if one.state == "open" and one.incumbent is not None and one.candidate > one.incumbent:
                yield f"It did worse, though too little for a veto, on {one.describe()}."
    if (seen := cycle.stages.get("perceive")) and seen.status == "failed":
        yield f"Its encoder could not be trained. {one_line(seen)}"
    if skipped := _skipped(cycle):
        yield f"Checks that were skipped: {', '.join(skipped)}. The list of checks says why."
    if context.record.release(cycle.candidate).kind == "outside":
        yield f"{cycle.candidate} is a checkpoint from an external trainer."


def _skipped(cycle: Cycle) -> list[str]:
    ran = {stage: cycle.stages[stage] for stage in CHECKS if stage in cycle.stages}
    return [stage for stage, one in ran.items() if one.status == "skipped" and one.round]
