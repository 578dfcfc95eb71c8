"""What the site found wrong with the candidates that it rejected."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from robot_flywheel.catalogue.failed_trials import FailedTrial
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.evaluation.gate import Ruling
from robot_flywheel.evaluation.pairs import Pair
from robot_flywheel.evaluation.regression_suite import PAST_FAILURES
from robot_flywheel.outcomes.incidents import INCIDENTS, Incident
from robot_flywheel.state.record import Cycle, Record, Stage

_FRESH: tuple[Stage, ...] = ("trials", "review")
"""The regression suite's scenes judge the next candidate too, so none of them may train it."""


class Rejection(NamedTuple):
    cycle: int
    candidate: str
    incumbent: str
    worse: bool
    """Whether it was shown to succeed less often overall."""
    slices: tuple[str, ...]
    """Those that vetoed it, such as `product=jar`, named as `evaluation.slices` does."""
    incidents: tuple[Incident, ...]
    """The kinds that vetoed it."""
    trials: tuple[FailedTrial, ...]
    """Where it went wrong and the incumbent did not. Those that show the veto's cause are first."""
    canary: tuple[str, ...]
    """Its canary episodes that training may use. Their outcomes are in `ProjectData.measured`."""
    canary_faults: tuple[str, ...]
    """Those of them that show what it was rejected for."""

    def describe(self) -> str:
        causes = [f"failures in '{name}'" for name in self.slices]
        causes += [kind.replace("_", "-") for kind in self.incidents]
        if causes:
            return f"{self.candidate} was vetoed for {' and '.join(causes)}"
        return f"{self.candidate} did worse than {self.incumbent}"

    def shows_cause(self, pair: Pair) -> bool:
        """Whether the first run of the pair went wrong in the way that rejected the candidate."""
        run, in_slice = pair.runs[0], not pair.slices.isdisjoint(self.slices)
        had_incident = any(getattr(run.incidents, kind) for kind in self.incidents)
        return had_incident or (not run.success and (self.worse or in_slice))


def past_rejections(
    data: ProjectData, record: Record, incumbent: str | None = None
) -> list[Rejection]:
    """Oldest first. With `incumbent`, only the candidates that failed to replace that release."""
    cycles = (one for one in record.cycles if incumbent in (None, one.incumbent))
    return [found for cycle in cycles if (found := rejection_in(data, cycle))]


def last_rejection(data: ProjectData, record: Record) -> Rejection | None:
    """That of the cycle before the latest, if the same release is still in production."""
    *earlier, cycle = record.cycles
    last = next((one for one in reversed(earlier) if one.conclusion != "cancelled"), None)
    return rejection_in(data, last) if last and last.incumbent == cycle.incumbent else None


def rejection_in(data: ProjectData, cycle: Cycle) -> Rejection | None:
    """None unless its candidate was rejected at the site, in a comparison with an incumbent."""
    if not (cycle.conclusion == "rejected" and cycle.candidate and cycle.incumbent):
        return None
    if (ruling := data.ruling_of(cycle)) is None or ruling.verdict != "reject":
        return None
    found = _causes(cycle.number, cycle.candidate, cycle.incumbent, ruling)
    table = data.catalogue.view("training", "validation").table
    ran = table["purpose"].eq("production") & table["release"].eq(cycle.candidate)
    canary = tuple(table.index[ran].tolist())
    judged = [one for one in canary if one in data.measured]
    runs = zip(judged, data.line_runs(judged) if judged else (), strict=True)
    lost = sorted(_lost(data, cycle, found.incidents), key=lambda x: not found.shows_cause(x[1]))
    return found._replace(
        trials=tuple(trial for trial, _ in lost),
        canary=canary,
        canary_faults=tuple(episode for episode, run in runs if found.shows_cause(run)),
    )


def _causes(cycle: int, candidate: str, incumbent: str, ruling: Ruling) -> Rejection:
    vetoed = [guard.name for guard in ruling.vetoes if guard.kind == "slice"]
    harms = {guard.name for guard in ruling.vetoes if guard.kind == "incident"}
    slices = tuple(name for name in vetoed if not name.startswith(PAST_FAILURES))
    incidents = tuple(kind for kind in INCIDENTS if kind in harms)
    worse = ruling.success.verdict == "worse"
    return Rejection(cycle, candidate, incumbent, worse, slices, incidents, (), (), ())


def _lost(
    data: ProjectData, cycle: Cycle, incidents: Collection[Incident]
) -> Iterator[tuple[FailedTrial, Pair]]:
    table = data.catalogue.table
    # Frames that a person drove in a trial judge later candidates, on the holdout.
    driven = table["scene"][table["purpose"].eq("trial") & table["takeover_frames"].gt(0)]
    judging = {scene.casefold() for scene in driven.dropna()}
    for stage in _FRESH:
        tallies = data.tallies_of(cycle, stage)
        for plan, count in zip(data.plans_of(cycle, stage), tallies, strict=True):
            for number, (scene, pair) in enumerate(zip(plan.scenes, count.pairs, strict=False), 1):
                ours, theirs = pair.runs
                lost = (theirs.success and not ours.success) or any(
                    getattr(ours.incidents, kind) and not getattr(theirs.incidents, kind)
                    for kind in incidents
                )
                if lost and pair.fresh and scene.name.casefold() not in judging:
                    facts = scene.name, scene.setup, tuple(sorted(pair.slices)), scene.task
                    yield FailedTrial(plan.name, number, *facts), pair
