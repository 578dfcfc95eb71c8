"""People's hours, and the failures that they are measured to avoid."""

from collections.abc import Collection, Mapping
from functools import partial

from robot_flywheel.catalogue.production import (
    CORRECTION_MINUTES,
    LABEL_MINUTES,
    TRIAL_MINUTES,
    measured_rows,
)
from robot_flywheel.outcomes.success import whole_attempts
from robot_flywheel.report.content import Effort, Payoff, Versus, Work
from robot_flywheel.report.figures import counted
from robot_flywheel.report.site import SiteEvidence, head_to_head
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import Cycle
from robot_flywheel.stats.difference import Difference, minus
from robot_flywheel.trends.estimates import Quarter
from robot_flywheel.trends.summary import TrendsReport


def effort(
    context: Context,
    figures: Mapping[str, float],
    trends: TrendsReport,
    site: SiteEvidence | None,
    rolled_back: Collection[str],
) -> Effort:
    """`figures` are the cycle's headline."""
    cycle, quarters = context.cycle, {one.cycle: one for one in trends.quarters}
    work = [
        Work("label", int(figures["labels"]), LABEL_MINUTES),
        Work("correction", int(figures["corrected_episodes"]), CORRECTION_MINUTES),
        Work("supervised trial", int(figures["supervised_trials"]), TRIAL_MINUTES),
    ]
    payoffs = [
        _payoff(context, one, one.metrics.get("human_minutes", 0), head_to_head(one))._replace(
            then=_change(one, quarters)
        )
        for one in context.record.cycles[:-1]
    ]
    now = _payoff(context, cycle, figures["human_minutes"], site.success if site else None)
    payoffs = [
        Payoff(one.cycle, one.hours, f"{made.candidate} was rolled back", then=one.then)
        if made.candidate in rolled_back
        else one
        for one, made in zip([*payoffs, now], context.record.cycles, strict=True)
    ]
    return Effort(work, payoffs, bool(cycle.closed_at))


def _payoff(context: Context, cycle: Cycle, minutes: float, success: Versus | None) -> Payoff:
    """From both releases in the same scenes, since the site changes between quarters."""
    spent = partial(Payoff, cycle.number, minutes / 60)
    if cycle.conclusion and not cycle.deploys:
        return spent("nothing was released")
    if not success:
        return spent("no candidate has a result from the site")
    if not success.incumbent:
        return spent("there is no earlier release to compare with")
    if not (volume := _volume(context, cycle)):
        return spent("no production was recorded, so its volume is unknown")
    basis = f"{counted(success.candidate.n, 'pair')} of {success.name}"
    return spent(basis, minus(success.candidate, success.incumbent), volume)


def _change(cycle: Cycle, quarters: Mapping[int, Quarter]) -> Difference | None:
    """From the quarter before its release to the first one under it."""
    later = (one for one in quarters.values() if one.release and one.release == cycle.candidate)
    before, after = quarters.get(cycle.number), next(later, None)
    return minus(after.site, before.site) if before and after else None


def _volume(context: Context, cycle: Cycle) -> int:
    table = context.data.catalogue.table
    return int(whole_attempts(table)[measured_rows(table, cycle).index].sum())
