"""Origin and units, kept beside a recording because its own format has no place for them.

People type `origin.yaml` and machines write `origin.json`. They share one schema.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from posixpath import dirname, join, splitext
from typing import Any

import yaml
from pydantic import Field, NonNegativeInt

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.mapping import TableMapping, channel_key
from robot_flywheel.errors import InputError, choices
from robot_flywheel.schema import check_version, parse_json, validate
from robot_flywheel.store.base import Missing, Store

SIDECAR = "origin.yaml"
MACHINE_SIDECAR = "origin.json"

_VERSION = 1
_DAY_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_BLANK = ("", "~", "null")
_ORIGIN_FIELDS = frozenset(Origin.model_fields)


class Sidecar(Origin):
    """Its origin fields hold for every episode that does not override them."""

    format_version: int = _VERSION
    units: dict[str, tuple[str, ...] | str] = Field(
        default={}, description="For each channel, a unit for each element or one for them all."
    )
    episodes: dict[NonNegativeInt, Origin] = Field(
        default={}, description="Overrides, by episode index."
    )
    mapping: TableMapping | None = Field(default=None, description="How to read a table or a bag.")


def is_sidecar(key: str) -> bool:
    return key.endswith((SIDECAR, MACHINE_SIDECAR))


def sidecar_keys(root: str, *, is_file: bool) -> list[str]:
    """Where a recording's sidecars may be, weakest first. Logs share those of their folder."""
    shared = [join(dirname(root) if is_file else root, one) for one in (MACHINE_SIDECAR, SIDECAR)]
    return [*shared, f"{splitext(root)[0]}.{SIDECAR}"] if is_file else shared


def read_sidecars(
    store: Store, keys: Sequence[str], origin: Origin | None = None
) -> dict[str, Sidecar]:
    """Those that exist, by where they are. A later one wins, and `origin` is laid over the last."""
    found = {}
    for key in keys:
        with suppress(Missing):
            data, where = store.get(key), store.locate(key)
            found[where] = (
                _parse_typed(data, where)
                if key.endswith(SIDECAR)
                else parse_json(Sidecar, data, where)
            )
    if origin:
        where = store.locate(keys[-1])
        last = found.get(where, Sidecar())
        found[where] = last.model_copy(update=_overlay(last, origin))
    return found


def origin_of(index: int, sidecars: Sequence[Sidecar], own: Origin) -> Origin:
    """`own` is what the recording itself says, which a sidecar may correct."""
    layers = (layer for car in sidecars for layer in (car, car.episodes.get(index)))
    return Origin(**_overlay(own, *(layer for layer in layers if layer is not None)))


def with_units(channels: Channels, given: Mapping[str, Sequence[str]], where: str) -> Channels:
    named = channels.named
    for typed, units in given.items():
        key = channel_key(typed)
        if key not in named:
            raise InputError(
                f"{where} gives units for {typed!r}, no channel. {choices(typed, named)}"
            )
        names = named[key].names
        each = (units,) * len(names) if isinstance(units, str) else units
        named[key] = validate(Channel, {"names": names, "units": each}, f"{where}, units of {key}")
    action = named.pop("action")
    return Channels(fps=channels.fps, observations=named, action=action)


def machine_sidecar(channels: Channels, origins: Sequence[Origin]) -> bytes:
    """The `origin.json` of a recording whose episodes are numbered from 0.

    It leaves out their tasks, for which the dataset has a place.
    """
    origins = [origin.model_copy(update={"task": None}) for origin in origins]
    units = {key: channel.units for key, channel in channels.named.items() if channel.units}
    sidecar = Sidecar.model_validate({"units": units, "episodes": dict(enumerate(origins))})
    plain = sidecar.model_dump(mode="json", exclude_defaults=True)
    return json.dumps({"format_version": _VERSION, **plain}, sort_keys=True).encode()


