"""The base of every setting and stored record, and how their errors reach the user."""

import json
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from robot_flywheel.errors import InputError


class Frozen(BaseModel):
    """Immutable, and strict about unknown keys so that a typo never passes as a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed, checked like any other."""
        return self.model_validate({**dict(self), **changes})


M = TypeVar("M", bound=BaseModel)


def check_version(found: object, known: int, where: str) -> None:
    """Refuse a stored format that a later release wrote."""
    if isinstance(found, int) and found > known:
        raise InputError(
            f"{where} has format version {found}, and this robot-flywheel reads up to "
            f"version {known}. Upgrade robot-flywheel."
        )


def validate(model: type[M], data: Any, where: str) -> M:
    """Build `model` from plain data, or raise an InputError that names each bad key."""
    if "format_version" in model.model_fields and isinstance(data, Mapping):
        known = model.model_fields["format_version"].default
        check_version(data.get("format_version"), known, where)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors()[:5])
        raise InputError(f"{where}: {problems}") from None


def parse_json(model: type[M], data: bytes, where: str) -> M:
    try:
        plain = json.loads(data)
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}.") from None
    return validate(model, plain, where)


def parse_yaml(model: type[M], data: bytes, where: str) -> M:
    try:
        plain = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None
    return validate(model, {} if plain is None else plain, where)


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a known key. Correct its spelling or remove it"
    if problem["type"] == "missing":
        return f"{key} is missing. Add it"
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], Mapping):
        return f"{key}: {message}" if key else str(message)
    return f"{key or 'the content'} is {str(problem['input'])[:80]!r}. {message}"
