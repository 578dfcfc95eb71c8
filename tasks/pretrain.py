"""The first policy, from simulation: of the cell's expert, or of multiplied demonstrations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.models.export import is_finite, to_onnx
from robot_flywheel.models.frames import frames_digest
from robot_flywheel.models.train import Mix, train, untrained
from robot_flywheel.project.demonstrations import uses_expert
from robot_flywheel.project.holdings import ENCODER_CHECKPOINT
from robot_flywheel.project.lineage import sources_of
from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.record import Deployment
from robot_flywheel.project.transitions import Result
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.sim.cell import Cell
from robot_flywheel.store.objects import digest_of
from robot_flywheel.tasks.candidate import loss_plot, package
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.demonstrations import await_sources, told
from robot_flywheel.tasks.encoding import first_encoder
from robot_flywheel.tasks.multiply import coached_episodes, multiply
from robot_flywheel.tasks.simulate import (
    all_frames,
    confidence_auroc,
    expert_coaching,
    expert_episodes,
    score_in_simulation,
)


@stage_task
def pretrain_in_simulation(context: Context) -> Result:
    settings, cell, seed = context.settings, context.cell, context.seed("pretrain")
    if context.cycle.incumbent:
        return Result("skipped", f"{context.cycle.incumbent} is in production already.")
    if cell is None:
        return Result("skipped", "The project has no simulator.")
    if uses_expert(cell, settings):
        coach = partial(expert_coaching, cell, settings=settings, seed=seed)
        return _imitate(context, cell, expert_episodes(cell, settings, seed), coach)
    if not cell.can_follow:
        lack = "pretrain.use_expert is off" if cell.has_expert else f"{cell.name} has no expert"
        advice = "To multiply demonstrations instead, give the cell `pose` and `follow`."
        return Result("skipped", f"There is nothing to imitate in simulation: {lack}. {advice}")
    return _from_demonstrations(context, cell)


def _from_demonstrations(context: Context, cell: Cell) -> Result:
    settings, seed, table = context.settings, context.seed("pretrain"), context.held.catalogue.table
    if isinstance(sources := await_sources(context, cell), Result):
        return sources
    made = multiply(cell, sources, settings.pretrain.attempts, settings, seed)
    if (multiplied := told(made)).status == "failed":
        return multiplied
    coach = partial(coached_episodes, cell, sources, settings=settings, seed=seed)
    result = _imitate(context, cell, made.episodes, coach)
    made_from = context.project.objects.put(sources_of(context.held, [one.name for one in sources]))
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
    context: Context, cell: Cell, episodes: list[Episode], coach: Callable[[bytes], list[Episode]]
) -> Result:
    settings, seed = context.settings, context.seed("pretrain")
    # A third of the steps make a draft, whose own mistakes join the data for the rest.
    training, first = settings.pretrain, settings.pretrain.steps // 3 + 1
    frames = all_frames(episodes, settings)
    start = untrained(settings.channels, frames, seed)
    draft = train(start, Mix(frames), training.but(steps=first), seed).network
    frames = all_frames([*episodes, *coach(to_onnx(draft))], settings)
    trained = train(draft, Mix(frames), training.but(steps=training.steps - first + 1), seed + 1)
    if not is_finite(trained.network):
        summary = "Training gave weights that are not numbers. Lower pretrain.learning_rate."
        return Result("failed", summary, ends="rejected")
    seeing, digests = first_encoder(context, cell), {"simulated_frames": frames_digest(frames)}
    release, entry = package(context, trained, None, digests, seeing.get(ENCODER))
    if seeing:
        entry = entry.but(encoder_checkpoint=digest_of(seeing[ENCODER_CHECKPOINT]))
    score = score_in_simulation(cell, release.deployed_in_simulation, settings)
    least = settings.evaluation.min_sim_success
    predicts, failures = confidence_auroc(cell, release, settings)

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
            "simulated_frames": len(frames.weights),
            "confidence_auroc": predicts,
            "confidence_auroc_failures": failures,
        },
        outputs=loss_plot(trained) | seeing,
        files=release.files(),
        release=entry,
        ends=None if good else "rejected",
        headline={"sim_success_rate": score.success.value if good else None},
        cycle={"incumbent": entry.version if good else None},
        deployment=Deployment(production=entry.version) if good else None,
    )
