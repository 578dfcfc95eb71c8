"""Fine-tuning under several settings, scored on validation data."""

import math
from collections.abc import Mapping, Sequence

from prefect import task
from prefect.cache_policies import NO_CACHE

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.episodes.episode import Episode, Mask
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.holdout import Holdout
from robot_flywheel.models.export import is_finite, to_onnx
from robot_flywheel.project.checks import check_settings
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.project import Project
from robot_flywheel.project.shortfall import mistake_in
from robot_flywheel.project.teaching import driven_well
from robot_flywheel.project.training import DataChoice
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.store.objects import digest_of
from robot_flywheel.tasks.arms import train_arms
from robot_flywheel.tasks.calibrated import choose
from robot_flywheel.tasks.candidate import loss_plot
from robot_flywheel.tasks.recipe import NO_FRAMES, NOT_FINITE, Given, Parent, gather
from robot_flywheel.tasks.simulate import score_on
from robot_flywheel.tracking.experiment import Arm, Comparison


class Bench:
    """What the next finetune stage would be given, less the holdout and any way to write."""

    def __init__(self, project: Project, steps: int | None, data: DataChoice | None) -> None:
        record = project.record()
        if cycle := record.open_cycle:
            self.cycle, settings = cycle.number, project.settings_of(cycle)
        else:
            check_settings(project, record)
            self.cycle, settings = len(record.cycles) + 1, project.settings
        tuning, simulation = settings.finetune, settings.simulation
        tuning = tuning.but(steps=steps or tuning.steps, data=data or tuning.data)
        self.settings = settings.but(finetune=tuning)
        self.cell = (
            load_cell(simulation.cell, simulation.ranges, project.folder) if simulation else None
        )
        self.project_id, self.incumbent = record.id, record.deployment.production
        release = record.release(self.incumbent) if self.incumbent else None
        if project.settings.outside.trainer or (release and release.kind == "outside"):
            raise InputError(
                "An experiment compares settings of the built-in trainer, and this project's "
                "policy is trained outside. Compare that trainer's settings with its own tools."
            )
        self.parent = Parent.load(project.objects, release) if release else None
        held = Holdings(project, record)
        self.catalogue, self.labels = held.seen.view("training", "validation"), held.consensus
        self.calibration = held.calibration(self.cell.shape) if self.cell else None
        if cause := mistake_in(tuning.data, held.catalogue.table, self.cycle):
            raise InputError(cause)

    def driven(self) -> dict[Episode, Mask]:
        """The validation frames that a person drove well.

        The choice of data does not narrow them, so that two choices are scored alike.
        """
        return driven_well(
            self.catalogue.view("validation"), self.labels, self.settings.channels.fps
        )

    def score(self, weights: bytes, validation: Holdout) -> dict[str, float]:
        figures = {}
        if validation.episodes:
            figures["validation_error"] = float(validation.error_of(OnnxPolicy(weights)).mean())
        if self.cell:
            # Not the gate's scenes: choosing by those would flatter the candidate there.
            score = score_on("validation", self.cell, weights, self.settings)
            figures |= rate_figures("sim_success", score.success)
        return figures


@task(name="train and score arms", cache_policy=NO_CACHE, persist_result=False)
def compare_arms(bench: Bench, real_fractions: Sequence[float]) -> Comparison:
    settings, driven, notes = bench.settings, bench.driven(), []
    given = Given(bench.catalogue, bench.labels, bench.calibration)
    recipe = gather(settings, bench.cycle, bench.cell, bench.parent, given)
    if recipe is None or recipe.mix.real is None:  # every real fraction would train alike
        raise InputError(
            f"{NO_FRAMES} Deliver some and run `advance`, or widen the choice of data."
        )
    if not driven:
        lack = "The validation split has no demonstration or correction to compare with."
        if bench.cell is None:
            raise InputError(f"{lack} Deliver more, or raise collect.splits.validation first.")
        notes.append(lack)
    recipe, _, reason, _ = choose(recipe, given, settings)
    notes += [reason] if reason else []
    if recipe.mix.sim is None:
        real_fractions = [1.0]
        notes.append("With no simulated expert every frame is real, so there is one arm.")

    validation = Holdout(list(driven), list(driven.values()), recipe.start.action_scale.numpy())
    arms, beside = [], {}
    if bench.parent:
        figures = _measured(bench.score(bench.parent.weights, validation))
        digest = digest_of(bench.parent.weights)
        arms.append(Arm(f"incumbent {bench.incumbent}", None, digest, figures))
        beside = {"incumbent_validation_error": figures.get("validation_error")}
    for fraction, trained in zip(real_fractions, train_arms(recipe, real_fractions), strict=True):
        name = f"real_fraction {fraction:g}"
        if not is_finite(trained.network):
            arms.append(Arm(name, fraction, None, {}))
            notes.append(f"{name}: {NOT_FINITE}")
            continue
        weights = to_onnx(trained.network)
        figures = _measured(recipe.figures(trained) | bench.score(weights, validation) | beside)
        arms.append(Arm(name, fraction, digest_of(weights), figures, loss_plot(trained)))
    return Comparison(
        bench.project_id, bench.cycle, settings, recipe.digests(), len(driven), arms, notes
    )


def _measured(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: x for name, x in figures.items() if x is not None and math.isfinite(x)}
