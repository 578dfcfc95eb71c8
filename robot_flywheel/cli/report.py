"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.errors import InputError


def report(
    project: ProjectOption = Path(),
    cycle: Annotated[int | None, typer.Option(metavar="N", help="Default: the latest.")] = None,
    target: Annotated[
        Path | None,
        typer.Option("--out", help="An .html file, or a folder. Default: the project's reports/."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a cycle's report: one HTML page, for whoever must approve the release."""
    from robot_flywheel.state.project import Project
    from robot_flywheel.state.report_file import REPORTS, page_key, with_present

    found = Project(project)
    record = found.record()
    if not record.cycles:
        raise InputError(
            "No cycle has opened, so there is nothing to report. Run `flywheel advance`."
        )
    number = len(record.cycles) if cycle is None else cycle
    if not 1 <= number <= len(record.cycles):
        raise InputError(f"There is no cycle {number}. Choose from 1 to {len(record.cycles)}.")
    name = Path(page_key(record.cycles[number - 1])).name
    file = _file(target or found.folder / REPORTS, name)

    from robot_flywheel.report.gather import content_of
    from robot_flywheel.report.page import render

    content = content_of(found, record, number)
    page = with_present(render(content), record)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(page)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{file} cannot be written: {error.strerror}. Change --out.") from None
    plain = {
        "cycle": number,
        "report": str(file),
        "status": content.verdict.status,
        "decision": content.verdict.headline,
        "simulated": content.simulated_site,
    }
    answer(as_json, plain, lambda: out.print(f"Cycle {number}: {plain['decision']}\n{file}"))


def _file(target: Path, name: str) -> Path:
    target = target.expanduser().resolve()
    if target.is_dir() or not target.suffix:
        return target / name
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {target}. Give a name that ends in .html, or a folder.")
    return target
