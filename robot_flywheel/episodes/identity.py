"""Distinguishing a copy of an attempt from another attempt with the same readings.

An id is a digest of the readings. Attempts that abort at the home pose, or that a deterministic
simulator repeats, share that digest, so the second is `ep-...-2` and the third `ep-...-3`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from robot_flywheel.episodes.episode import SIGHT, Episode


class KnownEpisode(NamedTuple):
    """An attempt that has an id."""

    id: str
    place: int
    """In order of arrival."""
    recording: str
    episode_index: int
    name: str
    robot: str | None
    day: date | None
    started_at: datetime | None


def content_id(id_: str) -> str:
    return "-".join(id_.split("-")[:2])


def is_still(episode: Episode) -> bool:
    """Whether no reading ever changes. Such readings do not identify the attempt."""
    sensed = (values for key, values in episode.observations.items() if key != SIGHT)
    return all((values == values[0]).all() for values in sensed)


class Numbering:
    """Ids within one recording, where each episode is an attempt unless it is plainly a copy."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[object, str]] = defaultdict(dict)

    def named(self, episode: Episode) -> Episode:
        origin, same_content = episode.origin, self._seen[episode.id]
        name = origin.name if origin.name and not is_still(episode) else episode.index
        id_ = same_content.setdefault(
            (origin.robot, origin.started_at or name),
            _numbered_id(episode.id, len(same_content) + 1),
        )
        return _with_id(episode, id_)


class SeenEpisodes:
    """Ids across a project's recordings."""

    def __init__(self, known: Iterable[KnownEpisode]) -> None:
        self._by_content: dict[str, list[KnownEpisode]] = defaultdict(list)
        self._count = 0
        for one in known:
            self._add(one)

    def named(self, root: str, episodes: Iterable[Episode], same_file: bool) -> Iterator[Episode]:
        """Each attempt once, with the id that the project has for it or else a new one.

        Where the readings could be another attempt's, the neighbours decide: it is a copy only
        among other copies. `same_file` says that the recording has at most grown since it was read.
        """
        used: set[str] = set()
        waiting: list[tuple[int, Episode]] = []
        anchored = False
        original: tuple[str, int] | None = None
        """Of the nearest episode that its readings identify: the recording, and how far along."""

        def identify(place: int, episode: Episode, ambiguous: bool) -> tuple[KnownEpisode, bool]:
            same_content = self._by_content[content_id(episode.id)]
            free = [one for one in same_content if one.id not in used]
            new = _as_known(
                episode,
                root,
                _numbered_id(content_id(episode.id), len(same_content) + 1),
                self._count,
            )
            fits = [one for one in free if same_file and one[2:4] == new[2:4]]
            if not fits and not (ambiguous and anchored and original is None):
                expected = original and (original[0], original[1] + place)
                fits = [one for one in free if _is_copy(new, one, ambiguous, expected)]
            if not fits:
                self._add(new)
            used.add((found := [*fits, new][0]).id)
            return found, bool(fits)

        def flush() -> Iterator[Episode]:
            while waiting:
                place, episode = waiting.pop(0)
                yield _with_id(episode, identify(place, episode, True)[0].id)

        seen: set[str] = set()
        for place, episode in enumerate(episodes):
            if episode.id in seen:
                continue
            seen.add(episode.id)
            same_content = self._by_content[content_id(episode.id)]
            if (
                is_still(episode)
                or len(same_content) > 1
                or any(one.id in used for one in same_content)
            ):
                waiting.append((place, episode))
                yield from flush() if anchored else ()
                continue
            found, was_known = identify(place, episode, False)
            anchored, original = True, (found.recording, found.place - place) if was_known else None
            yield from flush()
            yield _with_id(episode, found.id)
        yield from flush()

    def _add(self, one: KnownEpisode) -> None:
        self._by_content[content_id(one.id)].append(one)
        self._count += 1


def _with_id(episode: Episode, id_: str) -> Episode:
    return episode if id_ == episode.id else replace(episode, known_as=id_)


def _numbered_id(readings: str, number: int) -> str:
    return readings if number == 1 else f"{readings}-{number}"


def _as_known(episode: Episode, root: str, id_: str, place: int) -> KnownEpisode:
    origin = episode.origin
    name = origin.name or str(episode.index)
    return KnownEpisode(
        id_, place, root, episode.index, name, origin.robot, origin.day, origin.started_at
    )


def _is_copy(
    new: KnownEpisode, old: KnownEpisode, ambiguous: bool, expected: tuple[str, int] | None
) -> bool:
    def differ(field: str) -> bool:
        values = getattr(new, field), getattr(old, field)
        return None not in values and values[0] != values[1]

    if new.started_at and old.started_at:
        return not (differ("started_at") or (ambiguous and differ("robot")))
    elsewhere = differ("robot") or differ("day")
    if not ambiguous:
        return not (elsewhere and differ("name"))
    if expected is None:
        return not (elsewhere or differ("name"))
    return old.recording == expected[0] and (old.place == expected[1] or not differ("name"))
