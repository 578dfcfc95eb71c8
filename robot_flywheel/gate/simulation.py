"""The candidate and the incumbent in the same simulated scenes."""

from functools import partial
from typing import NamedTuple

from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.gate.deployed import DEPLOYED, UNADAPTED, Mode, adaptation, simulator_for
from robot_flywheel.schema import Frozen
from robot_flywheel.simulators.scoring import Score, score_in_simulation
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import for_simulation
from robot_flywheel.stats.drops import Drop, drop_between
from robot_flywheel.stats.rates import Rate

SIMULATION = "simulation.json"


class SimulationReport(Frozen):
    format_version: int = 1
    success: dict[str, Rate]
    """By release, as is `events`."""
    events: dict[str, dict[str, float]]
    drop: Drop | None
    failed: dict[str, tuple[int, ...]] = {}
    """The numbers of the scenes that each release failed."""


class Scored(NamedTuple):
    simulator: Simulator
    scores: dict[str, Score]
    drop: Drop | None
    too_low: bool
    fell: bool

    @property
    def failed(self) -> bool:
        return self.too_low or self.fell

    def metrics(self, candidate: str, incumbent: str | None) -> dict[str, float]:
        ours = self.scores[candidate]
        metrics = {**rate_figures("sim_success", ours.success), **ours.figures}
        if incumbent:
            theirs = self.scores[incumbent]
            figures = {"sim_success_rate": theirs.success.value, **theirs.figures}
            metrics |= {f"incumbent_{name}": value for name, value in figures.items()}
        return metrics | {"calibrated_simulator": int(self.simulator.is_calibrated)}

    def outputs(self) -> dict[str, bytes]:
        report = SimulationReport(
            success={version: one.success for version, one in self.scores.items()},
            events={version: one.figures for version, one in self.scores.items()},
            drop=self.drop,
            failed={
                name: (~one.succeeded).nonzero()[0].tolist() for name, one in self.scores.items()
            },
        )
        stored = {SIMULATION: report.model_dump_json(indent=1).encode()}
        return stored | _plot(report).as_output("simulation")


def score_candidate(context: Context) -> tuple[Scored, str | None]:
    """With the evidence, if there is any, that a failure comes from adapting to the site."""
    nominal, scored = (
        context.required_simulator(),
        _scored(context, simulator_for(context), DEPLOYED),
    )
    rate = scored.scores[context.candidate].success.value
    low = rate < context.settings.evaluation.min_sim_success
    if scored.simulator.is_calibrated and low and not scored.fell:
        # The site may be harder than any policy can manage, and the least was set for the cell.
        scored = _scored(context, nominal, DEPLOYED)
    adapted = adaptation(context, scored.simulator) if scored.failed else None
    return scored, None if adapted and _scored(context, nominal, UNADAPTED).failed else adapted


def _scored(context: Context, simulator: Simulator, mode: Mode) -> Scored:
    candidate, incumbent = context.candidate, context.cycle.incumbent
    releases = {
        one: for_simulation(context.data.release(one), simulator.pictures)
        for one in (candidate, incumbent)
        if one
    }
    scores = {
        version: score_in_simulation(simulator, partial(mode, release), context.settings)
        for version, release in releases.items()
    }
    gate, ours, drop = context.settings.evaluation, scores[candidate], None
    if incumbent:
        drop = drop_between(ours.succeeded, scores[incumbent].succeeded, gate.stress.clean_margin)
    fell = bool(drop and drop.p_value < gate.stress.alpha)
    # A minimum that nothing has been seen to reach would reject every candidate, however good.
    least = gate.min_sim_success
    within_reach = scores[incumbent].success.value >= least if incumbent else simulator.has_expert
    return Scored(simulator, scores, drop, within_reach and ours.success.value < least, fell)


def _plot(report: SimulationReport) -> Plot:
    series = [
        Series(
            name=version,
            x=["success", *(name.removesuffix("_rate").replace("_", " ") for name in events)],
            y=[100 * share for share in (report.success[version].value, *events.values())],
        )
        for version, events in report.events.items()
    ]
    return Plot(title="The same simulated scenes", y_label="% of scenes", series=series)
