"""Which of a dataset's features hold which channels and signals, and which are left unread."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.lerobot.info import (
    CONFIDENCE,
    DONE,
    MEASURED_TIME,
    SUCCESS_KNOWN,
    TAKEOVER,
    Info,
)
from robot_flywheel.episodes.mapping import TableMapping, channel_key
from robot_flywheel.errors import InputError, choices

BOOKKEEPING = ("episode_index", "frame_index", "task_index", "timestamp")
_UNDERSTOOD = (*BOOKKEEPING, "index", "task", MEASURED_TIME, SUCCESS_KNOWN, DONE, "next.truncated")
_USUAL = {"takeover": (*TAKEOVER, "is_intervention", "takeover"), "confidence": (CONFIDENCE,)}
_ROLES = ("takeover", "confidence", "success", "episode", "marker")


@dataclass(frozen=True)
class Features:
    channels: Channels
    parts: dict[str, list[str]]
    """For each channel, `action` among them, the features that it joins end to end."""
    signals: dict[str, tuple[str, ...]]
    """For takeover, confidence, and those of success, episode and marker that the mapping
    names: the columns that may hold it, best first."""
    ignored: set[str]


def choose_features(info: Info, mapping: TableMapping, where: str) -> Features:
    ignored = set(_matching(mapping.ignore, info.features, where))
    vectors = [name for name, one in info.features.items() if one.is_vector and name not in ignored]
    scalars = [name for name in vectors if info.features[name].width == 1]
    signals = {
        role: tuple(one for one in usual if one not in ignored) for role, usual in _USUAL.items()
    }
    for role in _ROLES:
        if pattern := getattr(mapping, role):
            signals[role] = tuple(_matching([pattern], scalars, where))
            if len(signals[role]) > 1:
                raise InputError(
                    f"{where}: {pattern!r} must be one feature. {choices('', signals[role])}"
                )

    action = _matching(mapping.action, vectors, where) or _usual(("action", "actions"), vectors)
    if not action:
        raise InputError(
            f"{where} declares no numeric feature called action. Name those that hold the "
            f"commands with --action. {choices('action', vectors)}"
        )
    free = [name for name in vectors if name not in (*action, *_UNDERSTOOD)]
    parts = {
        channel_key(name): _matching(patterns, free, where)
        for name, patterns in mapping.observations.items()
    }
    if not parts:
        parts = {name: [name] for name in free if name.startswith("observation.")}
        if ("state" in free or not parts) and (state := _usual(("state", "states"), free)):
            parts.setdefault("observation.state", state)
    if not parts:
        raise InputError(
            f"{where} declares no numeric feature called observation.state. Name those that are "
            f"observed with --observation. {choices('observation.state', free)}"
        )
    observations = {key: _channel(info, key, names) for key, names in parts.items()}
    channels = Channels(
        fps=info.fps, observations=observations, action=_channel(info, "action", action)
    )
    return Features(channels, parts | {"action": action}, signals, ignored)


def applicable(defaults: TableMapping, info: Info) -> TableMapping:
    """What of a project's mapping names this dataset's features. The rest is for its logs."""

    def fits(value: str | Sequence[str] | dict[str, tuple[str, ...]]) -> bool:
        if isinstance(value, dict):
            return all(map(fits, value.values()))
        if isinstance(value, str):
            return not value.startswith("*") and bool(_fitting(value, info.features))
        return all(map(fits, value))

    given = {key: getattr(defaults, key) for key in (*_ROLES, "action", "observations", "ignore")}
    return TableMapping(**{key: value for key, value in given.items() if value and fits(value)})


def unread_features(info: Info, features: Features, used: Collection[str]) -> Iterator[Finding]:
    """`used` names the features that are read as signals or as pictures."""
    read = {*used, *_UNDERSTOOD, *features.ignored}.union(*features.parts.values())
    for name, feature in info.features.items():
        if name not in read and feature.dtype != "video":
            message = f"{name} is {feature.dtype} {list(feature.shape)}, which is not read."
            if feature.is_vector and name.startswith("action"):
                message += " If it holds commands, name it with --action, beside the others."
            yield Finding(None, name, "unread_feature", message, False)


def _usual(stems: Sequence[str], names: Sequence[str]) -> list[str]:
    """The feature of that name, or else all those under it, as `action.arm` is."""
    whole = [stem for stem in stems if stem in names]
    return whole[:1] or [name for name in names if name.partition(".")[0] in stems]


def _fitting(pattern: str, names: Collection[str]) -> list[str]:
    wild = pattern.casefold().replace("[", "[[]").replace("?", "[?]")
    found = [name for name in names if fnmatchcase(name.casefold(), wild)]
    return found or [name for name in names if fnmatchcase(name.casefold(), f"{wild}.*")]


def _matching(patterns: Sequence[str], names: Collection[str], where: str) -> list[str]:
    found = []
    for pattern in patterns:
        if not (own := _fitting(pattern, names)):
            raise InputError(f"{where} has no feature {pattern!r}. {choices(pattern, names)}")
        found += own
    return list(dict.fromkeys(found))


def _channel(info: Info, key: str, parts: Sequence[str]) -> Channel:
    """Elements keep their own names. Those with none are numbered, as in `state_0`."""
    if len(parts) == 1:
        return Channel(names=info.features[parts[0]].elements(key.rpartition(".")[2]), units=None)
    stems = {name: name.partition(".")[2] or name for name in parts}
    named = [(name, one) for name in parts for one in info.features[name].elements(stems[name])]
    if len({one for _, one in named}) < len(named):  # such as the same joints on two arms
        return Channel(names=tuple(f"{name}.{one}" for name, one in named), units=None)
    return Channel(names=tuple(one for _, one in named), units=None)
