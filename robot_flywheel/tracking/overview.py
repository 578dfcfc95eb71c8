"""MLflow's list of cycles: what it opens with, and columns that say whose each figure is."""

import json

from mlflow import MlflowClient

from robot_flywheel.markdown import as_markdown
from robot_flywheel.stage.figures import rate_in
from robot_flywheel.state.present import outcome_of, present_of
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Cycle, Record
from robot_flywheel.stats.rates import Rate
from robot_flywheel.tracking.release_card import trial_rate
from robot_flywheel.tracking.runs import DESCRIPTION

VIEW = "cycles"
# The UI puts metrics before tags, so a rate is a tag here, with its release's name in it.
_COLUMNS = ("candidate_in_trials", "decision", "incumbent_in_production")


def account_of(project: Project, record: Record) -> str:
    """Markdown."""
    simulated = ["The site is simulated."] * project.has_simulated_site
    return as_markdown(" ".join([*present_of(record).lines, *simulated]))


def columns_of(record: Record, cycle: Cycle) -> dict[str, str]:
    produced = rate_in(cycle.metrics, "production_success")
    values = (
        _named(cycle.candidate, trial_rate(cycle)),
        outcome_of(record, cycle) or "open",
        _named(cycle.incumbent, produced),
    )
    return dict(zip(_COLUMNS, values, strict=True))


def write_overview(client: MlflowClient, experiment: str, account: str) -> None:
    state = {"selectedColumns": [f"tags.`{name}`" for name in ("candidate", *_COLUMNS)]}
    view = {"name": "Cycles", "createdAt": 0, "state": json.dumps(state)}
    has = client.get_experiment(experiment).tags
    for tag, value in {
        DESCRIPTION: account,
        f"mlflow.sharedViewState.{VIEW}": json.dumps(view),
    }.items():
        if has.get(tag) != value:
            client.set_experiment_tag(experiment, tag, value)


def _named(release: str | None, rate: Rate | None) -> str:
    return f"{release}: {rate.value:.1%} of {rate.n:,}" if release and rate else "-"
