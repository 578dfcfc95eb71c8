"""The simulated site's robots: running scenes under releases, and delivering what happened."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from robot_flywheel import progress
from robot_flywheel.episodes.episode import Episode, Floats, Origin
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.plans import original_scene
from robot_flywheel.evaluation.slices import slice_name
from robot_flywheel.robot.adapter import Adapter
from robot_flywheel.robot.client import Assignment, Robot
from robot_flywheel.robot.explorer import Explorer
from robot_flywheel.robot.limiter import published_limiter
from robot_flywheel.robot.perturbation import with_offsets
from robot_flywheel.robot.release import Release
from robot_flywheel.schema import parse_json
from robot_flywheel.sim import divergence
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.rollout import SHARD_SIZE, cores
from robot_flywheel.sim.scenes import Scenes, seed_of
from robot_flywheel.sim_site.annotators import Truth
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.sim_site.operators import Operators
from robot_flywheel.sim_site.request import cells_of, deliver_results
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.permit import Permit, read_permit

_FIRST_MORNING = datetime(2027, 1, 4, 6, tzinfo=UTC)
_PRODUCTION_DAYS = range(20)
_CORRECTION_DAYS = range(20, 30)
_CANARY_START_DAY = 40
_SEEN_AT_THE_END = ("collision", "damage")
"""A near-miss leaves no trace on the part."""
_SHELF = 2000
"""How many objects an operator looks through for one of a kind."""


class _Shift(NamedTuple):
    """One robot's part of a shift."""

    robot: Robot
    scenes: list[str]
    assigned: list[Assignment]
    tosses: list[dict[str, Any]]
    """Whether each explores, as fields of its origin."""
    jobs: list[tuple[Release, list[str]]]
    """The scenes, by release. Those that explore are apart, a shard to a job."""


def shift_name(run: str, part: int, parts: int) -> str:
    return run if parts == 1 else f"{run}-shift{part + 1}"


