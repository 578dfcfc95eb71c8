"""ROS 2 messages as columns: `/joint_states.position.elbow`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.base import normalize_fieldname

from robot_flywheel.errors import InputError

_NO_DATA = ("header", "layout", "structure_needs_at_least_one_member")
_OWN_NAME = ("name", "joint_name", "child_frame_id")


class MessageType(NamedTuple):
    name: str
    encoding: str = ""
    definition: bytes = b""
    """Empty in the .db3 files of Humble and before."""


class Leaf(NamedTuple):
    column: str
    value: int | float | str
    stamp_ns: int
    """From the nearest header, or 0."""


class Decoder:
    """For one topic. It remembers which of its arrays went by names, and which by position."""

    def __init__(self, topic: str, where: str) -> None:
        self._topic, self._where = topic, where
        self._definitions: dict[str, Any] = {}
        self._named: set[str] = set()
        self._numbered: dict[str, int] = {}

    def message(self, kind: MessageType, data: bytes) -> Any:
        store, name = self._types(kind)
        try:
            return store.deserialize_cdr(data, name)
        except SerdeError as error:
            raise InputError(
                f"{self._where}: a message on {self._topic} is not a {kind.name} in CDR. "
                f"{error} Copy the bag again, or map another topic."
            ) from None

    def leaves(self, kind: MessageType, data: bytes) -> list[Leaf]:
        message = self.message(kind, data)
        if self.is_bare(kind):
            return [Leaf(self._topic, 1, _stamp(message, 0))]
        self._definitions = self._types(kind)[0].fielddefs
        return list(self._leaves(message, self._topic, None, 0))

    def is_bare(self, kind: MessageType) -> bool:
        """A message with no fields, such as std_msgs/Empty, is an event."""
        store, name = self._types(kind)
        return all(field in _NO_DATA for field, _ in store.fielddefs[name][1])

    def fields(self, kind: MessageType) -> dict[str, bool]:
        """The columns that a message would give, to whether each is an array of more."""
        store, name = self._types(kind)

        def below(name: str, path: str) -> Iterator[tuple[str, bool]]:
            for field, (node, inner) in store.fielddefs[name][1]:
                if field in _NO_DATA:
                    continue
                if node == Nodetype.NAME:
                    yield from below(inner, f"{path}.{field}")
                else:
                    yield f"{path}.{field}", node != Nodetype.BASE

        return dict(below(name, self._topic)) or {self._topic: False}

    def nameless(self) -> tuple[str, ...]:
        """Elements that went by position, in arrays whose other messages named their joints."""
        mixed = self._named & self._numbered.keys()
        return tuple(f"{path}.{i}" for path in sorted(mixed) for i in range(self._numbered[path]))

    def _leaves(self, value: Any, path: str, names: list[str] | None, stamp: int) -> Iterator[Leaf]:
        if isinstance(value, int | float | str):
            yield Leaf(path, value, stamp)
        elif isinstance(value, list | np.ndarray):
            elements = value.tolist() if isinstance(value, np.ndarray) else value
            keys = self._keys(elements, path, names)
            for key, element in zip(keys or range(len(elements)), elements, strict=True):
                yield from self._leaves(element, f"{path}.{key}", None if keys else names, stamp)
        else:
            stamp = _stamp(value, stamp)
            declared = self._definitions[value.__msgtype__][1]  # its class adds the constants
            fields = {
                field: getattr(value, normalize_fieldname(field))
                for field, _ in declared
                if field not in _NO_DATA
            }
            lists = [field for field in fields if _lists_names(field, fields[field])]
            if lists:
                names = fields.pop(lists[0])
            for field, inner in fields.items():
                yield from self._leaves(inner, f"{path}.{field}", names, stamp)

    def _keys(self, elements: list[Any], path: str, names: list[str] | None) -> list[str] | None:
        """Their names, whose order may differ by message. A trajectory's points have none."""
        if not elements:
            return None
        own = next((field for field in _OWN_NAME if hasattr(elements[0], field)), None)
        if own and isinstance(getattr(elements[0], own), str):
            names = [getattr(element, own) for element in elements]
        fits = names and all(names) and len(set(names)) == len(names) == len(elements)
        if fits and not path.endswith(".points"):
            self._named.add(path)
            return names
        self._numbered[path] = max(self._numbered.get(path, 0), len(elements))
        return None

    def _types(self, kind: MessageType) -> tuple[Any, str]:
        try:
            return _typestore(kind)
        except (TypesysError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{self._where}, topic {self._topic}: {str(error)[:300]}") from None


@lru_cache(maxsize=256)
def _typestore(kind: MessageType) -> tuple[Any, str]:
    """A store with the type and those that it holds, and its name there.

    What the bag does not define is taken from Humble, the last release not to store definitions.
    """
    if kind.encoding not in ("", "ros2msg", "ros2idl", "omgidl"):
        raise TypesysError(f"its messages are {kind.encoding}, and only ROS 2's are read.")
    # The library writes the name into code.
    if not re.fullmatch(r"[A-Za-z]\w*((/|::)[A-Za-z]\w*)+", kind.name, re.ASCII):
        raise TypesysError(f"{kind.name!r} is not the name of a ROS 2 type.")
    package, *middle, last = re.split("/|::", kind.name)
    name, text = "/".join([package, *(middle or ["msg"]), last]), kind.definition.decode()
    defined: dict[str, Any] = {}
    if kind.encoding.endswith("idl"):
        text = re.sub(r"(?m)^\s*#.*", "", text)  # what a piece includes is another piece
        for piece in filter(str.strip, re.split(r"(?m)^=+\r?\nIDL: .*\n", text)):
            defined |= get_types_from_idl(piece)
    elif kind.encoding:
        defined = get_types_from_msg(text, f"{package}/msg/{last}")
        name = f"{package}/msg/{last}"

    needed: dict[str, Any] = {}

    def need(one: str) -> None:
        if not (found := defined.get(one) or _standard().get(one)):
            raise TypesysError(
                f"the bag does not define the type {one}. Where its package is installed, write "
                "the bag again as MCAP with `ros2 bag convert`, which adds the definitions."
            )
        needed[one] = found
        for _, (node, inner) in found[1]:
            if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
                node, inner = inner[0]
            if node == Nodetype.NAME:
                need(inner)

    need(name)
    store = get_typestore(Stores.EMPTY)
    store.register(needed)
    return store, name


@lru_cache(maxsize=1)
def _standard() -> dict[str, Any]:
    return dict(get_typestore(Stores.ROS2_HUMBLE).fielddefs)


def _lists_names(field: str, value: Any) -> bool:
    is_texts = isinstance(value, list) and all(isinstance(one, str) for one in value)
    return is_texts and field.endswith(("name", "names"))


def _stamp(message: Any, outer: int) -> int:
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    return getattr(stamp, "sec", 0) * 10**9 + getattr(stamp, "nanosec", 0) or outer
