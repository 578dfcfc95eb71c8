"""How far the labels and the simulator can be trusted."""

from collections import Counter

from robot_flywheel.annotation.requests import QualityReport
from robot_flywheel.calibration.gaps import GAPS, GapReport
from robot_flywheel.labels.quality.agreement import Agreement
from robot_flywheel.report.content import Quality, Simulator
from robot_flywheel.report.figures import counted
from robot_flywheel.report.past import stored
from robot_flywheel.report.site import share_of
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import rate_in
from robot_flywheel.state.message import findings
from robot_flywheel.stats.ranking import MIN_POLICIES
from robot_flywheel.trends.summary import TrendsReport

_AGREED = ("outcome", "failure_mode", "onset")


def quality(context: Context) -> Quality:
    report = stored(context, "quality", "quality.json", QualityReport)
    if not (report and report.annotators):
        return Quality("No annotator's labels were checked in this cycle.")
    metrics, rules = context.cycle.stages["quality"].metrics, context.project.settings.labels
    batch = context.cycle.stages["labels"]
    summary = [
        *(findings(batch) if batch.status == "done" else ["This cycle asked for no labels."]),
        *report.problems,
        f"Held out of training: {counted(metrics['held_labels'], 'label')} and "
        f"{counted(metrics['held_corrections'], 'correction')}.",
        f"Still in dispute: {counted(metrics['open_disputes'], 'episode')}.",
    ]
    opinions = Counter(
        one.episode
        for one in context.data.labels
        if one.annotator.casefold() not in rules.expert_keys
    )
    shares = report.pairs_agreeing or context.data.review.pairs_agreeing
    agreement = {field: Agreement(report.agreement.get(field), shares[field]) for field in _AGREED}
    return Quality(
        " ".join(summary),
        {field.replace("_", " "): one for field, one in agreement.items() if one.share is not None},
        rules.min_agreement,
        sum(count > 1 for count in opinions.values()),
        [
            (one, None if one.accuracy is None else share_of(one.accuracy, one.checks))
            for one in report.annotators
        ],
        rate_in(metrics, "missed_failure"),
    )


def simulator(context: Context, trends: TrendsReport) -> Simulator:
    if context.settings.simulation is None:
        return Simulator("The project has no simulator.")
    compared = trends.prediction and len(trends.prediction.releases) >= MIN_POLICIES
    predicts = f" {trends.prediction.summary}" if trends.prediction and compared else ""
    if (report := stored(context, "calibrate", GAPS, GapReport)) is None:
        stage = context.cycle.stages.get("calibrate")
        why = f" {stage.summary}" if stage and stage.round else ""
        return Simulator(f"This cycle has not measured the simulator against the site.{why}")
    # The page's table shows what the stage's details say.
    return Simulator(context.cycle.stages["calibrate"].summary + predicts, report)
