"""What the commands share: options, and the two ways of answering."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from robot_flywheel.errors import InputError

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
ProjectOption = Annotated[
    Path, typer.Option("--project", metavar="DIR", help="The folder that holds flywheel.yaml.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="The origin: purpose, world, robot, release, day, operator, conditions.NAME.",
    ),
]

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def content_of(path: Path) -> bytes:
    from robot_flywheel.sheets.grids import check_size

    if path.is_dir() or not path.exists():
        raise InputError(f"{path} is not a file. Check the path, and name each file in a folder.")
    check_size(path.stat().st_size, str(path))
    return path.read_bytes()


def answer(as_json: bool, plain: dict[str, Any], show: Callable[[], None]) -> None:
    if as_json:
        print(json.dumps(plain))
    else:
        show()
