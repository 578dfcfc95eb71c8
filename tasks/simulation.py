"""The first rung: the candidate, run as a robot would run it, does the job in simulation."""

from functools import partial
from typing import NamedTuple

from robot_flywheel.evaluation.drops import Drop, drop_between
from robot_flywheel.evaluation.rates import Rate
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.transitions import Result
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import Cell
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.deployed import DEPLOYED, UNADAPTED, Mode, adaptation, simulator_for
from robot_flywheel.tasks.running import for_simulation, or_skipped
from robot_flywheel.tasks.simulate import Score, score_in_simulation


class SimulationReport(Frozen):
    format_version: int = 1
    success: dict[str, Rate]
    """By release, as is `events`."""
    events: dict[str, dict[str, float]]
    drop: Drop | None


class _Scored(NamedTuple):
    cell: Cell
    scores: dict[str, Score]
    drop: Drop | None
    too_low: bool
    fell: bool

    @property
    def failed(self) -> bool:
        return self.too_low or self.fell


@stage_task
@or_skipped
def check_in_simulation(context: Context) -> Result:
    if (cell := context.cell) is None:
        return Result("skipped", "The project has no simulator.")
    candidate, incumbent = context.candidate, context.cycle.incumbent
    scored = _scored(context, simulator_for(context, cell), DEPLOYED)
    if scored.cell.like_the_site and scored.too_low and not scored.fell:
        # The site may be harder than any policy can manage, and the least was set for the cell.
        scored = _scored(context, cell, DEPLOYED)
    adapted = adaptation(context, scored.cell) if scored.failed else None
    if adapted and _scored(context, cell, UNADAPTED).failed:
        adapted = None
    failed = scored.failed and not adapted

    scores = scored.scores
    metrics = {
        **rate_figures("sim_success", scores[candidate].success),
        **scores[candidate].figures,
        "calibrated_simulator": int(scored.cell.like_the_site),
        "fall_owed_to_site": int(bool(adapted)),
    }
    if incumbent:
        figures = {"sim_success_rate": scores[incumbent].success.value, **scores[incumbent].figures}
        metrics |= {f"incumbent_{name}": value for name, value in figures.items()}
    report = SimulationReport(
        success={version: one.success for version, one in scores.items()},
        events={version: one.figures for version, one in scores.items()},
        drop=scored.drop,
    )
    return Result(
        "failed" if failed else "done",
        _summary(context, scored, adapted),
        metrics,
        outputs={"simulation.json": report.model_dump_json(indent=1).encode()}
        | _plot(report).as_output("simulation"),
        ends="rejected" if failed else None,
    )


def _scored(context: Context, cell: Cell, mode: Mode) -> _Scored:
    candidate, incumbent = context.candidate, context.cycle.incumbent
    releases = {one: for_simulation(context, one) for one in (candidate, incumbent) if one}
    scores = {
        version: score_in_simulation(cell, partial(mode, release), context.settings)
        for version, release in releases.items()
    }
    gate, ours, drop = context.settings.evaluation, scores[candidate], None
    if incumbent:
        drop = drop_between(ours.succeeded, scores[incumbent].succeeded, gate.stress.clean_margin)
    fell = bool(drop and drop.p_value < gate.stress.alpha)
    return _Scored(cell, scores, drop, ours.success.value < gate.min_sim_success, fell)


def _summary(context: Context, scored: _Scored, adapted: str | None) -> str:
    candidate, incumbent = context.candidate, context.cycle.incumbent
    ours, least = scored.scores[candidate], context.settings.evaluation.min_sim_success
    scenes = "the calibrated simulator's" if scored.cell.like_the_site else "simulated"
    summary = f"{candidate} succeeds in {ours.success.value:.1%} of {scenes} scenes"
    summary += f", under the {least:.0%} required." if scored.too_low else "."
    if incumbent:
        theirs = scored.scores[incumbent].success.value
        summary += f" {incumbent} succeeds in {theirs:.1%} of the same"
        forgot = scored.fell and not adapted
        summary += f", so {candidate} has clearly forgotten some." if forgot else "."
    summary += f" {adapted}" if adapted else ""
    return summary + (
        " {0} collides in {collision_rate:.1%}, nearly does in {near_miss_rate:.1%} and does "
        "damage in {damage_rate:.1%}.".format(candidate, **ours.figures)
    )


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
