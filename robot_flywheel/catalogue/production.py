"""A cycle's production success rate, and the human effort that it took."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from robot_flywheel.catalogue.answers import corrections_in
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.outcomes.estimate import Flag, Labelled, estimate_rate
from robot_flywheel.outcomes.rate import Success
from robot_flywheel.outcomes.success import (
    END_OF_LINE,
    MEASURED,
    TAKEOVER,
    among,
    results_reached,
    whole_attempts,
)
from robot_flywheel.state.record import Cycle, Data
from robot_flywheel.stats.rates import Rate
from robot_flywheel.triage.select import Pick

LABEL_MINUTES, CORRECTION_MINUTES, TRIAL_MINUTES = 1.0, 2.0, 0.5


class Production(NamedTuple):
    attempts: int
    takeovers: int
    results: int
    """From the end of the line, for attempts that nobody took over."""
    audited: int
    verified: Rate | None
    """Without the robot's own log, unless the audit sampled it. A level rests on this."""
    episodes: tuple[str, ...] = ()
    with_log: Success | None = None
    """If the log is all that some attempts have."""

    @property
    def rate(self) -> Rate | None:
        return self.with_log.rate if self.with_log else self.verified

    @property
    def no_result(self) -> int:
        return self.attempts - self.takeovers - self.results

    @property
    def source(self) -> str:
        return self.with_log.source if self.with_log else self.verified_by

    @property
    def verified_by(self) -> str:
        used = {"end-of-line results": self.results, "the audit": self.audited}
        return " and ".join(name for name, count in used.items() if count) or "takeovers"


def measured_rows(table: pd.DataFrame, cycle: Cycle) -> pd.DataFrame:
    """The cycle's production episodes under its incumbent.

    Canary episodes are left out: that sample stopped when its outcomes looked decisive. One that
    names no release is the incumbent's, unless it came before the incumbent or beside another.
    """
    rows = table.assign(recent=pd.RangeIndex(len(table)) >= cycle.incumbent_since)
    rows = rows.iloc[slice(*cycle.rows)]
    rows = rows[rows["purpose"].eq("production") & ~rows["canary"]]
    recent, release = rows.pop("recent"), rows["release"]
    if cycle.incumbent is None:
        return rows
    own = release.eq(cycle.incumbent)
    alone = not (recent & release.notna() & ~own).any()
    return rows[own | (release.isna() & recent & alone)]


def rated_attempts(data: ProjectData, cycle: Cycle) -> pd.Index:
    """The attempts that the cycle's rate and its incumbent's level rest on."""
    return _attempts(data, cycle)[0]


def _attempts(data: ProjectData, cycle: Cycle) -> tuple[pd.Index, pd.Index]:
    """The rated attempts, and later ones whose results may still arrive.

    Attempts that came after `collect` count here unless the next cycle will count them.
    """
    table, whole = data.catalogue.table, whole_attempts(data.catalogue.table)
    end = cycle.after.episodes if cycle.after else len(table)
    end = end if cycle.conclusion is None or cycle.deploys else cycle.rows[1]
    own, later = (
        rows[whole[rows.index]]
        for span in (cycle.rows, (cycle.rows[1], end))
        for rows in [measured_rows(table, cycle.but(rows=span))]
    )
    reached = results_reached(later, data.end_of_line.success)
    return own.index.append(later.index[reached]), later.index[~reached]


def counted_attempts(data: ProjectData, cycle: Cycle) -> list[str]:
    """Those with a result or a takeover. None on a line with no check, where all would be bad."""
    attempts = rated_attempts(data, cycle)
    checked = among(attempts, data.end_of_line.success).any()
    return [one for one in attempts if checked and one in data.measured]


