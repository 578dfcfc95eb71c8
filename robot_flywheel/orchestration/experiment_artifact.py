"""The artifact that an experiment leaves."""

import re
from contextlib import suppress

import httpx
from prefect.artifacts import create_markdown_artifact

from robot_flywheel.markdown import as_markdown
from robot_flywheel.orchestration.events import mlflow_link
from robot_flywheel.state.project import Project
from robot_flywheel.tracking.experiment import Arm, Comparison


def leave_arms_table(project: Project, comparison: Comparison, page: str) -> None:
    where = mlflow_link(project, "This experiment", page)
    name = project.settings.name
    create_markdown_artifact(
        "\n\n".join([*_findings(comparison), where]),
        key=re.sub(r"[^a-z0-9]+", "-", f"flywheel-{name.lower()}-experiment"),
        description=f"The latest experiment on {as_markdown(name)}",
    )


def leave_failure(cause: str, comparison: Comparison | None) -> None:
    """If only MLflow failed, the figures are kept here."""
    paragraphs = [
        f"**Failed.** {as_markdown(cause)}",
        *(_findings(comparison) if comparison else ()),
    ]
    with suppress(httpx.HTTPError):  # Prefect may be what failed, and must not hide the cause
        create_markdown_artifact("\n\n".join(paragraphs), description="A failed experiment")


def _findings(comparison: Comparison) -> list[str]:
    head = ["| arm | validation error | simulated success (95% interval) |", "|---|---|---|"]
    return [
        "\n".join([*head, *map(_row, comparison.arms)]),
        f"Each arm took {comparison.settings.finetune.steps:,} steps. The error is against "
        f"people's actions in {comparison.validation_episodes:,} validation episodes, and lower "
        "is better. Production was not changed.",
        *map(as_markdown, comparison.notes),
    ]


def _row(arm: Arm) -> str:
    error = success = "not measured"
    if "validation_error" in arm.figures:
        error = f"{arm.figures['validation_error']:.3f}"
    if "sim_success_rate" in arm.figures:
        rate, low, high = (arm.figures[f"sim_success_{part}"] for part in ("rate", "low", "high"))
        success = f"{rate:.1%} ({low:.1%} to {high:.1%})"
    return f"| {as_markdown(arm.name)} | {error} | {success} |"
