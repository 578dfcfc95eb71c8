"""The first policy, from simulation: of the cell's expert, or of multiplied demonstrations."""

from collections.abc import Callable
from functools import partial

from robot_flywheel.annotation.demonstrations import await_sources, yield_result
from robot_flywheel.catalogue.lineage import sources_of
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.first_release import train_first_release
from robot_flywheel.sim.cell import Cell
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import Result
from robot_flywheel.training_set.demonstrations import uses_expert
from robot_flywheel.training_set.multiply import coached_episodes, multiply
from robot_flywheel.training_set.sim_data import expert_coaching, expert_episodes


@stage_task
def pretrain_in_simulation(context: Context) -> Result:
    settings, seed = context.settings, context.seed("pretrain")
    if context.cycle.incumbent:
        return Result(
            "skipped", f"{context.cycle.incumbent} is in production already.", code="not needed"
        )
    simulator = context.required_simulator()
    if uses_expert(simulator, settings):
        coach = partial(expert_coaching, simulator, settings=settings, seed=seed)
        return _imitate(context, expert_episodes(simulator, settings, seed), coach)
    try:
        cell = simulator.follower()
    except Unsupported as advice:
        lack = (
            "pretrain.use_expert is off"
            if simulator.has_expert
            else f"{simulator.name} has no expert"
        )
        summary = f"There is nothing to imitate in simulation: {lack}."
        return Result("skipped", summary, code="unsupported", action=str(advice))
    return _from_demonstrations(context, cell)


def _from_demonstrations(context: Context, cell: Cell) -> Result:
    settings, seed, table = context.settings, context.seed("pretrain"), context.data.catalogue.table
    if isinstance(sources := await_sources(context, cell), Result):
        return sources
    made = multiply(cell, sources, settings.pretrain.attempts, settings, seed)
    if (multiplied := yield_result(made)).status == "failed":
        return multiplied
    coach = partial(coached_episodes, cell, sources, settings=settings, seed=seed)
    result = _imitate(context, made.episodes, coach)
    made_from = context.project.objects.put(sources_of(context.data, [one.name for one in sources]))
    # They have been used, so the cycle goes on to wait for what the new policy does at the site.
    spent = (
        result.deployment
        and table["purpose"].iloc[context.cycle.rows[0] :].eq("demonstration").all()
    )
    return result.including("multiplied", multiplied).but(
        release=result.release and result.release.but(sources=made_from),
        cycle={**result.cycle, **({"rows": (len(table), len(table))} if spent else {})},
    )


def _imitate(
    context: Context, episodes: list[Episode], coach: Callable[[bytes], list[Episode]]
) -> Result:
    if (first := train_first_release(context, episodes, coach)) is None:
        return Result(
            "failed",
            "Training gave weights that are not numbers.",
            code="training failed",
            action="Lower pretrain.learning_rate.",
            ends="rejected",
        )
    version, least = first.entry.version, context.settings.evaluation.min_sim_success
    summary = f"{version} succeeds in {first.success:.1%} of simulated scenes"
    made = partial(
        Result,
        metrics=first.metrics,
        outputs=first.outputs,
        files=first.release.files(),
        release=first.entry,
    )
    if first.success < least:
        return made(
            "failed",
            f"{summary}, under the {least:.0%} required.",
            code="too low",
            action="Raise pretrain.steps or pretrain.episodes.",
            ends="rejected",
        )
    # The line has nothing else to run, and its failures are what the flywheel learns from.
    return made(
        "done",
        f"{summary}. It is the first release, untested at the site.",
        code="completed",
        headline={"sim_success_rate": first.success},
        cycle={"incumbent": version},
        deployment=Deployment(production=version),
    )
