"""`register`."""

from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.cli.decide import ReasonOption, WhoOption


def register(
    checkpoint: Annotated[Path, typer.Argument(help="The folder of a policy trained elsewhere.")],
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Make an existing checkpoint the incumbent: the release in production."""
    from robot_flywheel.operations import register
    from robot_flywheel.services.advancing import announce
    from robot_flywheel.state.lease import hold
    from robot_flywheel.store import folders

    with hold(project) as lease:
        message = register.register(lease, checkpoint, reason, who)
        announce(lease)
    entry = lease.record.release(str(lease.record.deployment.production))
    plain = {
        "production": entry.version,
        "digest": entry.digest,
        "release": lease.project.store.locate(f"{folders.RELEASES}/{entry.version}"),
        "message": message,
    }
    if not lease.project.settings.outside.trainer:
        message += " To improve on it, set outside.trainer in flywheel.yaml."
    answer(as_json, plain, lambda: out.print(f"{message} `flywheel advance` carries on."))
