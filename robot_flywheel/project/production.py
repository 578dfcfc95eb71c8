"""The success rate on the line, and what it cost people to raise it."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from robot_flywheel.evaluation.rates import Rate, audited_rate, exact_rate
from robot_flywheel.evaluation.success import whole_attempts
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.record import Cycle, Data
from robot_flywheel.triage.select import Pick

LABEL_MINUTES, CORRECTION_MINUTES, TRIAL_MINUTES = 1.0, 2.0, 0.5


class Production(NamedTuple):
    rate: Rate
    source: Literal["end-of-line results", "the audit"]


def measured_rows(table: pd.DataFrame, cycle: Cycle) -> pd.DataFrame:
    """The cycle's production episodes under its incumbent.

    Canary episodes are left out: that sample stopped when its outcomes looked decisive.
    """
    rows = table.iloc[slice(*cycle.rows)]
    rows = rows[rows["purpose"].eq("production") & ~rows["canary"]]
    if cycle.incumbent and rows["release"].notna().any():
        return rows[rows["release"].eq(cycle.incumbent)]
    return rows


def production_success(held: Holdings, cycle: Cycle, picks: list[Pick]) -> Production | None:
    """Triage picks episodes because they look bad, so of its picks only the audit is used."""
    table = held.catalogue.table
    rows = measured_rows(table, cycle)
    rows = rows[whole_attempts(table)[rows.index]]
    checked = held.end_of_line.success
    outcomes = [checked[episode] for episode in rows.index if episode in checked]
    if rate := exact_rate(sum(outcomes), len(outcomes)):
        return Production(rate, "end-of-line results")
    audit = [
        (label.outcome == "success" and not rows["takeover_frames"][pick.episode], pick.inclusion)
        for pick in picks
        if pick.inclusion
        and pick.episode in rows.index
        and (label := held.consensus.get(pick.episode))
        and label.outcome != "unknown"
    ]
    success, inclusion = np.array(audit, float).reshape(-1, 2).T
    rate = audited_rate(success > 0, inclusion)
    return Production(rate, "the audit") if rate else None


def rate_figures(name: str, rate: Rate | None) -> dict[str, float]:
    if rate is None:
        return {}
    parts = {"rate": rate.value, "low": rate.low, "high": rate.high, "n": rate.n}
    return {f"{name}_{part}": value for part, value in parts.items()}


def effort_figures(table: pd.DataFrame, cycle: Cycle, now: Data) -> dict[str, float]:
    """Everything that people delivered since the last cycle closed."""
    labels = now.judgements - cycle.before.judgements
    corrections = int(table["purpose"].iloc[cycle.before.episodes :].eq("correction").sum())
    trials = sum(stage.metrics.get("trials_run", 0) for stage in cycle.stages.values())
    minutes = labels * LABEL_MINUTES + corrections * CORRECTION_MINUTES + trials * TRIAL_MINUTES
    return {
        "labels": labels,
        "corrected_episodes": corrections,
        "supervised_trials": trials,
        "human_minutes": minutes,
    }
