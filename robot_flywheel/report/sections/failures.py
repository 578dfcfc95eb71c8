"""The incumbent's labelled failures, ranked by mode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.evaluation.regression_suite import PAST_FAILURES
from robot_flywheel.report.content import Failures, Mode
from robot_flywheel.report.figures import counted
from robot_flywheel.report.rerun import Rerun, filmed_rerun, from_the_check, reruns
from robot_flywheel.report.sections.clips import before_and_after, filmed, in_the_trials, reproduced
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import Cycle

_UNNAMED = "no mode given"
_TRACED, _FILMED = 5, 3
"""How many modes get clips, and how many of those get video."""


def failures(context: Context, site: SiteEvidence | None) -> Failures:
    found, pair = _ranked(context, site), in_the_trials(context)
    if pair:
        return found._replace(trial=(filmed(context, pair[0]), filmed(context, pair[1])))
    if any(mode.replay for mode in found.modes) and context.cycle.decided_by != "simulation":
        return found
    return found._replace(simulated=from_the_check(context))


def _ranked(context: Context, site: SiteEvidence | None) -> Failures:
    cycle, table = context.cycle, context.data.catalogue.table
    if not (found := _by_mode(context, cycle)):
        produced = not measured_rows(table, cycle).empty
        lack = (
            "No production episode is labelled a failure" if produced else "There is no production"
        )
        return Failures([], 0, 0, f"{lack} in this cycle, so there is nothing to rank.")
    last = [one for one in context.record.cycles[:-1] if one.conclusion != "cancelled"]
    earlier = _by_mode(context, last[-1]) if last else {}
    ran, why_not = reruns(context, {one for episodes in found.values() for one in episodes})
    meanings, modes = context.project.settings.taxonomy.failure_modes, []
    for rank, (name, episodes) in enumerate(found.items()):
        own = [ran[one] for one in episodes if one in ran]
        mode = Mode(name, meanings.get(name, ""), len(episodes), len(earlier.get(name, ())))
        if rank < _TRACED:
            before, after = before_and_after(context, name, episodes, ran)
            if rank < _FILMED:
                before, after = filmed(context, before), after and filmed(context, after)
                if episode := reproduced(name, [before.episode.id, *episodes], ran):
                    mode = mode._replace(replay=filmed_rerun(context, ran[episode]))
            absent = f"Nothing on record shows {cycle.candidate} in this mode. {why_not}"
            mode = mode._replace(
                evidence=list(_evidence(cycle, name, own, site)),
                before=before,
                after=after or (absent if cycle.candidate else "There is no candidate."),
            )
        modes.append(mode)
    labelled = sum(mode.cases for mode in modes)
    note = (
        f"This cycle has {counted(labelled, 'labelled failure')} of "
        f"{cycle.incumbent or 'the line'}. Triage picks what looks bad and spreads its picks over "
        "kinds, so these counts rank the modes and are not rates."
    )
    if table["canary"].iloc[slice(*cycle.rows)].any():
        note += " Failures in the last cycle's canary are left out."
    return Failures(modes, labelled, sum(map(len, earlier.values())), note)


def _by_mode(context: Context, cycle: Cycle) -> dict[str, list[str]]:
    """Commonest first, in the cycle's own production. The last canary ran in other conditions."""
    labels, found = context.data.consensus, defaultdict(list)
    for episode in measured_rows(context.data.catalogue.table, cycle).index:
        if (label := labels.get(episode)) and label.outcome in ("failure", "recovered"):
            found[label.failure_mode or _UNNAMED].append(episode)
    return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))


def _evidence(
    cycle: Cycle, mode: str, own: Sequence[Rerun], site: SiteEvidence | None
) -> Iterator[str]:
    new, old = cycle.candidate, cycle.incumbent
    guards = {one.name: one for one in site.ruling.guards if one.pairs} if site else {}
    if guard := guards.get(f"{PAST_FAILURES}: {mode}"):
        yield (
            f"At the site, in {counted(guard.pairs, 'held-out scene')} that once failed this way, "
            f"{old} failed {guard.incumbent} and {new} failed {guard.candidate}."
        )
    was = sum(bool(one.incumbent.mode) for one in own)
    now = sum(bool(one.candidate.mode) for one in own)
    if was or now:
        yield (
            f"In simulation, in {counted(len(own), 'scene')} rebuilt from these failures, {old} "
            f"fails {was} and {new} fails {now}."
            + (
                f" {new} was trained on such scenes, so this overstates its gain."
                if now < was
                else ""
            )
        )
