"""The first check: the candidate, run as a robot would run it, does the job in simulation."""

from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.gate.simulation import Scored, score_candidate
from robot_flywheel.schema import Frozen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.stats.drops import Drop
from robot_flywheel.stats.rates import Rate


class SimulationReport(Frozen):
    format_version: int = 1
    success: dict[str, Rate]
    """By release, as is `events`."""
    events: dict[str, dict[str, float]]
    drop: Drop | None


@stage_task
def check_in_simulation(context: Context) -> Result:
    candidate, incumbent = context.candidate, context.cycle.incumbent
    scored, adapted = score_candidate(context)
    failed = scored.failed and not adapted

    scores = scored.scores
    metrics = {
        **rate_figures("sim_success", scores[candidate].success),
        **scores[candidate].figures,
        "calibrated_simulator": int(scored.simulator.is_calibrated),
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


def _summary(context: Context, scored: Scored, adapted: str | None) -> str:
    candidate, incumbent = context.candidate, context.cycle.incumbent
    ours, least = scored.scores[candidate], context.settings.evaluation.min_sim_success
    scenes = "the calibrated simulator's" if scored.simulator.is_calibrated else "simulated"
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
