"""Sending a plan of trials to the site, and following its sheet."""

from collections.abc import Sequence

from robot_flywheel.evaluation.plans import (
    StagedScene,
    TrialPlan,
    key_file,
    plan_files,
    plan_trials,
)
from robot_flywheel.evaluation.slices import task_slice
from robot_flywheel.gate.tasks import production_slices, production_tasks
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import PLAN, Wait
from robot_flywheel.state.transitions import Result
from robot_flywheel.stats.power import power_statement
from robot_flywheel.store import folders


def new_plan(context: Context, name: str, scenes: int | Sequence[StagedScene]) -> TrialPlan:
    releases = context.candidate, context.cycle.incumbent
    described = context.settings.evaluation.scenes
    seed, slices = context.seed("trials"), production_slices(context)
    tasks = production_tasks(context)
    if not isinstance(scenes, int):  # a protected slice may be a task
        texts = {task_slice(text): text for text in tasks}
        scenes = [one._replace(task=one.task or texts.get(one.slices[0], "")) for one in scenes]
    # The project's id is random, and in nothing that the operator is handed.
    return plan_trials(name, *releases, scenes, seed, slices, described, context.record.id, tasks)


def send(context: Context, plan: TrialPlan, summary: str) -> Result:
    return Result(
        "waiting",
        summary,
        code="needs trials",
        action="Run `flywheel trial`, or send results as they come: the test may stop early.",
        details={"power": plan.power},
        outputs={f"{plan.name}{PLAN}": plan.model_dump_json().encode()},
        files=key_file(plan)
        | {f"{folders.TRIALS}/{plan.name}/{n}": data for n, data in plan_files(plan).items()},
        wait=wait_for(context, plan),
    )


def wait_for(context: Context, plan: TrialPlan) -> Wait:
    days = context.settings.deadlines.trials_days
    return context.wait("trials", folders.OUTCOMES, days, f"{folders.TRIALS}/{plan.name}")


def fresh_plan(context: Context, name: str, scenes: int) -> TrialPlan:
    """With its power, reckoned as if the test began with it."""
    gate, cycle = context.settings.evaluation, context.cycle
    baseline = gate.levels.supervised
    if cycle.incumbent:
        baseline = min(max(cycle.metrics.get("production_success_rate", baseline), 0.01), 0.99)
    power = power_statement(baseline, scenes, gate.alpha, bool(cycle.incumbent))
    return new_plan(context, name, scenes).but(power=power)