class Line:
    """The production line in one quarter. `notebook` is the site's own, and is never delivered."""

    def __init__(
        self,
        site: SiteDescription,
        quarter: int,
        seed: int,
        store: Store,
        notebook: Store,
        adapter: Adapter | None = None,
    ) -> None:
        self.site, self.quarter, self.seed = site, quarter, seed
        self.cell = site.cell_in(quarter)
        self._store, self._notebook, self._adapter = store, notebook, adapter

    def run(
        self,
        release: Release,
        names: Sequence[str],
        operators: Operators | None = None,
        retry: int = 0,
        films: bool = True,
        offsets: Mapping[str, Floats] = {},
    ) -> list[Attempt]:
        """If the scenes have `offsets` they explore, and are no more than one shard."""
        scenes = self._set(names, release, supervised=operators is not None, retry=retry)
        policy: Callable[[], Policy] = release.through(self._adapter).policy
        if own := [offsets[name] for name in names if name in offsets]:
            channels = release.manifest.channels
            limiter = published_limiter(self._store, channels.action.names)
            policy = with_offsets(policy, np.array(own), channels.fps, limiter)
        attempts = self.cell.run(policy, scenes, operators, films)
        if diverged := sum(one.diverged for one in attempts):
            progress.say("simulated site", divergence.describe(diverged, len(attempts)))
        return attempts

    def run_each(
        self,
        jobs: Iterable[tuple[Release, Sequence[str]]],
        films: bool = True,
        offsets: Mapping[str, Floats] = {},
    ) -> Iterator[list[Attempt]]:
        """`run` for each release and its scenes. They overlap, since few scenes fill few cores."""
        with ThreadPoolExecutor(cores()) as pool:
            yield from pool.map(
                lambda job: self.run(job[0], job[1], films=films, offsets=offsets), jobs
            )

    def marks(self, attempt: Attempt, incidents: Sequence[str]) -> dict[str, object]:
        """A sheet's cells. A blank means no incident, so a kind with no signal is left out."""
        ticks = {kind: "x" * getattr(attempt, kind) for kind in incidents}
        known = {kind: tick for kind, tick in ticks.items() if tick or kind in self.cell.incidents}
        return {**cells_of(attempt.success), **known}

    def true_success(self, release: Release, scenes: int) -> float:
        names = [f"truth-q{self.quarter}-{number}" for number in range(scenes)]
        return sum(attempt.success for attempt in self.run(release, names, films=False)) / scenes

    def produce(
        self, run: str, episodes: int, canary_day: int | None = None, part: int = 0, parts: int = 1
    ) -> None:
        """Production by every robot, with the end-of-line results if the site has that check.

        A run has the same scenes in however many `parts` it is delivered.
        """
        shift, robots = shift_name(run, part, parts), self.site.robots
        numbers = np.array_split(range(episodes), parts)[part].tolist()
        days = np.array_split(_PRODUCTION_DAYS, parts)[part].tolist()
        days = days if canary_day is None else [_CANARY_START_DAY + canary_day]
        permit = self._permit(shift)
        shifts = [
            self._shift(name, shift, [f"{run}-{number:05d}" for number in own], permit)
            for place, name in enumerate(robots)
            if (own := [number for number in numbers if number % len(robots) == place])
        ]
        offsets = {
            name: np.array(toss["perturbation"], np.float32)
            for one in shifts
            for name, toss in zip(one.scenes, one.tosses, strict=True)
            if "perturbation" in toss
        }
        ran = self.run_each((job for one in shifts for job in one.jobs), offsets=offsets)
        results, truths = [], {}
        for robot, names, assigned, tosses, jobs in shifts:
            attempts: dict[str, Attempt] = {}
            points: dict[str, dict[str, tuple[float, float]]] = {}
            for release, its in jobs:
                attempts.update(zip(its, next(ran), strict=True))
                in_view = self.cell.marks(self._set(its, release, supervised=False))
                points.update(zip(its, in_view, strict=True))
            recorded = []
            for name, (release, canary), toss, origin in zip(
                names, assigned, tosses, self._origins(names, days), strict=True
            ):
                attempt, version = attempts[name], release.manifest.version
                facts = {"purpose": "production", "release": version, "canary": canary} | toss
                recorded.append(
                    self._recorded(attempt, Origin(robot=robot.name, **origin, **facts))
                )
                truths[recorded[-1].id] = self._truth(attempt)._replace(keypoints=points[name])
                seen = self.marks(attempt, _SEEN_AT_THE_END)
                results.append({"robot": robot.name, "episode": name, **seen})
            robot.deliver(recorded, assigned[0].release.manifest)
        if self.site.end_of_line_check:
            deliver_results(self._store, shift, results)
        self._notebook.put(f"shifts/{shift}.json", json.dumps(truths).encode())

    def probe(self) -> None:
        """Each robot's excitation runs, which make no part and have no outcome."""
        for name in self.site.robots if self.site.probes_per_quarter else ():
            robot = Robot(self._store, name)
            ((release, _),) = robot.assign(1, with_canary=False)
            names = [
                f"q{self.quarter}-{name}-probe-{n}" for n in range(self.site.probes_per_quarter)
            ]
            policy = release.through(self._adapter).policy
            ran = zip(
                self.cell.run_probes(policy, self._set(names, release, supervised=True)),
                self._origins(names, _PRODUCTION_DAYS),
                strict=True,
            )
            facts = {"purpose": "excitation", "robot": name}
            recorded = [self._recorded(one, Origin(**origin, **facts)) for one, origin in ran]
            robot.deliver(recorded, release.manifest)

    def correct(self, scenes: Sequence[str], attempts: int = 1) -> None:
        """Set the scenes up again, with an operator ready to take over.

        One that the robot reports as failed is tried again, up to `attempts` times in all.
        """
        robot, operators = Robot(self._store, self.site.robots[0]), Operators(self.site.operators)
        ((release, _),) = robot.assign(1, with_canary=False)
        # Operators work through the list in no particular order.
        names = sorted(scenes, key=seed_of)
        facts = {"purpose": "correction", "robot": robot.name, "release": release.manifest.version}
        origins, recorded = self._origins(names, _CORRECTION_DAYS), []
        for retry in range(attempts):
            names, ending = [one["scene"] for one in origins], "-corrected" + "-again" * retry
            tried = [
                self._recorded(
                    attempt,
                    Origin(
                        **origin | {"name": origin["name"] + ending},
                        **facts,
                        operator=operators.crew[seat].name,
                    ),
                )
                for attempt, origin, seat in zip(
                    self.run(release, names, operators, retry),
                    origins,
                    operators.on_duty(self._set(names, release, supervised=True, retry=retry)),
                    strict=True,
                )
            ]
            recorded += tried
            if not (
                origins := list(compress(origins, (not one.reported_success for one in tried)))
            ):
                break
        robot.deliver(recorded, release.manifest)

    def taken_over(self, scenes: Sequence[str]) -> list[bool]:
        """Whether an operator would take over in each. Nothing is delivered."""
        ((release, _),) = Robot(self._store, self.site.robots[0]).assign(1, with_canary=False)
        ran = self.run(release, scenes, Operators(self.site.operators), films=False)
        return [bool(one.episode.takeover.any()) for one in ran]

    def staged(self, scene: str, setup: str) -> str:
        """The scene that an operator sets up for a row of a trial sheet."""
        if not setup:
            return scene
        names = [f"{scene}/{number}" for number in range(_SHELF)]
        drawn = self._drawn(names)
        kinds = zip(self.cell.conditions(drawn), self.cell.products(drawn), strict=True)
        for name, (condition, product) in zip(names, kinds, strict=True):
            if slice_name(setup) in (condition, f"product={product}"):
                return name
        raise InputError(
            f"The simulated site cannot set up {setup!r} in quarter {self.quarter}. In "
            "evaluation.regression.protected, name a condition of its site file, or product=NAME."
        )

    def products(self, names: Sequence[str]) -> list[str]:
        return self.cell.products(self._drawn(names))

    def _permit(self, shift: str) -> Permit:
        """As it was when the shift first began, so that a repeat delivers the same episodes."""
        key = f"permits/{shift}.json"
        try:
            return parse_json(Permit, self._notebook.get(key), key)
        except Missing:
            permit, _ = read_permit(self._store)
        if permit.revision:
            self._notebook.put(key, permit.model_dump_json().encode())
        return permit

    def _shift(self, name: str, shift: str, names: list[str], permit: Permit) -> _Shift:
        robot = Robot(self._store, name, seed_of(self.seed, shift, name))
        assigned = robot.assign(len(names))
        tosses = robot.toss(assigned, permit, Explorer(name))
        by_version, exploring = defaultdict[str, list[str]](list), list[str]()
        for scene, (release, _), toss in zip(names, assigned, tosses, strict=True):
            (exploring if "perturbation" in toss else by_version[release.manifest.version]).append(
                scene
            )
        jobs = [(robot.release(version), its) for version, its in by_version.items()]
        starts = range(0, len(exploring), SHARD_SIZE)
        jobs += [(assigned[0].release, exploring[at : at + SHARD_SIZE]) for at in starts]
        return _Shift(robot, names, assigned, tosses, jobs)

    def _drawn(self, names: Sequence[str]) -> Scenes:
        return self.cell.draw(Scenes.named(list(map(original_scene, names)), "site", self.seed))

    def _set(
        self, names: Sequence[str], release: Release, supervised: bool, retry: int = 0
    ) -> Scenes:
        """A scene that is set up again has the same object in the same place, and new noise."""
        stream = "noise" + "-again" * retry
        noise = Scenes.named(names, stream, self.seed, release.manifest.version, supervised)
        return noise.with_values(self._drawn(names).values)

    def _origins(self, names: Sequence[str], days: Sequence[int]) -> list[dict]:
        """Scenes spread evenly over the quarter's `days`."""
        origins = []
        for row, product in enumerate(self.products(names)):
            day = 91 * (self.quarter - 1) + days[row * len(days) // len(names)]
            start = _FIRST_MORNING + timedelta(days=day, seconds=10 * row % 50_000)
            scene = {"name": names[row], "scene": names[row], "conditions": {"product": product}}
            origins.append({**scene, "started_at": start})
        return origins

    def _recorded(self, attempt: Attempt, origin: Origin) -> Episode:
        episode, reported = attempt.episode, bool(self.cell.reported_success(attempt))
        if attempt.diverged:  # it is delivered as a failure, with nothing in it to imitate
            episode = replace(
                episode,
                observations={
                    k: np.nan_to_num(v, posinf=0, neginf=0) for k, v in episode.observations.items()
                },
                action=np.nan_to_num(episode.action, posinf=0, neginf=0),
                takeover=np.zeros_like(episode.takeover),
            )
        return replace(episode, origin=origin, reported_success=reported, scene_values={})

    def _truth(self, attempt: Attempt) -> Truth:
        cell, episode = self.cell, attempt.episode
        mode = None if attempt.success else cell.failure_mode(attempt)
        return Truth(
            mode,
            cell.onset(attempt),
            len(episode),
            cell.segments(episode),
            diverged=attempt.diverged,
        )
