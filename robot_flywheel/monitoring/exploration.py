"""Deciding whether robots may go on exploring, and for how many episodes."""

import math
from typing import NamedTuple

import pandas as pd

from robot_flywheel.catalogue.explored import tosses, with_results
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.exploration.cost import Cost, cost_at_worst, cost_of, failure_rate
from robot_flywheel.exploration.deviation import deviation_of
from robot_flywheel.exploration.harm import rise_in_harm
from robot_flywheel.outcomes.success import among, whole_attempts
from robot_flywheel.state.exploration import ExplorationCode, ExplorationStatus
from robot_flywheel.state.permit import period_start, permit_inputs
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.stats.rates import exact_rate
from robot_flywheel.store.permit import Allowance, Permit

LEAST_RESULTS = 20
"""Of a release's ordinary production, before it explores."""
OVERRUN = 1.25
"""The budgets that exploring would have cost, if every episode that is allowed and not yet known
to have succeeded were to fail."""
_RATED, _READ = 500, 50
"""The latest episodes that give the release's failure rate, and its actions' spread."""


class _Ruling(NamedTuple):
    code: ExplorationCode
    message: str
    permit: Permit = Permit()


def reviewed(project: Project, record: Record) -> Record:
    """With exploration's status and permit as the data and flywheel.yaml now have them."""
    data, before = ProjectData(project, record), record.exploration
    harm = before.harm or rise_in_harm(tosses(data, before.resumed_at))
    spent = tosses(data, period_start(record))
    cost = cost_of(spent)
    code, message, permit = _stopped(project, record, cost, harm) or _allowed(
        project, record, data, spent
    )
    permit = permit.but(revision=before.permit.revision)
    state = before.but(
        inputs=permit_inputs(project, record),
        status=ExplorationStatus(
            code=code, message=f"{message} {cost.sentence}".strip(), cost=cost
        ),
        permit=permit.but(revision=permit.revision + (permit != before.permit)),
        harm=harm,
    )
    return record.but(exploration=state)


def _stopped(project: Project, record: Record, cost: Cost, harm: str) -> _Ruling | None:
    settings = project.settings.exploration
    if harm:
        resume = "To allow it again, run `flywheel resume --reason TEXT`."
        return _Ruling("harm", f"Exploration is stopped. {harm} {resume}")
    if not settings.share:
        return _Ruling("off", "Exploration is off.")
    if cost.extra_failures and cost.extra_failures.value >= settings.budget:
        return _Ruling(
            "budget",
            f"Exploration has spent its budget of {settings.budget:,} extra failures, and is "
            "stopped until a cycle collects these episodes.",
        )
    if record.deployment.canary:
        return _Ruling("canary", "Exploration is paused while the canary runs.")
    return None


def _allowed(project: Project, record: Record, data: ProjectData, spent: pd.DataFrame) -> _Ruling:
    settings, channels = project.settings.exploration, project.settings.channels
    release, table = record.deployment.production, data.catalogue.table
    own = table["purpose"].eq("production") & table["release"].eq(release) & whole_attempts(table)
    ordinary = with_results(data, table[own & table["robot"].notna()])
    missing = LEAST_RESULTS - among(ordinary.index, data.end_of_line.success).sum()
    failures = failure_rate(ordinary[ordinary["rated"]].iloc[-_RATED:])
    if missing > 0 or failures is None:
        return _Ruling(
            "needs results",
            f"Exploration is waiting for {missing} more end-of-line results of "
            f"{release or 'a release in production'}.",
        )

    episodes = data.catalogue.episodes(ordinary.index[-_READ:])
    sizes = deviation_of(episodes, channels, settings.size, failures.value)
    deviation = {
        name: float(size)
        for name, size in zip(channels.action.names, sizes, strict=True)
        if size > 0 and name in (settings.elements or channels.action.names)
    }
    if not deviation:
        why = "has no continuous action to perturb" if failures.value else "has not failed lately"
        return _Ruling("nothing to perturb", f"Exploration is paused: {release} {why}.")

    if (room := OVERRUN * settings.budget - max(cost_at_worst(spent), 0)) <= 0:
        return _Ruling(
            "needs results",
            "Exploration is paused until more end-of-line results come, since the missing ones "
            "could put it over its budget.",
        )
    permit = Permit(
        period=period_start(record),
        release=release,
        share=settings.share,
        deviation=deviation,
        allowances=_allowances(room, ordinary, spent),
    )
    return _Ruling(
        "running",
        f"{release} explores in {settings.share:.0%} of production, with a budget of "
        f"{settings.budget:,} extra failures.",
        permit,
    )


def _allowances(room: float, ordinary: pd.DataFrame, spent: pd.DataFrame) -> dict[str, Allowance]:
    """Episodes that would cost `room` extra failures if all failed, shared as production is."""
    recent = ordinary.iloc[-_RATED:]
    # A failure is extra only if the episode would otherwise have succeeded.
    success = exact_rate(int((~recent["failed"]).sum()), len(recent))
    assert success, "a release explores only once it has results"
    received, allowances = spent["robot"][spent["explored"]].value_counts(), {}
    for robot, part in ordinary["robot"].value_counts(normalize=True).sort_index().items():
        had = int(received.get(robot, 0))
        limit = had + math.ceil(part * room / success.high)
        allowances[str(robot)] = Allowance(received=had, limit=limit)
    return allowances
