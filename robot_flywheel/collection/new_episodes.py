"""The episodes that have come since the last cycle, and what they cover."""

import json
from typing import Any, NamedTuple

import pandas as pd

from robot_flywheel.catalogue.answers import first_unused_row
from robot_flywheel.catalogue.catalogue import SIMULATED
from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.episodes.coverage import Coverage, coverage
from robot_flywheel.inbox.deliveries import deliveries_read
from robot_flywheel.outcomes.success import whole_attempts
from robot_flywheel.stage.context import Context
from robot_flywheel.store import folders


class NewEpisodes(NamedTuple):
    rows: tuple[int, int]
    """The catalogue's rows that they lie in, half-open."""
    table: pd.DataFrame
    of_other_releases: int
    """Production episodes that are left out, since the incumbent did not run them."""


class Survey(NamedTuple):
    findings: list[dict[str, Any]]
    splits: dict[str, int]
    coverage: dict[str, Coverage]
    partial: int
    """Production episodes that are not one whole attempt."""

    @property
    def damaged(self) -> int:
        return len({(one["recording"], one["episode"]) for one in self.findings if one["damaging"]})

    @property
    def clipped(self) -> int:
        return sum(one["kind"] == "clipped" for one in self.findings)

    @property
    def thin(self) -> list[str]:
        return [f"{fact} {value}" for fact, one in self.coverage.items() for value in one.thin]

    def outputs(self) -> dict[str, bytes]:
        covered = {fact: one._asdict() for fact, one in self.coverage.items()}
        bars = Series(name="episodes", x=tuple(self.splits), y=tuple(self.splits.values()))
        return {
            "findings.json": json.dumps(self.findings, indent=1).encode(),
            "coverage.json": json.dumps(covered, indent=1).encode(),
            **Plot(title="New episodes", y_label="Episodes", series=[bars]).as_output("splits"),
        }


def new_episodes(context: Context) -> NewEpisodes:
    cycle, table = context.cycle, context.data.catalogue.table
    rows = (cycle.rows[0], len(table))
    later = table.iloc[slice(*rows)]
    # Corrections that the last cycle trained with were its answers.
    unused = later.index.isin(table.index[first_unused_row(context.record) :])
    taught = later["purpose"].isin(("demonstration", "exploration", SIMULATED))
    taught |= later["purpose"].eq("correction") & unused
    new = later[taught | later.index.isin(measured_rows(table, cycle.but(rows=rows)).index)]
    others = later["purpose"].eq("production") & ~later["canary"] & ~later.index.isin(new.index)
    return NewEpisodes(rows, new, int(others.sum()))


def survey(context: Context, new: pd.DataFrame) -> Survey:
    read = deliveries_read(context.project, context.record, folders.RECORDINGS)
    findings = [
        {"recording": root, **finding._asdict()}
        for root in new["recording"].unique()
        for finding in read[root].findings
    ]
    whole = whole_attempts(context.data.catalogue.table)[new.index]
    partial = int((new["purpose"].eq("production") & ~whole).sum())
    return Survey(findings, new["split"].value_counts().to_dict(), _coverage(new), partial)


def _coverage(rows: pd.DataFrame) -> dict[str, Coverage]:
    stated = rows[["day", "operator", "robot", "task"]].astype(object)
    plain = stated.where(stated.notna(), None).to_dict("records")
    return coverage(
        facts | {f"conditions.{name}": value for name, value in json.loads(conditions).items()}
        for facts, conditions in zip(plain, rows["conditions"], strict=True)
    )