def origin_from_pairs(pairs: Sequence[str]) -> Origin:
    """From `--set KEY=VALUE`, where a condition's key is like `conditions.lighting`."""
    fields: dict[str, Any] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            raise InputError(f"--set {pair!r} is not KEY=VALUE. Write it like --set operator=ana.")
        head, _, condition = key.partition(".")
        if _key(head) != "conditions":
            target, name = fields, _key(key)
        elif condition:
            target, name = fields.setdefault("conditions", {}), condition.lower()
        else:
            raise InputError(f"--set {pair!r} names no condition. Write conditions.lighting=dim.")
        if target.setdefault(name, value) != value:
            raise InputError(f"--set gives {key} as {target[name]!r} and {value!r}. Keep one.")
    return validate(Origin, _tidy(fields, Origin, "--set"), "--set")


def with_origin(
    existing: bytes | None, origin: Origin, mapping: TableMapping | None = None
) -> bytes:
    """`origin.yaml` with the fields set in `origin` and `mapping` laid over its top level."""
    old = _parse_typed(existing or b"", SIDECAR)
    remapped = {"mapping": mapping.over(old.mapping)} if mapping else {}
    new = old.model_copy(update=_overlay(old, origin) | remapped)
    plain = {"format_version": _VERSION} | new.model_dump(mode="json", exclude_unset=True)
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True).encode()


def _overlay(*layers: Origin) -> dict[str, Any]:
    """The fields that were set, with later layers winning. Conditions merge by name."""
    fields: dict[str, Any] = {}
    for layer in layers:
        given = {key: getattr(layer, key) for key in layer.model_fields_set & _ORIGIN_FIELDS}
        if "conditions" in given:
            given["conditions"] = fields.get("conditions", {}) | layer.conditions
        fields |= {key: value for key, value in given.items() if value is not None}
    return fields


class _TextLoader(yaml.BaseLoader):
    """Leaves values as typed. YAML's own rules make robot 010 into 8, and operator No false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := _key(str(key.value))) in seen:
                raise yaml.MarkedYAMLError(f"{key.value} is given twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def _parse_typed(data: bytes, where: str) -> Sidecar:
    try:
        plain = yaml.load(data, _TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None
    return validate(Sidecar, _tidy(plain or {}, Sidecar, where), where)


def _tidy(typed: object, model: type[Origin], where: str) -> dict[str, Any]:
    """Fields as a person typed them, respelled as `model` expects them."""
    if not isinstance(typed, dict):
        raise InputError(f"{where} is {str(typed)[:80]!r}. Write lines like 'operator: ana'.")
    if (version := str(typed.get("format_version"))).isdecimal():
        check_version(int(version), _VERSION, where)
    fields: dict[str, Any] = {}
    for spelled, value in typed.items():
        key = _key(spelled)
        if key not in model.model_fields:
            raise InputError(f"{where}: {spelled!r} is no key. {choices(key, model.model_fields)}")
        if value in _BLANK:
            continue
        match key, value:
            case "purpose" | "world", str():
                value = value.lower()
            case "day", str():
                value = _day(value, where)
            case "started_at", str():
                value = _moment(value, where)
            case "conditions", dict():
                value = {name.lower(): text for name, text in value.items() if text not in _BLANK}
            case "mapping", dict():
                value = {_key(name): text for name, text in value.items() if text not in _BLANK}
            case "episodes", dict():
                value = {
                    index: _tidy(override or {}, Origin, f"{where}, episode {index}")
                    for index, override in value.items()
                }
        fields[key] = value
    return fields


def _key(spelled: str) -> str:
    return spelled.strip().lower().replace("-", "_").replace(" ", "_")


def _day(text: str, where: str) -> date:
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    spaced = text.translate(str.maketrans("-/.,", "    ")).strip()
    readings = set()
    for spelling in _DAY_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(spaced, spelling).date())
    if len(readings) == 1:
        return readings.pop()
    cause = f"could be {' or '.join(sorted(map(str, readings)))}" if readings else "is not a date"
    raise InputError(f"{where}: day {text!r} {cause}. Write it as YYYY-MM-DD.")


def _moment(text: str, where: str) -> datetime:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment
    raise InputError(
        f"{where}: started_at {text!r} is not a time with its zone. "
        "Write it like 2026-03-01T08:30:00+01:00."
    )
