"""The options that name a Gymnasium environment."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from robot_flywheel.envs.source import KIND, file_of, in_full, program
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
        name = in_full(name, Path())
        return os.path.relpath(name, folder.resolve()) if folder and file_of(name) else name

    python = python and program(python, Path())
    given = {"expert": expert and placed(expert), "python": python, "fps": fps}
    return {"cell": f"{KIND}:{placed(env)}", **{key: one for key, one in given.items() if one}}
