"""The second rung: the candidate holds up in hard scenes and under changed physics."""

import re
from collections.abc import Mapping
from functools import partial

from robot_flywheel.episodes.episode import Mask
from robot_flywheel.evaluation.stress import (
    EDGES,
    StressReport,
    Suite,
    SuiteResult,
    judge_suites,
    suites_of,
)
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Run
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.deployed import DEPLOYED, UNADAPTED, Mode, adaptation, simulator_for
from robot_flywheel.tasks.running import for_simulation, or_skipped
from robot_flywheel.tasks.simulate import Job, successes

_EXPERT = "the expert"


@stage_task
@or_skipped
def check_under_stress(context: Context) -> Result:
    gate, cell = context.settings.evaluation, context.cell
    if not gate.stress.enabled:
        return Result("skipped", "evaluation.stress.enabled is off.")
    if cell is None:
        return Result("skipped", "The project has no simulator.")
    candidate, incumbent = context.candidate, context.cycle.incumbent
    cell = simulator_for(context, cell)
    suites = suites_of(cell, gate.stress, gate.sim_episodes, context.settings.seed)
    expert = {_EXPERT: Run(cell, pilot=Expert())} if cell.has_expert else {}
    ran = _outcomes(_runs(context, cell, DEPLOYED) | expert, suites)
    report = _judged(context, suites, ran)
    summary = _summary(report, candidate, incumbent)

    fell = {one.name for one in report.suites if one.regressed}
    if adapted := adaptation(context, cell) if fell else None:
        again = {name: suites[name] for name in suites if name in fell or name == EDGES}
        unadapted = _outcomes(_runs(context, cell, UNADAPTED), again)
        check = _judged(context, suites, {who: ran[who] | unadapted.get(who, {}) for who in ran})
        if not any(one.regressed for one in check.suites if one.name in fell):
            excused = [one.but(regressed=False) for one in report.suites]
            report, summary = report.but(suites=excused), f"{summary} {adapted}"

    failed = any(one.regressed for one in report.suites)
    metrics: dict[str, float] = {
        "calibrated_simulator": int(cell.like_the_site),
        "fall_owed_to_site": int(bool(fell) and not failed),
    }
    for who, prefix in ((candidate, ""), (incumbent, "incumbent_"), (_EXPERT, "expert_")):
        for name, good in ran.get(who or "", {}).items():
            metrics[prefix + re.sub(r"\W+", "_", name) + "_success_rate"] = good.mean()
    series = [
        Series(name=who, x=list(by_suite), y=[100 * good.mean() for good in by_suite.values()])
        for who, by_suite in ran.items()
    ]
    plot = Plot(title="Success under stress", y_label="% of scenes", series=series)
    return Result(
        "failed" if failed else "done",
        summary,
        metrics,
        outputs={"stress.json": report.model_dump_json(indent=1).encode()}
        | plot.as_output("stress"),
        ends="rejected" if failed else None,
    )


def _runs(context: Context, cell: Cell, mode: Mode) -> dict[str, Run]:
    versions = filter(None, (context.candidate, context.cycle.incumbent))
    return {one: Run(cell, partial(mode, for_simulation(context, one))) for one in versions}


def _judged(
    context: Context, suites: Mapping[str, Suite], ran: Mapping[str, Mapping[str, Mask]]
) -> StressReport:
    theirs, expert = ran.get(context.cycle.incumbent or "", {}), ran.get(_EXPERT, {})
    rules = context.settings.evaluation.stress
    return judge_suites(suites, ran[context.candidate], theirs, expert, rules)


def _outcomes(runs: Mapping[str, Run], suites: Mapping[str, Suite]) -> dict[str, dict[str, Mask]]:
    """Who, to suite, to success by scene. The expert is only there to vouch for the physics."""
    jobs = {
        (who, name): Job(run.under(suite.physics), suite.scenes)
        for who, run in runs.items()
        for name, suite in suites.items()
        if who != _EXPERT or suite.physics or name == EDGES
    }
    ran: dict[str, dict[str, Mask]] = {who: {} for who in runs}
    for (who, name), good in zip(
        jobs, successes(list(jobs.values()), "Stress suites"), strict=True
    ):
        ran[who][name] = good
    return ran


def _summary(report: StressReport, candidate: str, incumbent: str | None) -> str:
    def told(suite: SuiteResult) -> str:
        against = f" against {suite.drop.reference:.0%}" if suite.drop else ""
        return f"{suite.name}, {suite.success:.0%}{against}"

    reference = incumbent or "its own result under the usual physics"
    if regressed := [one for one in report.suites if one.regressed]:
        summary = f"{candidate} is clearly worse than {reference} under stress: "
    else:
        summary = f"{candidate} is not shown worse than {reference} under stress: "
    summary += "; ".join(map(told, regressed or report.suites)) + "."
    for suite in report.suites:
        if suite.void:
            summary += (
                f" The {suite.name} suite decides nothing, since the expert succeeds in only "
                f"{suite.expert_success:.0%} of it. Choose a milder change in evaluation.stress."
            )
    return summary
