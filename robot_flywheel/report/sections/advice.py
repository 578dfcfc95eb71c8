"""What the owner could do now, by what it could gain.

One rule admits advice. It rests on figures of the release that runs now, it names a command or a
setting, and it could gain `evaluation.min_gain` in success, or save some minutes in every cycle.
"""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from robot_flywheel.catalogue.production import LABEL_MINUTES, TRIAL_MINUTES
from robot_flywheel.evaluation.slices import TASK, usual_slices
from robot_flywheel.gate.evidence import GateEvidence, found_futile
from robot_flywheel.outcomes.rescue import Rescue
from robot_flywheel.report.content import Advice, Outlook, Quality
from robot_flywheel.report.figures import counted, in_full
from robot_flywheel.report.running import Measured
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import picks_of, production_of
from robot_flywheel.state.steps import waiting_stage
from robot_flywheel.stats.forecast import Score, chance_of_verdict
from robot_flywheel.stats.rates import exact_rate
from robot_flywheel.stats.sequential import GATE_WEIGHTS
from robot_flywheel.trends.plateau import backlog

_LEAST_MINUTES = 10
_NAMED = 2
"""Conditions."""
_LIKELY = 0.5
"""The chance of a verdict that makes an extension worth its trials."""


def outlook(
    context: Context,
    figures: Mapping[str, float],
    running: Measured | None,
    quality: Quality,
    limit: Rescue | None,
) -> Outlook:
    """`figures` are the cycle's headline."""
    least = context.settings.evaluation.min_gain
    found = [*extension(context), *_line_results(context), *_labels(context, quality)]
    if running:
        found += conditions(running, corrections_help=not limit)
        found += _exploration(context, running) if limit else _budget(context, running, figures)
    fails = (
        f"{running.release} fails {in_full(running.failing)} of attempts {running.source}."
        if running
        else "This cycle has no success rate of the release that runs now."
    )
    operators = f" The operators are the limit: {limit.describe()}." if limit else ""
    return Outlook(fails + operators, ranked(found, least), least, _LEAST_MINUTES)


def ranked(advice: Iterable[Advice], least_gain: float) -> list[Advice]:
    kept = (one for one in advice if one.gain > least_gain or one.minutes >= _LEAST_MINUTES)
    return sorted(kept, key=lambda one: (-one.gain, -one.minutes))


def extension(context: Context) -> Iterator[Advice]:
    """Only the owner's review can add trials. A first release runs whatever they show."""
    stage, gate = waiting_stage(context.record), context.settings.evaluation
    asks = stage and stage is context.cycle.stages.get("review") and not stage.blind
    if asks and context.cycle.incumbent and not found_futile(context):
        outcomes = GateEvidence(context).outcomes
        ours, theirs = outcomes.success[outcomes.fresh].T
        yield from more_trials(
            context.candidate, Score.of(ours - theirs), gate.max_trial_pairs, gate.alpha
        )


def more_trials(candidate: str, score: Score, plan: int, alpha: float) -> Iterator[Advice]:
    """One plan's worth or two, if that is likely to show the candidate better."""
    for more in (plan, 2 * plan) if score.wins > score.losses else ():
        if (chance := chance_of_verdict(score, more, alpha, GATE_WEIGHTS)) >= _LIKELY:
            why = (
                f"{candidate} won {score.wins:,} and lost {score.losses:,} of "
                f"{counted(score.pairs, 'pair')}. After about {2 * more * TRIAL_MINUTES:,.0f} more "
                f"minutes, it has a {min(chance, 0.99):.0%} chance of being shown better."
            )
            command = f"flywheel extend {candidate} --pairs {more}"
            lead = (score.wins - score.losses) / score.pairs
            yield Advice(f"Run {counted(more, 'more pair')} of trials", why, command, lead)
            return


