"""`approve`, `extend`, `close`, `override`, `cancel`, `rollback`, `restore` and `resume`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption
from robot_flywheel.cli.cycle import report

if TYPE_CHECKING:
    from robot_flywheel.operations.status import ProjectStatus

ReleaseArgument = Annotated[
    str,
    typer.Argument(help="The release that you expect this to apply to. Refused if it is another."),
]
WhoOption = Annotated[str, typer.Option(help="Your name, for the log. Default: your login.")]
ReasonOption = Annotated[str, typer.Option(help="Why, for the log of decisions.")]


def approve(
    release: ReleaseArgument = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Let the candidate that is waiting for approval into production."""
    from robot_flywheel.operations import decisions
    from robot_flywheel.services.advancing import decide

    report(decide(project, lambda lease: decisions.approve(lease, release, who)), as_json)


def extend(
    release: ReleaseArgument = "",
    pairs: Annotated[int, typer.Option(help="How many new scenes to add.")] = 200,
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """After an inconclusive verdict: continue the same test with more trials."""
    report(_review(project, "extend", release, reason, who, pairs), as_json)


def close(
    release: ReleaseArgument = "",
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """After an inconclusive verdict: close the cycle, and keep production as it is."""
    report(_review(project, "close", release, reason, who), as_json)


def override(
    release: ReleaseArgument = "",
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """After an inconclusive verdict: promote the candidate as unproven. It needs a reason."""
    report(_review(project, "override", release, reason, who), as_json)


def _review(
    project: Path,
    choice: Literal["extend", "close", "override"],
    release: str,
    reason: str,
    who: str,
    pairs: int = 0,
) -> "ProjectStatus":
    from robot_flywheel.operations import decisions
    from robot_flywheel.services.advancing import decide

    return decide(
        project, lambda lease: decisions.review(lease, choice, release, reason, who, pairs)
    )


def cancel(
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """End the open cycle at once, and any canary with it."""
    from robot_flywheel.operations import decisions
    from robot_flywheel.services.advancing import decide

    status = decide(
        project, lambda lease: decisions.cancel(lease, reason, who), decisions.to_cancel
    )
    report(status, as_json)


def rollback(
    release: ReleaseArgument = "",
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Put the previous release back into production at once. `restore` undoes it."""
    from robot_flywheel.operations import decisions
    from robot_flywheel.services.advancing import decide

    status = decide(
        project,
        lambda lease: decisions.rollback(lease, release, reason, who),
        lambda record: decisions.to_roll_back(record, release),
    )
    report(status, as_json)


def restore(
    release: Annotated[str, typer.Argument(help="The release that was rolled back, such as v3.")],
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Put a release that was rolled back into production again. It needs a reason."""
    from robot_flywheel.operations import restore
    from robot_flywheel.services.advancing import decide

    status = decide(
        project,
        lambda lease: restore.restore(lease, release, reason, who),
        lambda record: restore.to_restore(record, release, reason),
    )
    report(status, as_json)


def resume(
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Allow exploration again, after collisions or damage stopped it. It needs a reason."""
    from robot_flywheel.operations.resume import resume
    from robot_flywheel.services.advancing import decide

    report(decide(project, lambda lease: resume(lease, reason, who)), as_json)
