"""`study`."""

from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table

from robot_flywheel.cli.common import JsonFlag, answer, out


def study(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The study's folder.")] = Path(
        "flywheel-study"
    ),
    questions: Annotated[
        list[int] | None,
        typer.Option("--question", min=1, max=6, help="Answer this one. Repeat it for several."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="How many seeds, counting from 0.")
    ] = 3,
    site: Annotated[Path | None, typer.Option(help="A YAML file that describes the site.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="Processes, without Dask. Default: all cores."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Small cycles, to try it out.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare ways of closing the gap, at a simulated site. Run again, it resumes.

    Questions: 1 more simulation; 2 the mix of real and simulated data; 3 triage against random
    picks; 4 bad labels; 5 published methods; 6 wear.
    """
    from robot_flywheel.sim.rollout import cores
    from robot_flywheel.sim_site.description import load_site, site_for
    from robot_flywheel.study.questions import QUESTIONS
    from robot_flywheel.study.run import Study
    from robot_flywheel.study.summary import effort_sentence, table

    description = load_site(site) if site else site_for("pick-place")
    work = Study(folder, description, quick, workers or cores())
    answers = [
        work.answer(number, range(seeds)) for number in dict.fromkeys(questions or QUESTIONS)
    ]

    def show() -> None:
        for one in answers:
            # Success, and then what it cost: side by side they do not fit a terminal.
            rows = table(one)
            split = sum(name.startswith("%") for name in rows[0]) + 1
            _draw([row[:split] for row in rows], title=f"{one.question}. {one.title}")
            _draw([[row[0], *row[split:]] for row in rows], caption=effort_sentence(one))
        out.print(f"Simulated. Means over {seeds} seeds, with 95% intervals. Charts: {work.folder}")

    plain = [one.model_dump(mode="json") for one in answers]
    answer(as_json, {"simulated": True, "folder": str(work.folder), "answers": plain}, show)


def _draw(rows: list[list[str]], title: str = "", caption: str = "") -> None:
    columns = (Column(name, overflow="fold") for name in rows[0])
    drawn = Table(*columns, title=title, caption=caption, box=box.SIMPLE_HEAD, padding=0)
    for row in rows[1:]:
        drawn.add_row(*(one.replace(" (", "\n(") for one in row))
    out.print(drawn, soft_wrap=False)
