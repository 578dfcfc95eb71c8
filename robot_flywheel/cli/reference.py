"""The list of commands and flags in the manual, written from the app: `make docs` runs this."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from robot_flywheel.cli.main import app
from robot_flywheel.cli.mapping import PANEL

MARKER = "<!-- `make docs` writes the rest of this page. -->\n"
_WORDS = {"int": "N", "float": "NUMBER", "str": "TEXT", "Path": "PATH"}


def commands_page(page: str) -> str:
    """The page with everything after its marker written again."""
    commands = dict(_commands(get_command(app), "flywheel"))
    mapping = {
        one.name: one for command in commands.values() for one in command.params if _maps(one)
    }
    sections = [
        "## Commands",
        *(_section(name, command) for name, command in commands.items()),
        "## Mapping options",
        "These say how to read [a table or a bag](data.md#tables).",
        "\n".join(map(_line, mapping.values())),
    ]
    return page[: page.index(MARKER)] + "\n".join([MARKER, "\n\n".join(sections), ""])


def _commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {word}")


def _section(name: str, command: Any) -> str:
    """A flag that many commands share is named in the heading, and explained once."""
    own = [one for one in command.params if not _maps(one) and one.opts != ["--json"]]
    shared = [one for one in own if one.opts[0] in ("--project", "--reason", "--who")]
    arguments = [one for one in own if one.param_type_name == "argument"]
    text = " ".join(command.help.split())
    takes = [f"`{one.opts[0]}`" for one in shared]
    takes += ["[mapping options](#mapping-options)"] * any(map(_maps, command.params))
    usage = [_word(one) if one.required else f"[{_word(one)}]" for one in arguments]
    parts = [
        f"### `{' '.join([name, *usage])}`",
        f"{text} Takes {', '.join(takes)}." if takes else text,
        "\n".join(_line(one) for one in own if one not in shared),
    ]
    return "\n\n".join(filter(None, parts))


def _maps(parameter: Any) -> bool:
    return getattr(parameter, "rich_help_panel", None) == PANEL


def _word(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return (parameter.metavar or parameter.name.upper()).strip("[]")
    if parameter.is_flag:
        return parameter.opts[0]
    choices = "|".join(parameter.type_descriptor.choices or ())
    kind = parameter.bare_type().removeprefix("list[").rstrip("]")
    return f"{parameter.opts[0]} {parameter.metavar or choices or _WORDS[kind]}"


def _line(parameter: Any) -> str:
    default = parameter.default
    note = "" if default is None or default is False or default == "" else f" Default: `{default}`."
    if parameter.required and parameter.param_type_name == "option":
        note = " Required."
    text = parameter.help.replace("*", r"\*")
    return f"- `{_word(parameter)}`: {text}{note}"


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(commands_page(file.read_text()))