def production_success(data: ProjectData, cycle: Cycle, picks: list[Pick]) -> Production:
    """Triage picks episodes because they look bad, so of its picks only the audit gives a rate."""
    rated, pending = _attempts(data, cycle)
    table, outcomes = data.catalogue.table, data.outcomes.loc[rated]
    sources = Counter(outcomes["source"].dropna())
    unknown = outcomes.index[~outcomes["source"].isin(MEASURED)]
    late = among(unknown, table.index[cycle.rows[1] :])
    audit = set(unknown).intersection(pick.episode for pick in picks if pick.inclusion)
    labelled = list(_labelled(data, cycle, audit)) if audit else []
    successes = int(outcomes["success"][outcomes["source"].isin([END_OF_LINE])].sum())
    rate = estimate_rate(
        successes=successes,
        failures=sources[END_OF_LINE] - successes,
        takeovers=sources[TAKEOVER],
        unknown=Counter(_strata(data, cycle, unknown[~late])),
        unaudited=Counter(_flags(table, unknown[late])),
        labelled=labelled,
    )
    audited = sum(one.audited for one in labelled)
    attempts = len(rated) + len(pending)
    takeovers = sources[TAKEOVER] + int(data.outcomes["source"][pending].isin([TAKEOVER]).sum())
    if rate and len(pending) and sources[TAKEOVER] < len(rated):
        # Their takeovers are known already. The others are taken to go as the rated ones did.
        scale = (1 - takeovers / attempts) / (1 - sources[TAKEOVER] / len(rated))
        rate = rate.but(**{k: min(scale * getattr(rate, k), 1) for k in ("value", "low", "high")})
    episodes = (*rated.tolist(), *pending.tolist())
    return Production(attempts, takeovers, sources[END_OF_LINE], audited, rate, episodes)


def _flags(table: pd.DataFrame, episodes: Collection[str]) -> list[Flag]:
    said = table["reported_success"][list(episodes)]
    return [None if one is pd.NA else bool(one) for one in said]


def _strata(data: ProjectData, cycle: Cycle, episodes: pd.Index) -> list[Flag]:
    """The log's flags. Without one, the audit that could draw it, since each has its own rate."""
    table, ends = data.catalogue.table, data.earlier_audits(cycle)
    audits = np.searchsorted(ends, table.index.get_indexer(episodes), "right")
    flags = zip(_flags(table, episodes), audits, strict=True)
    return [f"audit {audit}" if flag is None and ends else flag for flag, audit in flags]


def _labelled(data: ProjectData, cycle: Cycle, audit: Collection[str]) -> Iterator[Labelled]:
    """Only this cycle's labels, since annotators drift. A paused annotator's are included."""
    table, votes, truth = data.catalogue.table, defaultdict(list), dict[str, bool]()
    current, batch = set(table.index[cycle.rows[0] :]), f"cycle-{cycle.number}"
    for label in (one for one in data.labels if one.outcome != "unknown"):
        episode, annotator = label.judgement
        if label.judgement in data.review.final:
            truth[episode] = label.outcome == "success"
        elif episode in current or f"{label.batch}-".startswith(f"{batch}-"):
            votes[episode].append((annotator, label.outcome == "success"))
    truth |= data.end_of_line.success
    by_policy = table.index[table["takeover_frames"].eq(0)]
    episodes = by_policy[by_policy.isin(votes.keys() | (truth.keys() & audit))]
    strata = dict(zip(episodes, _strata(data, cycle, episodes), strict=True))
    for episode, logged in zip(episodes, _flags(table, episodes), strict=True):
        flag = strata[episode] if episode in audit else logged
        yield Labelled(tuple(votes[episode]), flag, episode in audit, truth.get(episode))


def rate_figures(name: str, rate: Rate | None) -> dict[str, float]:
    if rate is None:
        return {}
    parts = {"rate": rate.value, "low": rate.low, "high": rate.high, "n": rate.n}
    return {f"{name}_{part}": value for part, value in parts.items()}


def effort_figures(data: ProjectData, cycle: Cycle, now: Data) -> dict[str, float]:
    """Everything that people delivered since the last cycle closed."""
    labels = max(now.judgements - cycle.before.judgements, 0)  # some may have been deleted
    corrections = len(corrections_in(data, cycle.before.episodes))
    trials = sum(stage.metrics.get("trials_run", 0) for stage in cycle.stages.values())
    since = data.catalogue.table.iloc[cycle.before.episodes :]
    driven = corrections + int(
        since["takeover_frames"][since["purpose"].eq("exploration")].gt(0).sum()
    )
    minutes = labels * LABEL_MINUTES + driven * CORRECTION_MINUTES + trials * TRIAL_MINUTES
    return {
        "labels": labels,
        "corrected_episodes": corrections,
        "supervised_trials": trials,
        "human_minutes": minutes,
    }
