"""`approve`, `cancel` and `rollback`."""

from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption
from robot_flywheel.cli.cycle import report

ReleaseArgument = Annotated[str, typer.Argument(help="The release that you mean, as a check.")]
WhoOption = Annotated[str, typer.Option(help="For the log of decisions. Default: your login.")]
ReasonOption = Annotated[str, typer.Option(help="Why, for the log of decisions.")]


def approve(
    release: ReleaseArgument = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Let the candidate that is waiting for approval into production."""
    from robot_flywheel.project import decisions
    from robot_flywheel.services.advancing import decide

    report(decide(project, lambda lease: decisions.approve(lease, release, who)), as_json)


def cancel(
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """End the open cycle at once, and any canary with it."""
    from robot_flywheel.project import decisions
    from robot_flywheel.services.advancing import decide

    standing = decide(
        project, lambda lease: decisions.cancel(lease, reason, who), decisions.to_cancel
    )
    report(standing, as_json)


def rollback(
    release: ReleaseArgument = "",
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Put the previous release back into production at once."""
    from robot_flywheel.project import decisions
    from robot_flywheel.services.advancing import decide

    standing = decide(
        project,
        lambda lease: decisions.rollback(lease, release, reason, who),
        lambda record: decisions.to_roll_back(record, release),
    )
    report(standing, as_json)
