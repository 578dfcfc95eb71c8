"""An experiment as MLflow shows it: a parent run, with a child for each arm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from robot_flywheel.charts.draw import draw
from robot_flywheel.charts.plot import PLOT_SUFFIX, Plot
from robot_flywheel.config.settings import Settings
from robot_flywheel.errors import FlywheelError
from robot_flywheel.schema import parse_json
from robot_flywheel.state.project import Project
from robot_flywheel.tracking.sync import prepare_mlflow, tracking_uri


class Arm(NamedTuple):
    name: str
    real_fraction: float | None
    """None for the incumbent, which is scored and not trained."""
    digest: str | None
    """Of its weights as a release would hold them. None if training failed."""
    figures: dict[str, float]
    plots: Mapping[str, bytes] = {}


class Comparison(NamedTuple):
    project_id: str
    cycle: int
    """The cycle whose seed the arms were trained with."""
    settings: Settings
    data_digests: dict[str, str]
    validation_episodes: int
    arms: Sequence[Arm]
    notes: Sequence[str]


def log_experiment(project: Project, comparison: Comparison, name: str, began: datetime) -> str:
    """Returns the parent run's page in the UI. No weights are logged, and nothing is registered."""
    prepare_mlflow(project)
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    from robot_flywheel.tracking.mirror import find_experiment, run_page
    from robot_flywheel.tracking.runs import PARENT, Runs, Wanted, flattened

    settings, uri = comparison.settings, tracking_uri(project)
    tuning = settings.finetune.model_dump(mode="json", exclude={"real_fraction"})
    shared = flattened({"finetune": tuning, "seed": settings.seed, "cycle": comparison.cycle})
    fractions = [arm.real_fraction for arm in comparison.arms if arm.real_fraction is not None]
    digests = {f"{name}_digest": digest for name, digest in comparison.data_digests.items()}
    whole = Wanted(
        key=f"experiment-{uuid4()}",
        name=f"experiment {name}",
        started_at=began,
        ended_at=datetime.now(UTC),
        status="FINISHED",
        description=["Arms scored on validation data.", *comparison.notes],
        tags={"level": "experiment", **digests},
        params=shared | {"real_fractions": fractions},
        metrics={0: {"validation_episodes": comparison.validation_episodes}},
    )
    try:
        client = MlflowClient(uri, uri)
        runs = Runs(client, find_experiment(client, project, uri), comparison.project_id)
        parent = runs.write(whole).info
        for arm in comparison.arms:
            tags = {PARENT: parent.run_id, "level": "arm"}
            own = {"finetune.real_fraction": arm.real_fraction}
            child = replace(
                whole,
                key=f"{whole.key}/{arm.name}",
                name=arm.name,
                status="FINISHED" if arm.digest else "FAILED",
                description=[f"Of experiment {name}."],
                tags=tags | ({"weights_digest": arm.digest} if arm.digest else {}),
                params={} if arm.real_fraction is None else shared | own,
                metrics={0: arm.figures},
                artifacts=partial(_charts, arm),
            )
            runs.write(child)
    except (MlflowException, SQLAlchemyError, OSError) as error:
        raise FlywheelError(f"MLflow could not be written: {error}") from None
    return run_page(parent)


def _charts(arm: Arm) -> dict[str, bytes]:
    return {
        name.replace(PLOT_SUFFIX, ".png"): draw(parse_json(Plot, data, name))
        for name, data in arm.plots.items()
    }
