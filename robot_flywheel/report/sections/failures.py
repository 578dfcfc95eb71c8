"""The incumbent's labelled failures, ranked by mode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.evaluation.regression_suite import PAST_FAILURES
from robot_flywheel.report.content import Failures, Mode
from robot_flywheel.report.figures import counted
from robot_flywheel.report.rerun import Rerun, reruns
from robot_flywheel.report.sections.clips import before_and_after, filmed
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import Cycle

UNNAMED = "no mode given"
_TRACED, _FILMED = 5, 3
"""How many modes get clips, and how many of those get video."""


def failures(context: Context, site: SiteEvidence | None) -> Failures:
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
    driven = table[table["takeover_frames"].gt(0)]
    mended = table.index.isin(driven.index) | table["scene"].isin(driven["scene"].dropna())
    meanings, corrected = context.project.settings.taxonomy.failure_modes, set(table.index[mended])
    modes = []
    for rank, (name, episodes) in enumerate(found.items()):
        counts = len(episodes), len(earlier.get(name, ())), len(corrected.intersection(episodes))
        own = [ran[one] for one in episodes if one in ran]
        rerun = sum(bool(one.candidate.mode) for one in own), len(own)
        mode = Mode(name, meanings.get(name, ""), *counts, rerun)
        if rank < _TRACED:
            before, after = before_and_after(context, name, episodes, ran)
            if rank < _FILMED:
                before, after = filmed(context, before), after and filmed(context, after)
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
    if not any(table["videos"][one] != "{}" for episodes in found.values() for one in episodes):
        note += " They have no video, so the clips are traces."
    return Failures(modes, labelled, sum(map(len, earlier.values())), note)


def _by_mode(context: Context, cycle: Cycle) -> dict[str, list[str]]:
    """Commonest first, in the cycle's own production. The last canary ran in other conditions."""
    labels, found = context.data.consensus, defaultdict(list)
    for episode in measured_rows(context.data.catalogue.table, cycle).index:
        if (label := labels.get(episode)) and label.outcome in ("failure", "recovered"):
            found[label.failure_mode or UNNAMED].append(episode)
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
    elif new:
        yield f"No trial at the site tested {new} on this mode alone."
    if own:
        was, now = (sum(bool(ending.mode) for ending in side) for side in zip(*own, strict=True))
        yield (
            f"In simulation, in {counted(len(own), 'scene')} rebuilt from these failures, {old} "
            f"fails {was} and {new} fails {now}."
            + (
                f" {new} was trained on such scenes, so this overstates its gain."
                if now < was
                else ""
            )
        )
