"""The second check: the candidate holds up in hard scenes and under changed physics."""

import re

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.evaluation.stress import StressReport, SuiteResult
from robot_flywheel.gate.stress import EXPERT, stress_candidate
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def check_under_stress(context: Context) -> Result:
    if not context.settings.evaluation.stress.enabled:
        return Result("skipped", "evaluation.stress.enabled is off.")
    candidate, incumbent = context.candidate, context.cycle.incumbent
    stressed = stress_candidate(context)
    report, summary = stressed.report, _summary(stressed.report, candidate, incumbent)
    if stressed.adaptation:
        excused = [one.but(regressed=False) for one in report.suites]
        report, summary = report.but(suites=excused), f"{summary} {stressed.adaptation}"
    failed = any(one.regressed for one in report.suites)
    metrics: dict[str, float] = {
        "calibrated_simulator": int(stressed.calibrated),
        "fall_owed_to_site": int(bool(stressed.adaptation)),
    }
    for who, prefix in ((candidate, ""), (incumbent, "incumbent_"), (EXPERT, "expert_")):
        for name, good in stressed.success.get(who or "", {}).items():
            metrics[prefix + re.sub(r"\W+", "_", name) + "_success_rate"] = good.mean()
    series = [
        Series(name=who, x=list(by_suite), y=[100 * good.mean() for good in by_suite.values()])
        for who, by_suite in stressed.success.items()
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
