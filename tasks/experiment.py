"""Training and scoring an experiment's arms."""

import math
from collections.abc import Mapping, Sequence

from robot_flywheel.models.experiment import Experiment, graph_of
from robot_flywheel.models.trainer import TrainingFailed
from robot_flywheel.stage.task import task
from robot_flywheel.store.objects import digest_of
from robot_flywheel.tracking.experiment import Arm, Comparison


@task(name="train and score arms")
def compare_arms(experiment: Experiment, real_fractions: Sequence[float]) -> Comparison:
    trained, arms, failures = experiment.train(real_fractions), [], []
    shared: dict[str, float | None] = {
        name: part.frames for name, part in experiment.training_set.parts().items()
    }
    if incumbent := experiment.incumbent:
        figures, manifest = _measured(experiment.score(incumbent.weights)), incumbent.manifest
        arms.append(Arm(f"incumbent {manifest.version}", None, manifest.digest, figures))
        shared["incumbent_validation_error"] = figures.get("validation_error")
    for fraction, one in trained.items():
        name = f"real_fraction {fraction:g}"
        if isinstance(one, TrainingFailed):
            arms.append(Arm(name, fraction, None, {}))
            failures.append(f"{name}: {one}")
        else:
            figures = _measured({**shared, **one.figures, **experiment.score(graph_of(one))})
            arms.append(Arm(name, fraction, digest_of(graph_of(one)), figures, dict(one.outputs)))
    return Comparison(
        experiment.project_id,
        experiment.cycle,
        experiment.settings,
        experiment.training_set.digests(),
        len(experiment.validation),
        arms,
        experiment.notes + failures,
    )


def _measured(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: x for name, x in figures.items() if x is not None and math.isfinite(x)}
