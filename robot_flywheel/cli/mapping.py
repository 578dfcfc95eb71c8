"""The options that say how to read a table or a bag, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.episodes.mapping import TableMapping

PANEL = "Tables and bags"
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "time": (str, "COLUMN", "Times, or ISO 8601 dates. Default: timestamp."),
    "time_unit": (str, "UNIT", "s, ms, us or ns. Default: s."),
    "fps": (float, "HZ", "Resample to this rate. A bag or ALOHA needs it."),
    "episode": (str, "COLUMN", "An attempt starts when this changes. Default: episode."),
    "marker": (str, "COLUMN", "An attempt starts when this turns true."),
    "observation": (list[str], "[NAME=]COLUMNS", "Like 'Speed_*,Tool' or wrench=/ft.wrench."),
    "action": (list[str], "COLUMNS", "The commands. Default: action.*."),
    "takeover": (str, "COLUMN", "True while a person drives."),
    "success": (str, "COLUMN", "The robot's own success signal."),
    "confidence": (str, "COLUMN", "The policy's confidence, 0 to 1."),
    "ignore": (list[str], "COLUMNS", "Leave these out."),
    "unit": (list[str], "CHANNEL=UNITS", "Like state=rad or action=m,m,m,N."),
}


def mapping_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's parameter `mapping` with the options that build a `TableMapping`.

    The command is passed None if none of them is given.
    """

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        flags = {name: given.pop(f"map_{name}", None) for name in _OPTIONS}
        command(**given, mapping=_mapping({k: v for k, v in flags.items() if v not in (None, [])}))

    own = inspect.signature(command).parameters
    parameters = [parameter for name, parameter in own.items() if name != "mapping"]
    for name, (kind, metavar, text) in _OPTIONS.items():
        flag = f"--{name.replace('_', '-')}"
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=PANEL)
        parameters.append(
            inspect.Parameter(
                f"map_{name}",
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_options


def _mapping(flags: dict[str, Any]) -> "TableMapping | None":
    from robot_flywheel.episodes.mapping import TableMapping
    from robot_flywheel.schema import validate

    for name in flags.keys() & {"action", "ignore"}:
        flags[name] = ",".join(flags[name])
    for text in flags.pop("observation", []):
        name, _, columns = text.rpartition("=")
        channels, name = flags.setdefault("observations", {}), name.strip() or "state"
        channels[name] = f"{channels[name]},{columns}" if name in channels else columns
    for text in flags.pop("unit", []):
        name, _, units = text.partition("=")
        if not units:
            raise InputError(f"--unit {text!r} is not CHANNEL=UNITS. Write it like state=rad.")
        flags.setdefault("units", {})[name.strip()] = units
    return validate(TableMapping, flags, "The options") if flags else None
