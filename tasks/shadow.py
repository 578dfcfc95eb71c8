"""The fifth check: what the candidate would have commanded in recent production."""

from robot_flywheel.evaluation.shadow import objections
from robot_flywheel.gate.shadow import replay_production, shadow_outputs
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def check_in_shadow(context: Context) -> Result:
    rules, candidate = context.settings.evaluation.shadow, context.candidate
    if not rules.enabled:
        return Result("skipped", "evaluation.shadow.enabled is off.", code="disabled")
    if (replayed := replay_production(context)) is None:
        return Result("skipped", "There is no production recording to replay.", code="no data")
    report, left_out = replayed
    own, old, apart = report.candidate, report.incumbent, report.disagreement
    failures, details = objections(report, rules), {}
    summary = (
        f"{candidate} breaks a limit in {len(own.episodes)} of {report.episodes} replayed episodes "
        f"({own.frame_share:.2%} of frames)"
        + (f", most often {own.commonest()}." if own.episodes else ".")
    )
    if old:
        details["incumbent"] = f"{report.against} breaks a limit in {len(old.episodes)} episodes."
    if apart:
        details["disagreement"] = (
            f"{candidate} differs from {report.against} by {apart.overall:.2f} of the actions' "
            f"spread, most in {max(apart.by_action, key=apart.by_action.__getitem__)}."
        )
    return Result(
        "failed" if failures else "done",
        " ".join([summary, *failures]),
        code="limits broken" if failures else "passed",
        warnings={"not_replayed": left_out},
        details=details,
        metrics={
            "episodes": report.episodes,
            "disagreement": apart.overall if apart else None,
            "violation_share": own.frame_share,
            "violating_episodes": len(own.episodes),
            "incumbent_violation_share": old.frame_share if old else None,
            "incumbent_violating_episodes": len(old.episodes) if old else None,
        },
        outputs=shadow_outputs(report, candidate),
        ends="rejected" if failures else None,
    )
