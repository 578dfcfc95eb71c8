"""Each check that the candidate met, and what it showed."""

from collections.abc import Iterator

from robot_flywheel.evaluation.gate import Guard
from robot_flywheel.evaluation.regression_suite import PAST_FAILURES
from robot_flywheel.evaluation.stress import StressReport
from robot_flywheel.evaluation.verdict import VERDICT, Verdict
from robot_flywheel.gate.ruled import last_ruled
from robot_flywheel.gate.stress import SUITES
from robot_flywheel.report.content import CheckRow, Checks, Tone, Versus
from robot_flywheel.report.past import stored
from robot_flywheel.report.site import SiteEvidence, share_of
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import rate_in
from robot_flywheel.state.record import Stage

_QUESTIONS: dict[Stage, str] = {
    "simulation": "Does it still do the job in simulation?",
    "stress": "Does it hold up in hard scenes, and under changed physics?",
    "holdout": "Does it act as people did, in episodes that it never trained on?",
    "control": "Is it at least as good as one trained without the new data?",
    "shadow": "Replayed on production, does it keep within the limits?",
    "regression": "At the site, does it succeed where earlier releases failed?",
    "trials": "Is it better in fresh scenes, run blind and in random order?",
    "canary": "If trials could not tell, is it better on a share of production?",
    "review": "Did more trials settle it?",
}


def checks(context: Context, site: SiteEvidence | None) -> Checks:
    extended = context.data.plans_of(context.cycle, "review")
    stages = [
        one for one in _QUESTIONS if context.cycle.candidate and (one != "review" or extended)
    ]
    plans = context.data.plans_of(context.cycle, "trials")
    tasks = {name: text for plan in plans for name, text in plan.tasks.items()}
    guards = [one for one in site.ruling.guards if one.pairs] if site else []
    return Checks(
        [_row(context, stage, site) for stage in stages],
        [_guard(one) for one in guards if one.name not in tasks],
        site.test if site else None,
        context.settings.evaluation.alpha,
        [_task(tasks[one.name], one) for one in guards if one.name in tasks],
    )


def _row(context: Context, stage: Stage, site: SiteEvidence | None) -> CheckRow:
    name = "Extension" if stage == "review" else stage.capitalize()
    result = context.cycle.stages.get(stage)
    if not (result and result.round):
        state = "not needed" if context.cycle.deploys else "not reached"
        return CheckRow(name, _QUESTIONS[stage], state, "quiet", "")
    rates = [] if result.blind else list(_rates(context, stage))
    details = {**result.warnings, **result.details}
    if rates and context.cycle.incumbent:  # the rates repeat it
        details.pop(SUITES, None)
    if site and site.success and stage == last_ruled(context.cycle):
        if rates and rates[0].candidate != site.success.candidate:
            details["corrected"] = "A sheet was corrected later. The figures below include that."
        rates = [site.success._replace(name="success")]
    (state, tone), more = _state(context, stage), " ".join(details.values())
    return CheckRow(name, _QUESTIONS[stage], state, tone, result.summary, more, rates)


def _state(context: Context, stage: Stage) -> tuple[str, Tone]:
    result = context.cycle.stages[stage]
    if result.status == "failed":
        return "failed", "bad"
    if result.status == "skipped":
        return "cut short" if result.round > 1 or result.outputs else "skipped", "quiet"
    if result.wait and result.wait.awaited != "approval":
        return "running", "open"
    verdict = stored(context, stage, VERDICT, Verdict)
    if stage == "regression":  # it passes by showing no harm, unless it was never finished
        trials = context.cycle.stages.get("trials")
        undecided = context.cycle.conclusion == "inconclusive" and not (trials and trials.round)
    else:
        undecided = verdict is not None and verdict.ruling.verdict != "promote"
    return ("undecided", "open") if undecided else ("passed", "good")


def _rates(context: Context, stage: Stage) -> Iterator[Versus]:
    metrics = context.cycle.stages[stage].metrics
    if ours := rate_in(metrics, "candidate_success"):
        yield Versus("success", ours, rate_in(metrics, "incumbent_success"))
    if ours := rate_in(metrics, "sim_success"):
        share = metrics.get("incumbent_sim_success_rate")
        yield Versus("success", ours, None if share is None else share_of(share, ours.n))
    if stress := stored(context, stage, "stress.json", StressReport):
        for one in stress.suites:
            if drop := one.drop:
                own, other = (share_of(x, drop.scenes) for x in (drop.candidate, drop.reference))
                old = other if context.cycle.incumbent else None
                yield Versus(one.name, own, old, "clearly worse" if one.regressed else "")


def _task(text: str, guard: Guard) -> Versus:
    failures = guard.candidate, guard.incumbent or 0
    ours, theirs = (share_of(1 - count / guard.pairs, guard.pairs) for count in failures)
    return Versus(text, ours, theirs, guard.state)


def _guard(guard: Guard) -> Versus:
    name = guard.name.replace("_", "-") if guard.kind == "incident" else guard.name
    named = guard.kind == "incident" or name.startswith(PAST_FAILURES)
    return Versus(
        name[0].upper() + name[1:] if named else f"Failures with {name}",
        share_of(guard.candidate / guard.pairs, guard.pairs),
        None if guard.incumbent is None else share_of(guard.incumbent / guard.pairs, guard.pairs),
        guard.state,
    )
