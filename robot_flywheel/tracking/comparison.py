"""An experiment's variants, trained and scored, in the form that MLflow is given."""

import math
from collections.abc import Mapping, Sequence

from robot_flywheel.models.experiment import Experiment, graph_of
from robot_flywheel.models.trainer import TrainingFailed
from robot_flywheel.store.objects import digest_of
from robot_flywheel.tracking.experiment import Arm, Comparison


def comparison_of(experiment: Experiment, real_fractions: Sequence[float]) -> Comparison:
    trained, variants, failures = experiment.train(real_fractions), [], []
    shared: dict[str, float | None] = {
        name: part.frames for name, part in experiment.training_set.parts().items()
    }
    if incumbent := experiment.incumbent:
        figures, manifest = _measured(experiment.score(incumbent.weights)), incumbent.manifest
        variants.append(Arm(f"incumbent {manifest.version}", None, manifest.digest, figures))
        shared["incumbent_validation_error"] = figures.get("validation_error")
    for fraction, one in trained.items():
        name = f"real_fraction {fraction:g}"
        if isinstance(one, TrainingFailed):
            variants.append(Arm(name, fraction, None, {}))
            failures.append(f"{name}: {one}")
        else:
            figures = _measured({**shared, **one.figures, **experiment.score(graph_of(one))})
            variants.append(
                Arm(name, fraction, digest_of(graph_of(one)), figures, dict(one.outputs))
            )
    return Comparison(
        experiment.project_id,
        experiment.cycle,
        experiment.settings,
        experiment.training_set.digests(),
        len(experiment.validation),
        variants,
        experiment.notes + failures,
    )


def _measured(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: x for name, x in figures.items() if x is not None and math.isfinite(x)}
