"""Every attempt in production, with its outcome and whatever has checked that."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

import pandas as pd

from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.outcomes.estimate import Labelled
from robot_flywheel.outcomes.rate import Checks, Success, success_of
from robot_flywheel.outcomes.success import END_OF_LINE, among, whole_attempts
from robot_flywheel.state.record import Record


class Attempts:
    def __init__(self, data: ProjectData, record: Record) -> None:
        self.data, self.record = data, record
        self._checks: dict[frozenset[str], Checks] = {}
        table = data.catalogue.table
        production = table["purpose"].eq("production")
        whole = whole_attempts(table)
        # Until the verdict, a canary's figures would tell people which release is ahead.
        cycle = record.open_cycle
        since = len(table)
        if cycle and cycle.candidate and not cycle.conclusion:
            since = cycle.before.episodes
        blind = table["canary"] & (pd.RangeIndex(len(table)) >= since)
        self.left_out = {
            "in a running canary": int((production & whole & blind).sum()),
            "that are unsplit or all by hand": int((production & ~whole).sum()),
        }
        """Production episodes that give no rate, by why."""
        rows = table[production & whole & ~blind]
        said = rows["reported_success"].astype(object)
        self.table = rows.join(data.outcomes).assign(
            task=_spelt_alike(rows["task"].astype("string").fillna("")),
            flag=said.where(said.notna(), self._audits(rows.index)),
        )

    def success(self, episodes: Collection[str]) -> Success:
        rows = self._outcomes.loc[list(episodes)]
        tasks = frozenset(rows["task"].tolist())
        if tasks not in self._checks:
            self._checks[tasks] = Checks(self._labelled_in(tasks))
        return success_of(rows, self._checks[tasks])

    @cached_property
    def _outcomes(self) -> pd.DataFrame:
        rows = self.table[["task", "success", "source", "flag"]]
        return rows.set_axis(rows.index.astype(object))

    def _audits(self, episodes: pd.Index) -> pd.Series:
        """For each, the first audit that could have drawn it. Each samples at its own rate."""
        names = pd.Series("no audit", episodes, dtype=object)
        for cycle in reversed(self.record.cycles):
            if "triage" in cycle.stages:
                own = measured_rows(self.data.catalogue.table, cycle).index.tolist()
                names[among(episodes, own)] = f"cycle {cycle.number}"
        return names

    def _labelled_in(self, tasks: Collection[str]) -> dict[str, Labelled]:
        """A robot may tell success well in one task and badly in another."""
        task = dict(zip(self.table.index.tolist(), self.table["task"].tolist(), strict=True))
        return {
            name: one._replace(audited=one.audited and task[name] in tasks)
            for name, one in self._labelled.items()
            if one.votes or task[name] in tasks
        }

    @cached_property
    def _labelled(self) -> dict[str, Labelled]:
        """An annotator counts anew in each cycle, since people drift."""
        data, votes, truth = self.data, defaultdict(list), dict[str, bool]()
        for label in (one for one in data.labels if one.outcome != "unknown"):
            episode, annotator = label.judgement
            if label.judgement in data.review.final:
                truth[episode] = label.outcome == "success"
            else:
                cycle = (label.batch or "").split("-")[:2]
                votes[episode].append((f"{annotator} {cycle}", label.outcome == "success"))
        truth |= data.end_of_line.success
        picks = (pick for cycle in self.record.cycles for pick in data.picks_in(cycle))
        drawn = {pick.episode for pick in picks if pick.inclusion}
        rows, labelled = self.table[self.table["takeover_frames"].eq(0)], {}
        by_line = rows["source"].isin([END_OF_LINE])
        for name, flag, checked in zip(rows.index.tolist(), rows["flag"], by_line, strict=True):
            answered = name in votes or name in truth
            fair = isinstance(flag, bool) if checked else answered and name in drawn
            if fair or name in votes:
                labelled[name] = Labelled(tuple(votes.get(name, ())), flag, fair, truth.get(name))
        return labelled


def _spelt_alike(tasks: pd.Series) -> pd.Series:
    """Each in its commonest spelling, so that a task is one here as it is in triage and trials."""
    counts, usual = tasks.value_counts(), {"": ""}
    spelt = {text: usual.setdefault(task_key(text), text) for text in counts.index}
    return tasks.map(spelt).astype("string")