def conditions(running: Measured, corrections_help: bool) -> list[Advice]:
    """Where it is shown to fail more than elsewhere. The gain is that of closing the difference."""
    runs, found = running.runs, []
    failed = [one for one in runs if not one.runs[0].success]
    seen, bad = (Counter(name for one in part for name in one.slices) for part in (runs, failed))
    for name in usual_slices(one.slices for one in runs):
        own = exact_rate(bad[name], seen[name])
        rest = exact_rate(len(failed) - bad[name], len(runs) - seen[name])
        if not (own and rest and own.low > rest.high):
            continue
        why = (
            f"{running.release} fails {in_full(own)} there {running.source}, against "
            f"{in_full(rest)} elsewhere."
        )
        gain, (kind, _, value) = (own.value - rest.value) * own.n / len(runs), name.partition("=")
        if kind == "robot":
            found.append(Advice(f"Inspect {value}", why, "flywheel status --by robot,week", gain))
        elif corrections_help:
            origin = "" if kind == TASK else f" --set {shlex.quote(f'conditions.{name}')}"
            command = f"flywheel ingest FOLDER --set purpose=correction{origin}"
            found.append(Advice(f"Record corrections with {name}", why, command, gain))
    return sorted(found, key=lambda one: -one.gain)[:_NAMED]


def _budget(context: Context, running: Measured, figures: Mapping[str, float]) -> Iterator[Advice]:
    """The gain is that of the failures which no correction would reach."""
    budget = context.project.settings.triage.correction_budget
    attempts = figures.get("production_attempts", 0)
    failures = round(running.failing.value * attempts)
    if (sign := backlog(failures, budget)) and sign.points:
        why = (
            f"At its rate {running.source}, {running.release} fails about {failures:,} of a "
            f"cycle's {attempts:,.0f} attempts, and the budget is {counted(budget, 'correction')}."
        )
        more = min(failures, max(2 * budget, 40))
        gain = running.failing.value * (1 - budget / failures)
        yield Advice("Ask for more corrections", why, f"triage.correction_budget: {more}", gain)


def _exploration(context: Context, running: Measured) -> Iterator[Advice]:
    exploration = context.project.settings.exploration
    if not exploration.share:
        why = (
            f"More corrections would not help {running.release}, but it can learn from its own "
            f"outcomes. That may cost {counted(exploration.budget, 'extra failure')} a cycle."
        )
        yield Advice("Turn on exploration", why, "exploration.share: 0.2", running.failing.value)


def _line_results(context: Context) -> Iterator[Advice]:
    audited = sum(bool(one.inclusion and one.label) for one in picks_of(context))
    if audited and not production_of(context, context.cycle).results:
        why = (
            f"None came, so people were asked to audit {counted(audited, 'episode')}. The line's "
            "own check covers every episode, and sees damage that a robot's log can miss."
        )
        command = "flywheel ingest SHEET --as outcomes"
        yield Advice("Deliver end-of-line results", why, command, minutes=audited * LABEL_MINUTES)


def _labels(context: Context, quality: Quality) -> Iterator[Advice]:
    """The minutes are those of this cycle's labels that were wasted."""
    ours = [one for one in context.data.labels if f"{one.batch}-".startswith(f"{context.name}-")]
    held = Counter(one.judgement[1] for one in ours if one.judgement in context.data.review.held)
    for one, _ in quality.annotators:
        if one.status == "paused":
            lost = held[one.name.casefold()]
            why = (
                f"They are paused, and {lost:,} of their labels in this cycle cannot be used. "
                "Then deliver their answers to the recalibration batch."
            )
            what = f"Go through {one.name}'s mistakes with them"
            yield Advice(what, why, "flywheel ingest SHEET", 0, lost * LABEL_MINUTES)
    for field, agreed in quality.agreement.items():
        no_expert = not context.project.settings.labels.experts
        if no_expert and agreed.share is not None and agreed.is_under(quality.least_agreement):
            why = f"Annotators agree in {agreed.words(quality.least_agreement)}."
            minutes = (1 - agreed.share) * len(ours) * LABEL_MINUTES
            what = f"Have an expert settle each {field} in dispute"
            yield Advice(what, why, "labels.experts: [NAME]", minutes=minutes)
