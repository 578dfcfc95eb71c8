"""MLflow's list of cycles: what it opens with, and columns that say whose each figure is."""

import json

from mlflow import MlflowClient

from robot_flywheel.markdown import as_markdown
from robot_flywheel.stage.figures import rate_in
from robot_flywheel.state.present import present_of, rollback_of
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Cycle, Record
from robot_flywheel.stats.rates import Rate
from robot_flywheel.tracking.database import CONTENT
from robot_flywheel.tracking.release_card import trial_rate
from robot_flywheel.tracking.runs import DESCRIPTION

VIEW = "cycles"
_RULE = "\n\n---"
_WIDTHS = {"decision": 115, "candidate_in_trials": 160, "incumbent_in_production": 190}
"""The columns. They are tags, since a metric could not hold the name of its release."""


def account_of(project: Project, record: Record) -> str:
    """Markdown."""
    simulated = ["The site is simulated."] * project.has_simulated_site
    return as_markdown(" ".join([*present_of(record).lines, *simulated]))


def columns_of(record: Record, cycle: Cycle) -> dict[str, str]:
    produced = rate_in(cycle.metrics, "production_success")
    return {
        "decision": "rolled back" if rollback_of(record, cycle) else cycle.conclusion or "open",
        "candidate_in_trials": _named(cycle.candidate, trial_rate(cycle)),
        "incumbent_in_production": _named(cycle.incumbent, produced),
    }


def write_overview(client: MlflowClient, experiment: str, account: str) -> None:
    widths = {f"tags.`{name}`": width for name, width in _WIDTHS.items()}
    columns = [*widths, "metrics.`human_minutes`"]
    state = {"selectedColumns": columns, "columnOrder": columns, "columnWidths": widths}
    view = {"name": "Cycles", "createdAt": 0, "state": json.dumps(state)}
    has = client.get_experiment(experiment).tags
    if has.get(DESCRIPTION) != (description := above_notes(account, has.get(DESCRIPTION))):
        client.set_experiment_tag(experiment, DESCRIPTION, description)
    if has.get(CONTENT) != (content := fingerprint([view])):  # people may have changed it since
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(view))
        client.set_experiment_tag(experiment, CONTENT, content)


def above_notes(ours: str, description: str | None) -> str:
    """A description of which only the part above the rule is ours to replace."""
    above, rule, below = (description or "").partition(_RULE)
    return ours + _RULE + (below if rule else above and f"\n\n{above}")


def _named(release: str | None, rate: Rate | None) -> str:
    measured = f"{rate.value:.1%} of {rate.n:,}" if rate else "not measured"
    return f"{release}: {measured}" if release else "-"
