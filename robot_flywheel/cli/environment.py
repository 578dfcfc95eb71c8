"""The options that name a Gymnasium environment."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from robot_flywheel.errors import InputError

_PANEL = "A Gymnasium environment"


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=_PANEL)


EnvOption = Annotated[
    str | None, _option("ENV", "A registered id, module:function or file.py:function.", "--env")
]
ExpertOption = Annotated[
    str | None, _option("EXPERT", "A function from one observation to one action.", "--expert")
]
PythonOption = Annotated[
    str | None, _option("PYTHON", "The interpreter that has its packages.", "--env-python")
]
FpsOption = Annotated[
    float | None, _option("HZ", "Its control rate, if it has no render_fps.", "--fps")
]


def env_settings(
    env: str | None,
    expert: str | None,
    python: str | None,
    fps: float | None = None,
    folder: Path | None = None,
) -> dict[str, Any] | None:
    """As under `simulation` in flywheel.yaml. Files are named from `folder`, or in full."""
    if env is None:
        if expert or python:
            raise InputError("--expert and --env-python go with --env.")
        return None

    def placed(name: str) -> str:
        place, _, function = name.rpartition(":")
        here = Path(f"{place}.py")  # a module that only this folder would find
        if not (place.endswith(".py") or (function.isidentifier() and here.is_file())):
            return name
        file = (Path(place).expanduser() if place.endswith(".py") else here).resolve()
        if not file.is_file():
            raise InputError(f"{file} does not exist. Check the path.")
        return f"{os.path.relpath(file, folder.resolve()) if folder else file}:{function}"

    # Not resolved: a virtual environment's python is a link, and would lose its packages.
    python = str(Path(python).expanduser().absolute()) if python and os.sep in python else python
    given = {"expert": expert and placed(expert), "python": python, "fps": fps}
    return {"cell": f"gymnasium:{placed(env)}", **{key: one for key, one in given.items() if one}}
