"""Kinds of trainer and simulator are found by file name, so a new kind is one new file."""

import inspect
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from robot_flywheel.errors import InputError, choices

TRAINERS = "robot_flywheel.models.trainers"


def kinds_in(package: str) -> list[str]:
    return sorted(module.name for module in iter_modules(import_module(package).__path__))


def check_kind(package: str, name: str, what: str) -> None:
    if name not in (known := kinds_in(package)):
        raise InputError(f"There is no {what} {name!r}. {choices(name, known)}")


def load_kind(package: str, name: str, base: type) -> Any:
    """The one subclass of `base` in the file `name`.py of that package."""
    check_kind(package, name, what := base.__name__.lower())
    module = import_module(f"{package}.{name}")
    defined = [
        one
        for _, one in inspect.getmembers(module, inspect.isclass)
        if issubclass(one, base) and one.__module__ == module.__name__
    ]
    if len(defined) != 1:
        raise InputError(f"{module.__file__} must define one subclass of {base.__name__}.")
    if lacking := sorted(getattr(defined[0], "__abstractmethods__", ())):
        raise InputError(f"The {what} in {module.__file__} lacks {', '.join(lacking)}.")
    return defined[0]
