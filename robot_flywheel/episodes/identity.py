"""Telling a second delivery of an attempt from another attempt with the same readings.

An id is a digest of the readings. Attempts that abort at the home pose, or that a deterministic
simulator repeats, share that digest, so the second is `ep-...-2` and the third `ep-...-3`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from robot_flywheel.episodes.episode import SIGHT, Episode


class Known(NamedTuple):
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


def readings_of(id_: str) -> str:
    return "-".join(id_.split("-")[:2])


def is_still(episode: Episode) -> bool:
    """Whether no reading ever changes, so that the readings do not identify it."""
    sensed = (values for key, values in episode.observations.items() if key != SIGHT)
    return all((values == values[0]).all() for values in sensed)


class Numbering:
    """Ids within one recording, where each episode is an attempt unless it is plainly a copy."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[object, str]] = defaultdict(dict)

    def named(self, episode: Episode) -> Episode:
        origin, twins = episode.origin, self._seen[episode.id]
        name = origin.name if origin.name and not is_still(episode) else episode.index
        id_ = twins.setdefault(
            (origin.robot, origin.started_at or name), _nth(episode.id, len(twins) + 1)
        )
        return _called(episode, id_)


class SeenEpisodes:
    """Ids across a project's recordings."""

    def __init__(self, known: Iterable[Known]) -> None:
        self._twins: dict[str, list[Known]] = defaultdict(list)
        self._count = 0
        for one in known:
            self._add(one)

    def named(self, root: str, episodes: Iterable[Episode], same_file: bool) -> Iterator[Episode]:
        """Each attempt once, with the id that the project has for it or else a new one.

        Where the readings could be another attempt's, the neighbours decide: it is a copy only
        among other copies. `same_file` says that the recording has at most grown since it was read.
        """
        taken: set[str] = set()
        waiting: list[tuple[int, Episode]] = []
        anchored = False
        original: tuple[str, int] | None = None
        """Of the nearest episode that its readings identify: the recording, and how far along."""

        def settle(place: int, episode: Episode, doubtful: bool) -> tuple[Known, bool]:
            twins = self._twins[readings_of(episode.id)]
            free = [one for one in twins if one.id not in taken]
            new = _as_known(
                episode, root, _nth(readings_of(episode.id), len(twins) + 1), self._count
            )
            fits = [one for one in free if same_file and one[2:4] == new[2:4]]
            if not fits and not (doubtful and anchored and original is None):
                expected = original and (original[0], original[1] + place)
                fits = [one for one in free if _is_copy(new, one, doubtful, expected)]
            if not fits:
                self._add(new)
            taken.add((found := [*fits, new][0]).id)
            return found, bool(fits)

        def catch_up() -> Iterator[Episode]:
            while waiting:
                place, episode = waiting.pop(0)
                yield _called(episode, settle(place, episode, True)[0].id)

        seen: set[str] = set()
        for place, episode in enumerate(episodes):
            if episode.id in seen:
                continue
            seen.add(episode.id)
            twins = self._twins[readings_of(episode.id)]
            if is_still(episode) or len(twins) > 1 or any(one.id in taken for one in twins):
                waiting.append((place, episode))
                yield from catch_up() if anchored else ()
                continue
            found, was_known = settle(place, episode, False)
            anchored, original = True, (found.recording, found.place - place) if was_known else None
            yield from catch_up()
            yield _called(episode, found.id)
        yield from catch_up()

    def _add(self, one: Known) -> None:
        self._twins[readings_of(one.id)].append(one)
        self._count += 1


def _called(episode: Episode, id_: str) -> Episode:
    return episode if id_ == episode.id else replace(episode, known_as=id_)


def _nth(readings: str, number: int) -> str:
    return readings if number == 1 else f"{readings}-{number}"


def _as_known(episode: Episode, root: str, id_: str, place: int) -> Known:
    origin = episode.origin
    name = origin.name or str(episode.index)
    return Known(id_, place, root, episode.index, name, origin.robot, origin.day, origin.started_at)


def _is_copy(new: Known, old: Known, doubtful: bool, expected: tuple[str, int] | None) -> bool:
    def differ(field: str) -> bool:
        values = getattr(new, field), getattr(old, field)
        return None not in values and values[0] != values[1]

    if new.started_at and old.started_at:
        return not (differ("started_at") or (doubtful and differ("robot")))
    elsewhere = differ("robot") or differ("day")
    if not doubtful:
        return not (elsewhere and differ("name"))
    if expected is None:
        return not (elsewhere or differ("name"))
    return old.recording == expected[0] and (old.place == expected[1] or not differ("name"))
