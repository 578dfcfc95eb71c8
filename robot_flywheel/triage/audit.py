"""What the audit says of the failures that triage does not flag."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field

from robot_flywheel.evaluation.rates import Rate, exact_rate
from robot_flywheel.schema import Frozen
from robot_flywheel.triage.conformal import Threshold


class Misses(NamedTuple):
    """Each has a Clopper-Pearson interval at 95%, and is None with nothing to rest on."""

    of_failures: Rate | None
    """The share of failures that were not flagged."""
    of_episodes: Rate | None
    """The share of all episodes that failed and were not flagged."""


class Audit(Frozen):
    """What triage made of a simple random sample, written down before anyone labelled it."""

    format_version: int = 1
    thresholds: dict[str, Threshold] = Field(description="For each group of episodes.")
    population: int = Field(description="How many episodes the sample was drawn from.")
    flagged: dict[str, bool] = Field(description="For each episode in the sample.")

    def misses(self, failed: Mapping[str, bool]) -> Misses:
        """`failed` has the episodes whose outcome people gave. Only the sample's count."""
        judged = [episode for episode in self.flagged if episode in failed]
        failures = [episode for episode in judged if failed[episode]]
        missed = sum(not self.flagged[episode] for episode in failures)
        return Misses(exact_rate(missed, len(failures)), exact_rate(missed, len(judged)))
