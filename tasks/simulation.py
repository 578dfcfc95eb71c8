"""The first check: the candidate, run as a robot would run it, does the job in simulation."""

from collections.abc import Mapping

from robot_flywheel.gate.simulation import score_candidate
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.message import Code
from robot_flywheel.state.transitions import Result

_INCIDENTS = {"collision": "collisions", "near_miss": "near misses", "damage": "damage"}


@stage_task
def check_in_simulation(context: Context) -> Result:
    candidate, incumbent = context.candidate, context.cycle.incumbent
    scored, adapted = score_candidate(context)
    ours, failed = scored.scores[candidate], scored.failed and not adapted

    scenes = "the calibrated simulator's" if scored.simulator.is_calibrated else "simulated"
    summary = f"{candidate} succeeds in {ours.success.value:.1%} of {scenes} scenes"
    if scored.too_low:
        summary += f", under the {context.settings.evaluation.min_sim_success:.0%} required"
    if incumbent:
        against = "clearly worse than" if scored.fell else "against"
        summary += f", {against} {scored.scores[incumbent].success.value:.1%} for {incumbent}"
    code: Code = "worse" if scored.fell else "too low" if scored.too_low else "passed"
    return Result(
        "failed" if failed else "done",
        f"{summary}." + " It passes, since it has adapted to the site." * bool(adapted),
        code="adapted" if adapted else code,
        details={"adaptation": adapted or "", "incidents": _incidents(ours.figures)},
        metrics=scored.metrics(candidate, incumbent) | {"fall_owed_to_site": int(bool(adapted))},
        outputs=scored.outputs(),
        ends="rejected" if failed else None,
    )


def _incidents(figures: Mapping[str, float]) -> str:
    rates = {words: figures.get(f"{name}_rate") for name, words in _INCIDENTS.items()}
    seen = [f"{words} in {rate:.1%}" for words, rate in rates.items() if rate is not None]
    lacking = [words for words, rate in rates.items() if rate is None]
    measured = f"{', '.join(seen).capitalize()} of scenes. " * bool(seen)
    unknown = f"The simulator has no signal for {' or '.join(lacking)}." * bool(lacking)
    return (measured + unknown).strip()
