"""Deciding which labels and corrections can be trusted, asking people where there is doubt."""

from robot_flywheel.annotation.batch_files import batch_for
from robot_flywheel.annotation.findings import (
    doubts,
    nothing_to_learn,
    quality_metrics,
    quality_outputs,
)
from robot_flywheel.annotation.followups import FollowUp, next_follow_up
from robot_flywheel.annotation.operators import biased_corrections
from robot_flywheel.annotation.requests import LabelRequests
from robot_flywheel.labels.batch.instructions import on_signing
from robot_flywheel.operations.hurry import TO_GO_ON
from robot_flywheel.schema import parse_json
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline, production_details
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders

_ASKED = "asked.json"


@stage_task
def check_quality(context: Context) -> Result:
    asked = parse_json(LabelRequests, context.output("quality", _ASKED) or b"{}", _ASKED)
    if context.hurried:
        return _verdict(context)
    answers = context.data.history, context.data.review.final
    if asked.requests and not (context.overdue or asked.requests[-1].is_answered(*answers)):
        last, names = context.cycle.stages["quality"], asked.requests[-1].not_counted(*answers)
        ignored = f"Answers signed {' or '.join(names)} do not settle this batch." if names else ""
        said = {"code": last.code, "action": last.action}
        warnings = {**last.warnings, "not_counted": ignored}
        return Result("waiting", last.summary, wait=last.wait, warnings=warnings).but(**said)
    if follow_up := next_follow_up(context, {one.batch for one in asked.requests}):
        return _ask(context, asked, follow_up)
    return _verdict(context)


def _ask(context: Context, asked: LabelRequests, follow_up: FollowUp) -> Result:
    request, asks, for_expert = follow_up
    asked = LabelRequests(requests=(*asked.requests, request))
    days, name = context.settings.deadlines.adjudication_days, request.batch
    who = "an expert" if for_expert else " and ".join(request.people)
    sign = f"{on_signing(name, request.people)} " if for_expert else ""
    return Result(
        "waiting",
        f"The batch {name} has {len(asks)} episodes for {who}.",
        code="needs expert" if for_expert else "needs recalibration",
        action=sign + TO_GO_ON,
        warnings={} if for_expert else {"annotators": " ".join(context.data.review.problems)},
        outputs={_ASKED: asked.model_dump_json().encode()},
        files=batch_for(context, name, asks, people=request.people),
        wait=context.wait("adjudication", folders.LABELS, days, f"{folders.BATCHES}/{name}"),
    )


def _verdict(context: Context) -> Result:
    review, no_failures = context.data.review, nothing_to_learn(context)
    corrections, on_operators = biased_corrections(context)
    figures, production = headline(context, context.cycle)
    agreement = review.agreement_on("outcome").words(context.project.settings.labels.min_agreement)
    checked = f"Checked {sum(one.checks for one in review.annotators):,} labels."
    checked += f" Annotators agree on the outcome in {agreement}." if agreement else ""
    held = f"{len(review.held)} labels are held out of training." if review.held else ""
    return Result(
        "done",
        "No episode is known to have failed, so there is nothing to learn."
        if no_failures
        else checked,
        code="no failures" if no_failures else "completed",
        warnings={
            "annotators": " ".join([*review.problems, held]).strip(),
            "operators": " ".join(on_operators),
            "doubted": doubts(context),
        },
        details={"checked": checked if no_failures else "", **production_details(production)},
        metrics=quality_metrics(context, corrections),
        outputs=quality_outputs(context, corrections),
        headline=figures,
        cycle={"answered": context.record.data.episodes},
        ends="no failures" if no_failures else None,
    )
