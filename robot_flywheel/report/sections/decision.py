"""The decision, why, and its caveats."""

from collections.abc import Iterator

from robot_flywheel.gate.evidence import found_futile
from robot_flywheel.operations.status import project_status
from robot_flywheel.report.content import Tone, Verdict, Versus
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.message import findings, one_line
from robot_flywheel.state.record import CHECKS, FLYWHEEL, Cycle
from robot_flywheel.state.steps import current_stage, current_wait
from robot_flywheel.state.transitions import reasons_of


def verdict(context: Context, site: SiteEvidence | None) -> Verdict:
    cycle, commands = context.cycle, dict[str, str]()
    if cycle.closed_at:
        tone, status, headline = _closed(context)
        reasons = [*reasons_of(cycle), one_line(cycle.stages["promote"])]
    else:
        tone, (status, headline, commands), reasons = "open", _open(context), _so_far(context)
    log = [one for one in context.record.decisions if one.cycle == cycle.number]
    return Verdict(
        tone,
        status,
        headline,
        reasons,
        commands,
        _head_to_head(site),
        list(_cautions(context, site)),
        [one for one in log if one.who != FLYWHEEL or one.action == "rollback"],
    )


def _is_unproven(context: Context) -> bool:
    decided = ((one.action, one.release) for one in context.record.decisions)
    return ("override", context.cycle.candidate) in decided


def _closed(context: Context) -> tuple[Tone, str, str]:
    cycle = context.cycle
    new, old = cycle.candidate, cycle.incumbent
    if cycle.conclusion == "promoted":
        headline = f"{new} replaces {old} on the line" if old else f"{new} is the first release"
        if _is_unproven(context):
            return "open", "Promoted by override", f"{headline}, unproven"
        return "good", "Promoted", headline
    if cycle.conclusion == "supervised":
        return "open", "Under supervision", f"{new} runs under supervision, and is not proven"
    if cycle.conclusion == "cancelled":  # perhaps by a rollback, so the incumbent may not stay
        return "quiet", "Cancelled", f"Cycle {cycle.number} was cancelled"
    stays = f"{old} stays on the line" if old else "Nothing is released"
    if cycle.conclusion == "rejected":
        return "bad", "Rejected", f"{new or 'The candidate'} is rejected. {stays}"
    return "quiet", str(cycle.conclusion).capitalize(), stays


def _open(context: Context) -> tuple[str, str, dict[str, str]]:
    cycle, wait = context.cycle, current_wait(context.record)
    new, keeps = cycle.candidate, f"keeps {cycle.incumbent or 'things as they are'}"
    if not (wait and wait.awaited == "approval"):
        stage = current_stage(cycle)
        doing = f"is waiting for {cycle.stages[stage].wanted}" if wait else f"is at {stage}"
        return "No decision yet", f"Cycle {cycle.number} {doing}", {}
    until = f"until {wait.deadline.day} {wait.deadline:%b %Y}"
    if current_stage(cycle) == "approval":
        commands = {f"flywheel approve {new}": f"puts {new} on the line", "flywheel cancel": keeps}
        ruled = "passed the gate" if cycle.conclusion == "promoted" else "needs supervision"
        return f"Waiting for approval {until}", f"{new} {ruled}. Release it?", commands
    commands = {
        f"flywheel extend {new}": "runs more trials, in the same test",
        f"flywheel close {new}": keeps if cycle.incumbent else f"lets {new} run, under supervision",
        f"flywheel override {new} --reason ...": f"puts {new} on the line, marked unproven",
    }
    if found_futile(context):
        del commands[f"flywheel extend {new}"]
    return f"Waiting for review {until}", f"The evidence on {new} is inconclusive", commands


def _so_far(context: Context) -> list[str]:
    cycle, stage = context.cycle, current_stage(context.cycle)
    if stage not in cycle.stages:
        return [*reasons_of(cycle), "Run `flywheel advance` to continue."]
    result = cycle.stages[stage]
    if stage == "approval":
        return [*findings(result), context.record.release(context.candidate).grade.reason]
    # The owner's choices have a list of their own.
    asks_owner = result.wait and result.wait.awaited == "approval"
    return [result.summary if asks_owner else one_line(result), *findings(result)[1:]]


def _head_to_head(site: SiteEvidence | None) -> Versus | None:
    if not (site and site.success):
        return None
    note = "Success in the scenes that the sequential test used."
    if site.ruling.success.stopped_at:
        note += " It stopped once it had a verdict, which tends to overstate the difference."
    if site.success.incumbent:
        note += " The verdict rests on that test, and not on these intervals."
    return site.success._replace(note=note)


def _cautions(context: Context, site: SiteEvidence | None) -> Iterator[str]:
    cycle = context.cycle
    if not cycle.closed_at:
        alarms = project_status(context.project, context.record, look_in_inboxes=False).alarms
        yield from (f"Alarm: {alarm.message}" for alarm in alarms)
    if not cycle.candidate or cycle.conclusion in ("rejected", "cancelled"):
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
