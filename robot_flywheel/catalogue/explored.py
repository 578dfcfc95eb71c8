"""The episodes that explored and those that might have, with how each went."""

import pandas as pd

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.exploration.cost import Cost, cost_of
from robot_flywheel.exploration.harm import KINDS
from robot_flywheel.outcomes.success import MEASURED, among, results_reached
from robot_flywheel.state.record import Cycle


def tosses(data: ProjectData, start: int, stop: int | None = None) -> pd.DataFrame:
    """Those among the catalogue's rows from `start` to `stop`, as `with_results` gives them."""
    rows = data.catalogue.table.iloc[start:stop]
    spared = rows["purpose"].eq("production") & rows["exploration_chance"].notna()
    return with_results(data, rows[spared | rows["purpose"].eq("exploration")])


def with_results(data: ProjectData, rows: pd.DataFrame) -> pd.DataFrame:
    """For rows of the catalogue, in time order.

    `succeeded` and `failed` go by end-of-line results and takeovers, so both are false where
    neither has come. `rated` leaves out takeovers that came ahead of the results around them.
    """
    rows = rows.sort_values("started_at", kind="stable")
    outcomes, line = data.outcomes.loc[rows.index], data.end_of_line
    known = outcomes["source"].isin(MEASURED).to_numpy(bool)
    success = outcomes["success"].to_numpy(bool, na_value=False)
    marked = {
        kind: among(rows.index, [one for one, had in line.incidents.items() if getattr(had, kind)])
        for kind in KINDS
    }
    return rows[["release", "robot"]].assign(
        explored=rows["purpose"].eq("exploration"),
        chance=rows["exploration_chance"],
        succeeded=known & success,
        failed=known & ~success,
        rated=known & results_reached(rows, line.success),
        **marked,
    )


def cost_in(data: ProjectData, cycle: Cycle) -> Cost:
    """Of the episodes that the cycle collected."""
    if not data.catalogue.table["purpose"].eq("exploration").any():
        return Cost()
    return cost_of(tosses(data, *cycle.rows))


def cost_figures(cost: Cost) -> dict[str, float | None]:
    """None for one that cannot be measured."""
    rate, extra = cost.success, cost.extra_failures
    return {
        "exploration_episodes": cost.episodes or None,
        "exploration_no_result": cost.no_result if cost.episodes else None,
        "exploration_success_rate": rate.value if rate else None,
        "exploration_success_low": rate.low if rate else None,
        "exploration_success_high": rate.high if rate else None,
        "exploration_success_n": rate.n if rate else None,
        "exploration_extra_failures": extra.value if extra else None,
        "exploration_extra_failures_low": extra.low if extra else None,
        "exploration_extra_failures_high": extra.high if extra else None,
    }
