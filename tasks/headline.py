"""The figures by which cycles are compared."""

from pydantic import TypeAdapter

from robot_flywheel.project.production import effort_figures, production_success, rate_figures
from robot_flywheel.project.record import Cycle
from robot_flywheel.tasks.context import Context
from robot_flywheel.triage.select import Pick

PICKS = "picks.json"
PICK_LIST = TypeAdapter(list[Pick])


def picks_of(context: Context) -> list[Pick]:
    return PICK_LIST.validate_json(context.output("triage", PICKS) or b"[]")


def headline(context: Context, cycle: Cycle) -> tuple[dict[str, float], str]:
    """The figures as they stand, and a sentence on production. Both are of the incumbent."""
    figures = effort_figures(context.held.catalogue.table, cycle, context.record.data)
    if (simulated := _sim_success(context, cycle)) is not None:
        figures["sim_success_rate"] = simulated
    if (production := production_success(context.held, cycle, picks_of(context))) is None:
        return figures, ""
    rate = production.rate
    figures |= rate_figures("production_success", rate)
    if simulated is not None:
        figures["sim_to_real_gap"] = simulated - rate.value
    return figures, (
        f" Production success is {rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%}, "
        f"n = {rate.n:,}), from {production.source}."
    )


def _sim_success(context: Context, cycle: Cycle) -> float | None:
    """As measured when the incumbent was made."""
    if cycle.incumbent is None or (made_in := context.record.made_in(cycle.incumbent)) is None:
        return None
    stage = made_in.stages["simulation" if made_in.candidate == cycle.incumbent else "pretrain"]
    return stage.metrics.get("sim_success_rate")
