"""The cameras of a recording that an encoder should watch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.sight import short_name
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError, choices
from robot_flywheel.store.base import Store


def find_cameras(
    store: Store, episodes: Iterable[Episode], wanted: Sequence[str], where: str
) -> dict[str, tuple[int, int]]:
    """Key to height and width, for the `wanted` cameras or else all but depth. `top` will do."""
    sizes: dict[str, tuple[int, int] | None] = {}
    depth = set()
    for episode in episodes:
        for key, ref in episode.videos.items():
            if ref.depth is not None:
                depth.add(key)
            if sizes.setdefault(key, None) is None:
                with suppress(InputError):
                    (picture,) = read_frames(store, ref, 1)
                    sizes[key] = picture.shape[0], picture.shape[1]
    if not (colour := sorted(sizes.keys() - depth)):
        raise InputError(f"{where} has no video to encode. Leave out --encoder.")
    found = {}
    for key in [_named(name, colour, where) for name in wanted] or colour:
        if (size := sizes[key]) is None:
            raise InputError(
                f"{where} has no readable video from {key}. Copy it into the recording, or choose "
                "other cameras with --camera."
            )
        found[key] = size
    return found


def _named(name: str, keys: Sequence[str], where: str) -> str:
    exact = [key for key in keys if name in (key, short_name(key))]
    matches = exact or [key for key in keys if key.endswith(f".{name}")]
    if len(matches) != 1:
        cause = "several cameras called" if matches else "no video from"
        raise InputError(f"{where} has {cause} {name!r}. {choices(name, keys)}")
    return matches[0]
