"""Several ways to fine-tune are compared, outside the cycle."""

from datetime import UTC, datetime
from typing import Annotated

from prefect.runtime import flow_run
from pydantic import Field

from robot_flywheel.config.training import DataChoice
from robot_flywheel.errors import FlywheelError, Refused
from robot_flywheel.models.experiment import Experiment
from robot_flywheel.orchestration.experiment_artifact import leave_arms_table, leave_failure
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.state.project import Project
from robot_flywheel.tasks.experiment import compare_variants
from robot_flywheel.tracking.experiment import Comparison, log_experiment

RealFractions = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1)], ...],
    Field(
        min_length=1,
        max_length=20,
        description="An arm for each: the share of its training batches that is real frames.",
    ),
]
Steps = Annotated[
    Annotated[int, Field(ge=1, le=10_000_000)] | None,
    Field(description="Gradient steps for each arm. None: as in flywheel.yaml."),
]
Data = Annotated[
    DataChoice | None,
    Field(description="Which real episodes to train on. None: as in flywheel.yaml."),
]


@named_flow
def experiment(
    project: ProjectFolder = ".",
    real_fractions: RealFractions = (0.2, 0.4, 0.6),
    steps: Steps = None,
    data: Data = None,
) -> Comparison:
    """Fine-tune once for each value, and score each on validation data. Production is untouched."""
    began, comparison = datetime.now(UTC), None
    try:
        found = Project(project)
        comparison = compare_variants(Experiment(found, steps, data), sorted(set(real_fractions)))
        page = log_experiment(found, comparison, str(flow_run.name), began)
    except Refused:
        raise
    except Exception as error:
        leave_failure(str(error) if isinstance(error, FlywheelError) else repr(error), comparison)
        raise
    leave_arms_table(found, comparison, page)
    return comparison
