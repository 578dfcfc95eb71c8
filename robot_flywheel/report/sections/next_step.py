"""The one thing to do next, however the latest cycle stands."""

from collections.abc import Sequence

from robot_flywheel.catalogue.rejections import rejection_in
from robot_flywheel.gate.evidence import found_futile
from robot_flywheel.report.content import Advice, NextStep, Outlook
from robot_flywheel.report.figures import counted, day
from robot_flywheel.report.sections.advice import extension, ranked
from robot_flywheel.stage.context import Context
from robot_flywheel.state.alarms import Alarm
from robot_flywheel.state.present import rollback_of
from robot_flywheel.state.record import Record, StageResult
from robot_flywheel.state.steps import current_stage, waiting_stage
from robot_flywheel.store import folders

_OPEN = "flywheel advance --open"


def next_step(context: Context, now: Record, outlook: Outlook, alarms: Sequence[Alarm]) -> NextStep:
    """`now` is today's record, where the context's ends with the cycle."""
    if rollback := rollback_of(now, context.cycle):
        why = f"It trains a new candidate. Check first that no robot still runs {rollback.release}."
        restore = {f"flywheel restore {rollback.release} --reason TEXT": "undoes the rollback"}
        return NextStep(Advice("Open the next cycle", why, _OPEN), restore)
    if context.cycle.closed_at:
        remedy = _after(context)
        return NextStep(remedy) if remedy else _between_cycles(now, outlook, alarms)
    if (stage := waiting_stage(context.record)) is None or stage.wait is None:
        why = "Nothing is waiting for people."
        return NextStep(Advice("Let the cycle continue", why, "flywheel advance"))
    if stage.wait.awaited != "approval":
        return NextStep(_delivery(stage))
    lapses = f"With no answer by {day(stage.wait.deadline)}, the cycle closes"
    if current_stage(context.cycle) == "approval":
        return _approval(context, f"{lapses} and {context.candidate} is not released.")
    return _review(context, f"{lapses} by itself.")


def _delivery(stage: StageResult) -> Advice:
    wait = stage.wait
    assert wait
    where = f"The request is in `{wait.request}`. " if wait.request else ""
    if wait.awaited == "canary":
        where += f"Put its recordings in `{folders.RECORDINGS}` and their results in `{wait.door}`"
    else:
        where += f"Put the files in `{wait.door}`"
    return Advice(
        f"Deliver {stage.wanted}", f"{where} by {day(wait.deadline)}.", "flywheel advance"
    )


def _approval(context: Context, lapses: str) -> NextStep:
    new, why = context.candidate, f"Robots then switch to it. {lapses}"
    keeps = f"keeps {context.cycle.incumbent}" if context.cycle.incumbent else "releases nothing"
    return NextStep(
        Advice(f"Approve {new}", why, f"flywheel approve {new}"), {"flywheel cancel": keeps}
    )


def _review(context: Context, lapses: str) -> NextStep:
    new, old = context.candidate, context.cycle.incumbent
    close, outcome = (
        f"flywheel close {new}",
        f"keep {old}" if old else f"run {new} under supervision",
    )
    override = {f"flywheel override {new} --reason TEXT": f"releases {new}, marked unproven"}
    if worth := ranked(extension(context), context.settings.evaluation.min_gain):
        return NextStep(worth[0], {close: f"keeps {old}", **override})
    why = (
        "Further trials are unlikely to show a gain that matters."
        if old
        else "No data comes until it runs."
    )
    others = {} if found_futile(context) else {f"flywheel extend {new}": "adds trials all the same"}
    others |= override if old else {"flywheel cancel": "releases nothing"}
    return NextStep(Advice(f"Close the cycle, and {outcome}", f"{why} {lapses}", close), others)


def _after(context: Context) -> Advice | None:
    """What the way that the cycle ended calls for."""
    cycle = context.cycle
    decided = cycle.stages[cycle.decided_by] if cycle.decided_by else None
    if cycle.conclusion == "supervised":
        why = "Its success is not proven. The next cycle asks for corrections of its failed trials."
        return Advice(f"Keep an operator beside {cycle.candidate}", why, "flywheel advance")
    if cycle.conclusion == "cancelled":
        return Advice("Open the next cycle", "It takes over this one's episodes.", _OPEN)
    if decided and cycle.decided_by == "collect":
        why = "Put them in `inbox/recordings`, and open the next cycle."
        return Advice("Deliver production recordings", why, _OPEN)
    if cycle.decided_by in ("pretrain", "finetune") and decided:
        why = f"{decided.action} The next cycle trains again, with the same data and any more."
        return Advice("Mend what stopped the training", why.strip(), _OPEN)
    return _after_rejection(context) if cycle.conclusion == "rejected" else None


def _between_cycles(now: Record, outlook: Outlook, alarms: Sequence[Alarm]) -> NextStep:
    running, anyway = (None, now.deployment.production), {_OPEN: "opens the next cycle"}
    if live := [one for one in alarms if one.kind == "release" or one.release in running]:
        look = Advice("Look into the alarm", live[-1].message, "flywheel status --by robot,week")
        return NextStep(look, anyway)
    if outlook.advice:
        return NextStep(outlook.advice[0], anyway)
    why = "Nothing else in the record would matter. Open the next cycle once there is more data."
    return NextStep(Advice("Keep recording production", why, _OPEN))


def _after_rejection(context: Context) -> Advice:
    cycle = context.cycle
    if (found := rejection_in(context.data, cycle)) is None:
        why = "Checks, below, has the figures. Mend their cause before the next cycle trains."
        return Advice(f"Find why {cycle.candidate} failed the {cycle.decided_by} check", why, _OPEN)
    scenes = {
        f"{counted(len(found.trials), 'trial')} that it lost": found.trials,
        f"{counted(len(found.canary_faults), 'such scene')} of its canary": found.canary_faults,
        f"production with {' or '.join(found.slices)}": found.slices,
    }
    sources = ", ".join(what for what, some in scenes.items() if some) or "production's failures"
    why = f"{found.describe()}. The next cycle asks first for corrections of {sources}."
    return Advice(f"Have operators correct where {found.candidate} went wrong", why, _OPEN)
