"""What to collect next, the most pressing first. Each piece cites its figures."""

from collections import Counter
from collections.abc import Iterator

from robot_flywheel.catalogue.production import counted_attempts, measured_rows
from robot_flywheel.catalogue.rejections import rejection_in
from robot_flywheel.evaluation.slices import usual_slices
from robot_flywheel.gate.evidence import found_futile
from robot_flywheel.outcomes.rescue import Rescue
from robot_flywheel.report.content import Advice, Failures, Mode, Production, Quality, Simulator
from robot_flywheel.report.figures import counted, in_full
from robot_flywheel.report.sections.failures import UNNAMED
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.steps import current_wait
from robot_flywheel.stats.rates import exact_rate

_NAMED = 2
"""Conditions, or modes."""


def advice(
    context: Context,
    site: SiteEvidence | None,
    production: Production,
    failures: Failures,
    quality: Quality,
    simulator: Simulator,
    limit: Rescue | None,
) -> list[Advice]:
    return [
        *_measurement(context, site, production),
        *_after_rejection(context),
        *(_beyond_operators(limit) if limit else ()),
        *_conditions(context, site),
        *(() if limit else _modes(context, failures, simulator)),
        *_labels(quality),
        *_motion(simulator),
    ]


def _measurement(
    context: Context, site: SiteEvidence | None, production: Production
) -> Iterator[Advice]:
    cycle, wait = context.cycle, current_wait(context.record)
    if wait and wait.awaited != "approval":
        yield Advice(
            f"The {wait.awaited} that this cycle is waiting for.", "See `flywheel status`."
        )
    # A rejection needs no more evidence, and while a canary runs it gathers its own.
    settled = cycle.conclusion == "rejected" or context.record.deployment.canary
    undecided = site and site.ruling.success.verdict == "inconclusive" and not settled
    if site and site.success and undecided and not found_futile(context):
        tried = counted(site.success.candidate.n, "scene")
        yield Advice("More trials.", f"{tried} did not show {cycle.candidate} better or worse.")
    if cycle.conclusion == "cancelled" or not cycle.stages.get("triage"):
        return
    if measured_rows(context.data.catalogue.table, cycle).empty:
        yield Advice("Production recordings.", "Without them nothing is known of the line.")
    elif production.source != "end-of-line results":
        why = "They check every episode. A robot's log can miss damage, and an audit is small."
        yield Advice("End-of-line results.", why)


def _after_rejection(context: Context) -> Iterator[Advice]:
    if (found := rejection_in(context.data, context.cycle)) is None:
        return
    scenes = {
        f"{counted(len(found.trials), 'trial')} that it lost": found.trials,
        f"{counted(len(found.canary_faults), 'such scene')} of its canary": found.canary_faults,
        f"production with {' or '.join(found.slices)}": found.slices,
    }
    if sources := ", ".join(what for what, some in scenes.items() if some):
        why = f"{found.describe()}. The next batch draws its corrections first from: {sources}."
        yield Advice(f"Corrections of where {found.candidate} went wrong.", why)


def _beyond_operators(limit: Rescue) -> Iterator[Advice]:
    why = (
        f"The operators are the limit: {limit.describe()}. So triage now asks for few corrections, "
        "except of a new product or condition. The policy can learn from its own outcomes if you "
        "set `exploration.share`. Training the operators, or better controls for "
        "them, may also help."
    )
    yield Advice("Outcomes of exploration, and not more corrections.", why)


def _conditions(context: Context, site: SiteEvidence | None) -> Iterator[Advice]:
    """Only the line's own results give rates, since labelled episodes were picked."""
    data = context.data
    runs = data.line_runs(counted_attempts(data, context.cycle))
    failed = [one for one in runs if not one.runs[0].success]
    seen, bad = (Counter(name for one in part for name in one.slices) for part in (runs, failed))
    worst = sorted(usual_slices(one.slices for one in runs), key=lambda name: -bad[name])
    guards = {one.name: one for one in site.ruling.guards if one.pairs} if site else {}
    found = []
    for name in worst:
        own = exact_rate(bad[name], seen[name])
        rest = exact_rate(len(failed) - bad[name], len(runs) - seen[name])
        if own and rest and own.low > rest.high:
            why = f"Production fails there in {in_full(own)}, against {in_full(rest)} elsewhere."
            if guard := guards.get(name):
                tried = f"{guard.candidate:,} of {counted(guard.pairs, 'such scene')}"
                why += f" On trial, {context.cycle.candidate} failed {tried}."
            found.append(Advice(f"More episodes with {name}.", why))
    yield from found[:_NAMED]


def _modes(context: Context, failures: Failures, simulator: Simulator) -> Iterator[Advice]:
    """The commonest, less the share that the candidate seems to have mended."""

    def left(mode: Mode) -> float:
        failed, ran = mode.rerun
        return mode.cases * (failed + 1) / (ran + 1)

    named = [one for one in failures.modes if one.name != UNNAMED]
    for mode in sorted(named, key=left, reverse=True)[:_NAMED]:
        why = (
            f"It is {mode.cases} of {counted(failures.labelled, 'labelled failure')}, and "
            f"operators corrected {mode.corrected} of those."
        )
        if mode.rerun[0]:
            why += " {} still fails {} of {} in simulation.".format(
                context.cycle.candidate, *mode.rerun
            )
        yield Advice(f"Corrections of '{mode.name}'.", why)
    reproduced = simulator.report.reproduced if simulator.report else {}
    if beyond := {
        name: (made, n) for name, (made, n) in reproduced.items() if n > 2 and 2 * made < n
    }:
        counts = ", ".join(f"{made} of {n} {name}" for name, (made, n) in beyond.items())
        why = f"It reproduces only {counts}, so these must be learned from the site."
        yield Advice("Real examples of what the simulator lacks.", why)


def _labels(quality: Quality) -> Iterator[Advice]:
    doubted = [one for one, _ in quality.annotators if one.status in ("paused", "suspect")]
    if doubted:
        names = " and ".join(one.name for one in doubted)
        why = "; ".join(f"{one.name} is {one.status}" for one in doubted)
        yield Advice(f"Gold items for {names}.", f"By their checks so far, {why}.")
    for field, agreed in quality.agreement.items():
        if agreed.is_under(quality.least_agreement):
            why = f"Annotators agree in {agreed.words(quality.least_agreement)}."
            yield Advice(f"An expert's labels of {field}.", why)
    if quality.annotators and not quality.shared:
        yield Advice("Second opinions.", "No episode has two, so agreement cannot be measured.")


def _motion(simulator: Simulator) -> Iterator[Advice]:
    gaps = simulator.report.gaps if simulator.report else ()
    if names := [
        one.name for one in gaps if one.covered is None and one.trained[0] < one.trained[1]
    ]:
        why = "The logs cannot say whether the simulator's ranges cover the site's."
        yield Advice(f"Excitation runs, or a direct measurement, of {', '.join(names)}.", why)
