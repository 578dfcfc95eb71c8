"""The second check: the candidate holds up in hard scenes and under changed physics."""

from collections.abc import Iterable

from robot_flywheel.evaluation.stress import SuiteResult
from robot_flywheel.gate.stress import SUITES, stress_candidate
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def check_under_stress(context: Context) -> Result:
    if not context.settings.evaluation.stress.enabled:
        return Result("skipped", "evaluation.stress.enabled is off.", code="disabled")
    candidate, incumbent = context.candidate, context.cycle.incumbent
    stressed = stress_candidate(context)
    suites, adapted = stressed.report.suites, stressed.adaptation
    regressed = [one for one in suites if one.regressed]
    failed = bool(regressed) and not adapted

    reference = incumbent or "its own result under the usual physics"
    summary = f"{candidate} is not shown worse than {reference} in {len(suites)} stress suites."
    if regressed:
        summary = (
            f"{candidate} is clearly worse than {reference} under stress: {_listed(regressed)}."
        )
    void = (
        f"The {one.name} suite decides nothing, since the expert succeeds in only "
        f"{one.expert_success:.0%} of it. Choose a milder change in evaluation.stress."
        for one in suites
        if one.void
    )
    return Result(
        "failed" if failed else "done",
        summary + " It passes, since it has adapted to the site." * bool(adapted),
        code="worse" if failed else "adapted" if adapted else "passed",
        warnings={"void_suites": " ".join(void)},
        details={"adaptation": adapted or "", SUITES: f"Success by suite: {_listed(suites)}."},
        metrics=stressed.metrics(candidate, incumbent),
        outputs=stressed.outputs(),
        ends="rejected" if failed else None,
    )


def _listed(suites: Iterable[SuiteResult]) -> str:
    return "; ".join(
        f"{one.name}, {one.success:.0%}"
        + (f" against {one.drop.reference:.0%}" if one.drop else "")
        for one in suites
    )
