"""The figures by which cycles are compared."""

from collections.abc import Mapping

from robot_flywheel.catalogue.attempts import Attempts
from robot_flywheel.catalogue.explored import cost_figures, cost_in
from robot_flywheel.catalogue.production import (
    Production,
    effort_figures,
    production_success,
    rate_figures,
)
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import Cycle, Stage
from robot_flywheel.stats.rates import Rate
from robot_flywheel.triage.select import Pick

_RATE_FIGURES = ("rate", "low", "high", "n")


def picks_of(context: Context) -> list[Pick]:
    return context.data.picks_in(context.cycle)


def production_of(context: Context, cycle: Cycle) -> Production:
    data = context.data
    production = production_success(data, cycle, picks_of(context))
    unmeasured = [one for one in production.episodes if one not in data.measured]
    if data.catalogue.table["reported_success"][unmeasured].isna().all():
        return production
    return production._replace(with_log=Attempts(data, context.record).success(production.episodes))


def headline(context: Context, cycle: Cycle) -> tuple[dict[str, float], Production]:
    """The figures as they stand, and the production behind them. Both are of the incumbent."""
    production = production_of(context, cycle)
    effort = effort_figures(context.data, cycle, context.record.data)
    figures = production_figures(context, cycle, production).items()
    return effort | {name: one for name, one in figures if one is not None}, production


def production_figures(
    context: Context, cycle: Cycle, production: Production
) -> dict[str, float | None]:
    """None for one that cannot be measured, so that no earlier value of it stays."""
    rate, simulated = production.rate, _sim_success(context, cycle)
    counts = {
        "production_attempts": production.attempts,
        "production_takeovers": production.takeovers,
        "production_no_result": production.no_result,
    }
    return {
        **dict.fromkeys(f"production_success_{part}" for part in _RATE_FIGURES),
        **rate_figures("production_success", rate),
        **(counts if production.attempts else dict.fromkeys(counts)),
        **cost_figures(cost_in(context.data, cycle)),
        "sim_success_rate": simulated,
        "sim_to_real_gap": simulated - rate.value if rate and simulated is not None else None,
    }


def shortfall(production: Production) -> str:
    counts = {
        "were taken over": production.takeovers,
        "have no end-of-line result": production.no_result,
    }
    if log := production.with_log:
        counts = {
            "were taken over": log.takeovers,
            "have only the robot's log": log.logged,
            "have no outcome": log.no_outcome,
        }
    parts = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"Of {production.attempts:,} attempts, {parts}." if parts else ""


def production_details(production: Production) -> dict[str, str]:
    """For a stage's result."""
    log = production.with_log
    details = {"attempts": shortfall(production), "log": log.on_the_log if log else ""}
    return details | ({"production": rate_sentence(production)} if production.rate else {})


def rate_sentence(production: Production) -> str:
    """Empty if there is no rate."""
    if not (rate := production.rate):
        return ""
    return (
        f"Production success is {rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%}, "
        f"n = {rate.n:,}), from {production.source}."
    )


def _sim_success(context: Context, cycle: Cycle) -> float | None:
    """As measured when the incumbent was made or, if it was registered, beside the candidate."""
    if cycle.incumbent is None:
        return None
    if (made_in := context.record.made_in(cycle.incumbent)) is None:
        return metrics_of(cycle, "simulation").get("incumbent_sim_success_rate")
    stage = made_in.stages["simulation" if made_in.candidate == cycle.incumbent else "pretrain"]
    return stage.metrics.get("sim_success_rate")


def metrics_of(cycle: Cycle, stage: Stage) -> Mapping[str, float]:
    return cycle.stages[stage].metrics if stage in cycle.stages else {}


def rate_in(metrics: Mapping[str, float], name: str) -> Rate | None:
    """The inverse of `rate_figures`."""
    if f"{name}_rate" not in metrics:
        return None
    value, low, high, n = (metrics[f"{name}_{part}"] for part in ("rate", "low", "high", "n"))
    return Rate(value=value, low=low, high=high, n=int(n))
