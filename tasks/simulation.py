"""The first rung: the candidate has not forgotten the simulator."""

from robot_flywheel.evaluation.drops import Drop, drop_between
from robot_flywheel.evaluation.rates import Rate
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.transitions import Result
from robot_flywheel.schema import Frozen
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.running import for_simulation, or_skipped
from robot_flywheel.tasks.simulate import score_in_simulation


class SimulationReport(Frozen):
    format_version: int = 1
    success: dict[str, Rate]
    """By release, as is `events`."""
    events: dict[str, dict[str, float]]
    drop: Drop | None


@stage_task
@or_skipped
def check_in_simulation(context: Context) -> Result:
    if context.cell is None:
        return Result("skipped", "The project has no simulator.")
    candidate, incumbent, gate = (
        context.candidate,
        context.cycle.incumbent,
        context.settings.evaluation,
    )
    releases = {one: for_simulation(context, one) for one in (candidate, incumbent) if one}
    scores = {
        version: score_in_simulation(context.cell, release, context.settings)
        for version, release in releases.items()
    }
    score, drop = scores[candidate], None
    metrics = {**rate_figures("sim_success", score.success), **score.figures}
    summary = f"{candidate} succeeds in {score.success.value:.1%} of simulated scenes"
    failed = score.success.value < gate.min_sim_success
    summary += f", under the {gate.min_sim_success:.0%} required." if failed else "."
    if incumbent:
        old = scores[incumbent]
        drop = drop_between(score.succeeded, old.succeeded, gate.stress.clean_margin)
        forgot = drop.p_value < gate.stress.alpha
        failed |= forgot
        figures = {"sim_success_rate": old.success.value, **old.figures}
        metrics |= {f"incumbent_{name}": value for name, value in figures.items()}
        summary += f" {incumbent} succeeds in {old.success.value:.1%} of the same"
        summary += f", so {candidate} has clearly forgotten some." if forgot else "."
    summary += (
        " {0} collides in {collision_rate:.1%}, nearly does in {near_miss_rate:.1%} and does "
        "damage in {damage_rate:.1%}.".format(candidate, **score.figures)
    )

    report = SimulationReport(
        success={version: one.success for version, one in scores.items()},
        events={version: one.figures for version, one in scores.items()},
        drop=drop,
    )
    return Result(
        "failed" if failed else "done",
        summary,
        metrics,
        outputs={"simulation.json": report.model_dump_json(indent=1).encode()}
        | _plot(report).as_output("simulation"),
        ends="rejected" if failed else None,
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
