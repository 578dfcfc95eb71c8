"""Training and scoring an experiment's variants."""

from collections.abc import Sequence

from robot_flywheel.models.experiment import Experiment
from robot_flywheel.stage.task import task
from robot_flywheel.tracking.comparison import comparison_of
from robot_flywheel.tracking.experiment import Comparison


@task(name="train and score variants")
def compare_variants(experiment: Experiment, real_fractions: Sequence[float]) -> Comparison:
    return comparison_of(experiment, real_fractions)
