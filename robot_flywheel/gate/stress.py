"""The candidate and the incumbent in the stress suites."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.episodes.episode import Mask
from robot_flywheel.evaluation.stress import EDGES, StressReport, Suite, judge_suites
from robot_flywheel.gate.deployed import DEPLOYED, UNADAPTED, Mode, adaptation, simulator_for
from robot_flywheel.simulators.simulator import MakePolicy, Rollout, Simulator
from robot_flywheel.simulators.stress import run_suites, suites_of
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import for_simulation

EXPERT = "the expert"
SUITES = "suites"
"""The topic of the detail that lists every suite's success."""
Success = dict[str, dict[str, Mask]]
"""For each release and suite, success by scene."""


class Stressed(NamedTuple):
    report: StressReport
    success: Success
    calibrated: bool
    adaptation: str | None
    """The evidence that every fall in the report comes from adapting to the site."""

    def metrics(self, candidate: str, incumbent: str | None) -> dict[str, float]:
        metrics: dict[str, float] = {
            "calibrated_simulator": int(self.calibrated),
            "fall_owed_to_site": int(bool(self.adaptation)),
        }
        for who, prefix in ((candidate, ""), (incumbent, "incumbent_"), (EXPERT, "expert_")):
            for name, good in self.success.get(who or "", {}).items():
                metrics[prefix + re.sub(r"\W+", "_", name) + "_success_rate"] = good.mean()
        return metrics

    def outputs(self) -> dict[str, bytes]:
        """A fall that is excused is stored as no regression."""
        suites = [
            one.but(regressed=False) if self.adaptation else one for one in self.report.suites
        ]
        stored = self.report.but(suites=suites).model_dump_json(indent=1).encode()
        series = [
            Series(name=who, x=list(by_suite), y=[100 * good.mean() for good in by_suite.values()])
            for who, by_suite in self.success.items()
        ]
        plot = Plot(title="Success under stress", y_label="% of scenes", series=series)
        return {"stress.json": stored} | plot.as_output("stress")


def stress_candidate(context: Context) -> Stressed:
    gate, simulator = context.settings.evaluation, simulator_for(context)
    suites = suites_of(simulator, gate.stress, gate.sim_episodes, context.settings.seed)
    success = _of_releases(context, simulator, DEPLOYED, suites)
    if simulator.has_expert:  # it is only there to vouch for the physics
        checked = {name: one for name, one in suites.items() if one.physics or name == EDGES}
        success |= run_suites(simulator, gate.stress, {EXPERT: lambda one: one.expert()}, checked)
    report = _judged(context, suites, success)

    fell = {one.name for one in report.suites if one.regressed}
    if adapted := adaptation(context, simulator) if fell else None:
        again = {name: suites[name] for name in suites if name in fell or name == EDGES}
        unadapted = _of_releases(context, simulator, UNADAPTED, again)
        mixed = {who: success[who] | unadapted.get(who, {}) for who in success}
        if any(
            one.regressed and one.name in fell for one in _judged(context, suites, mixed).suites
        ):
            adapted = None
    return Stressed(report, success, simulator.is_calibrated, adapted)


def _of_releases(
    context: Context, simulator: Simulator, mode: Mode, suites: Mapping[str, Suite]
) -> Success:
    drivers = {}
    for version in filter(None, (context.candidate, context.cycle.incumbent)):
        release = for_simulation(context.data.release(version), simulator.pictures)
        drivers[version] = partial(_rollout, partial(mode, release))
    return run_suites(simulator, context.settings.evaluation.stress, drivers, suites)


def _rollout(policy: MakePolicy, simulator: Simulator) -> Rollout:
    return simulator.rollout(policy)


def _judged(context: Context, suites: Mapping[str, Suite], success: Success) -> StressReport:
    theirs, expert = success.get(context.cycle.incumbent or "", {}), success.get(EXPERT, {})
    rules = context.settings.evaluation.stress
    return judge_suites(suites, success[context.candidate], theirs, expert, rules)
