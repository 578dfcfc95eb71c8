"""The third check: the candidate follows people on real episodes that it never saw."""

from robot_flywheel.gate.holdout import (
    errors_result,
    no_holdout,
    without_corrections,
)
from robot_flywheel.gate.holdout_check import compare_on_holdout
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result

_SEPARATED_BY = {
    "day": "whole days",
    "operator": "whole operators",
    "conditions": "whole conditions",
    "block": "contiguous blocks, which may share a day with training",
}


@stage_task
def check_on_holdout(context: Context) -> Result:
    if not context.settings.evaluation.holdout.enabled:
        return Result("skipped", "evaluation.holdout.enabled is off.", code="disabled")
    if (found := compare_on_holdout(context)) is None:
        return no_holdout(context)
    report = found.report
    separated = " and ".join(_SEPARATED_BY.get(way, way) for way in report.split_by)
    repeating = report.errors["repeat_last_action"]
    baseline = f"Repeating the last action has an error of {repeating:.3f}."
    if chunks := found.over_a_second:
        baseline += (
            f" Over the next second it has {chunks['repeat_last_action']:.3f}, "
            f"and {context.candidate} has {chunks['candidate']:.3f}."
        )
    return errors_result(context.candidate, found.episodes, report.gaps, report.against).adding(
        warnings={"not_replayed": found.left_out, "no_corrections": without_corrections(context)},
        details={
            "baseline": baseline,
            "split": f"The holdout was separated by {separated}.",
        },
        metrics={
            "parts_tested": report.gaps.tested,
            **{f"{name}_error": mean for name, mean in report.errors.items()},
            **{f"{name}_chunk_error": mean for name, mean in chunks.items()},
        },
        outputs=found.outputs,
    )
