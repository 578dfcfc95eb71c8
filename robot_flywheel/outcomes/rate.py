"""The success of some attempts, from whatever outcomes they have.

The robot's own log is counted until a check that was not chosen for its looks contradicts it: the
end of the line, or the random audit. From then on, its entries count as the checks found them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
from pydantic import Field

from robot_flywheel.outcomes.estimate import Flag, Labelled, estimate_rate
from robot_flywheel.outcomes.success import END_OF_LINE, TAKEOVER
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.rates import Rate

LOG = "the robot's own log"


class Success(Frozen):
    """Each attempt is in one of the five counts that follow `attempts`."""

    rate: Rate | None
    attempts: int
    takeovers: int
    results: int = Field(description="From the end of the line.")
    logged: int = Field(description="Only the robot's own log gives their outcome.")
    audited: int = Field(description="Only the random audit gives their outcome.")
    no_outcome: int
    logged_successes: int = Field(description="How many of `logged` the log calls successes.")
    checked: int = Field(description="Entries in the log of these tasks that have been checked.")
    contradicted: int = Field(description="How many of those were found wrong.")
    corrected: bool = Field(description="Whether the rate allows for the log's errors.")

    @property
    def source(self) -> str:
        used = {
            "end-of-line results": self.results,
            LOG + " (corrected by checks)" * self.corrected: self.logged,
            "the audit": self.audited,
        }
        return " and ".join(name for name, count in used.items() if count) or "takeovers"

    @property
    def on_the_log(self) -> str:
        """How far the log can be trusted, if the rate rests on it."""
        if not self.logged:
            return ""
        if not self.checked:
            return "Nothing has checked the robot's log yet, and a log can miss damage."
        checks = "The audit and end-of-line results"
        if not self.contradicted:
            return f"{checks} agree with the robot's log in all {self.checked:,} that they checked."
        return (
            f"{checks} contradict the robot's log in {self.contradicted:,} of {self.checked:,} "
            f"that they checked. By the log alone, {self.logged_successes:,} of {self.logged:,} "
            "succeeded."
        )


class Checks:
    """What people and the line have said of the episodes of some tasks."""

    def __init__(self, labelled: Mapping[str, Labelled]) -> None:
        """By episode. One is `audited` if the line checked it or the audit drew it."""
        of_log = [one for one in labelled.values() if one.audited and isinstance(one.flag, bool)]
        self.checked, self.contradicted = len(of_log), sum(map(_contradicts, of_log))
        self.doubted = {one.flag for one in of_log if self.contradicted}
        """The log's entries that count as the checks found, and not as they stand."""
        self.unlogged = {n: o for n, o in labelled.items() if o.audited and isinstance(o.flag, str)}
        # The rest only show how often each annotator errs.
        self._shared = {
            name: one if one.audited and one.flag in self.doubted else _as_picked(one)
            for name, one in labelled.items()
            if one.votes or one.flag in self.doubted
        }

    def speaking_for(self, own: Iterable[str], flags: Iterable[Flag]) -> Sequence[Labelled]:
        """A log errs alike from week to week. An audit of attempts with no log speaks only for
        their own group.
        """
        present = set(flags)
        labelled = self._shared | {name: self.unlogged[name] for name in own}
        return [one if one.flag in present else _as_picked(one) for one in labelled.values()]


def success_of(attempts: pd.DataFrame, checks: Checks) -> Success:
    """`attempts` is by episode: `success` and `source` where they were measured, and `flag`."""
    taken_over, by_line = (attempts["source"].isin([one]) for one in (TAKEOVER, END_OF_LINE))
    rest = attempts["flag"][~(taken_over | by_line)]
    flags: Counter[Flag] = Counter(rest.tolist())
    audited = [name for name in rest.index.tolist() if name in checks.unlogged]
    # Where its successes are in doubt, so are its failures, even if none has been checked.
    doubted = {True, False} if flags[True] and True in checks.doubted else checks.doubted
    trusted = {flag: flags[flag] for flag in (True, False) if flag not in doubted}
    unknown = {flag: count for flag, count in flags.items() if flag not in trusted}
    results, passed = int(by_line.sum()), int(attempts["success"][by_line].sum())
    takeovers, logged = int(taken_over.sum()), flags[True] + flags[False]
    rate = estimate_rate(
        successes=passed + trusted.get(True, 0),
        failures=results - passed + trusted.get(False, 0),
        takeovers=takeovers,
        unknown=unknown,
        labelled=checks.speaking_for(audited, unknown) if unknown else (),
    )
    known = takeovers + results + logged + len(audited)
    return Success(
        rate=rate and rate.but(n=known),
        attempts=len(attempts),
        takeovers=takeovers,
        results=results,
        logged=logged,
        audited=len(audited),
        no_outcome=len(attempts) - known,
        logged_successes=flags[True],
        checked=checks.checked,
        contradicted=checks.contradicted,
        corrected=not checks.doubted.isdisjoint(flags),
    )


def _contradicts(one: Labelled) -> bool:
    if one.truth is not None:
        return one.truth != one.flag
    return 2 * sum(good != one.flag for _, good in one.votes) >= len(one.votes)


def _as_picked(one: Labelled) -> Labelled:
    return one._replace(audited=False, flag=one.flag if isinstance(one.flag, bool) else None)
