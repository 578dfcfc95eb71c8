"""The first policy, from simulation: of the cell's expert, or of multiplied demonstrations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from robot_flywheel.annotation.demonstrations import await_sources, yield_result
from robot_flywheel.catalogue.lineage import sources_of
from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.catalogue.project_data import ENCODER_CHECKPOINT
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.encoders.cycle import first_encoder
from robot_flywheel.models.policy.pretrain import imitate
from robot_flywheel.models.release import as_release, store_release
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.sim.cell import Cell
from robot_flywheel.simulators.scoring import confidence_auroc, score_in_simulation
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import Result
from robot_flywheel.store.objects import digest_of
from robot_flywheel.training_set.demonstrations import uses_expert
from robot_flywheel.training_set.multiply import coached_episodes, multiply
from robot_flywheel.training_set.sim_data import expert_coaching, expert_episodes


@stage_task
def pretrain_in_simulation(context: Context) -> Result:
    settings, seed = context.settings, context.seed("pretrain")
    if context.cycle.incumbent:
        return Result("skipped", f"{context.cycle.incumbent} is in production already.")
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
        return Result("skipped", f"There is nothing to imitate in simulation: {lack}. {advice}")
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
    return replace(
        result,
        summary=f"{multiplied.summary} {result.summary}",
        metrics={**multiplied.metrics, **result.metrics},
        outputs={**multiplied.outputs, **result.outputs},
        release=result.release and result.release.but(sources=made_from),
        cycle={**result.cycle, **({"rows": (len(table), len(table))} if spent else {})},
    )


def _imitate(
    context: Context, episodes: list[Episode], coach: Callable[[bytes], list[Episode]]
) -> Result:
    settings, seed = context.settings, context.seed("pretrain")
    simulator = context.required_simulator()
    if (trained := imitate(episodes, coach, settings, seed)) is None:
        summary = "Training gave weights that are not numbers. Lower pretrain.learning_rate."
        return Result("failed", summary, ends="rejected")
    seeing = first_encoder(context, simulator.renderer()) if simulator.has_camera else {}
    release = as_release(context, trained, None, {}, seeing.get(ENCODER))
    entry = store_release(context, release, trained)
    if seeing:
        entry = entry.but(encoder_checkpoint=digest_of(seeing[ENCODER_CHECKPOINT]))
    score = score_in_simulation(simulator, release.deployed_in_simulation, settings)
    least = settings.evaluation.min_sim_success
    predicts, failures = confidence_auroc(simulator, release.deployed_in_simulation, settings)

    good = score.success.value >= least
    summary = f"{entry.version} succeeds in {score.success.value:.1%} of simulated scenes"
    return Result(
        "done" if good else "failed",
        # The line has nothing else to run, and its failures are what the flywheel learns from.
        f"{summary}. It is published as the starting policy, unproven at the site."
        if good
        else f"{summary}, under the {least:.0%} required. Raise pretrain.steps or episodes.",
        metrics={
            **rate_figures("sim_success", score.success),
            **score.figures,
            **trained.figures,
            "confidence_auroc": predicts,
            "confidence_auroc_failures": failures,
        },
        outputs={**trained.outputs, **seeing},
        files=release.files(),
        release=entry,
        ends=None if good else "rejected",
        headline={"sim_success_rate": score.success.value if good else None},
        cycle={"incumbent": entry.version if good else None},
        deployment=Deployment(production=entry.version) if good else None,
    )
