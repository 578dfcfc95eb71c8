"""A site of the user's own: one function makes an attempt, and this does the paperwork."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from robot_flywheel import progress
from robot_flywheel.demo.true_rates import NOTEBOOK
from robot_flywheel.episodes.episode import Episode, Floats, Origin
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.evaluation.plans import original_scene
from robot_flywheel.robot.client import Assignment, Robot
from robot_flywheel.robot.explorer import Explorer
from robot_flywheel.robot.limiter import published_limiter
from robot_flywheel.robot.perturbation import PerturbedPolicy
from robot_flywheel.robot.release import Release
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.services.environment import ignore_profile
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.sim_site.request import Request, cells_of, deliver_results
from robot_flywheel.state.project import Project
from robot_flywheel.state.steps import current_wait
from robot_flywheel.store import folders
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.permit import read_permit

_POLICIES_KEPT = 2
_NO_TOSS: Mapping[str, Any] = {}


class Controls:
    """The policy in one attempt. Call it at every step."""

    def __init__(self, release: Release, policy: Policy) -> None:
        self._channels, self._policy = release.manifest.channels, policy
        self._steps: list[tuple[dict[str, np.ndarray], Floats, bool, float]] = []
        policy.reset(np.ones(1, bool))

    def __call__(
        self, observations: Mapping[str, ArrayLike], takeover: ArrayLike | None = None
    ) -> Floats:
        """The action to carry out, which is `takeover` if an operator gives one."""
        seen = {key: np.array(values) for key, values in observations.items()}
        for key, channel in self._channels.sensed.items():
            if np.shape(seen.get(key, ())) != (len(channel.names),):
                raise InputError(f"Give {key} at every step, as {len(channel.names)} numbers.")
        decision = self._policy.act({key: values[None] for key, values in seen.items()})
        seen |= {key: values[0] for key, values in decision.seen.items()}
        action = np.array(decision.action[0] if takeover is None else takeover, np.float32)
        if action.shape != decision.action[0].shape:
            raise InputError(f"Give a takeover as {len(decision.action[0])} numbers.")
        self._steps.append((seen, action, takeover is not None, decision.confidence[0]))
        return action.copy()

    def episode(self) -> Episode:
        if not self._steps:
            raise InputError("The attempt took no step. Call its first argument at each one.")
        seen, actions, takeover, confidence = zip(*self._steps, strict=True)
        return Episode(
            index=0,
            timestamps=np.arange(len(seen), dtype=np.float32) / np.float32(self._channels.fps),
            observations={
                key: np.array([one[key] for one in seen], np.float32)
                for key in self._channels.observations
            },
            action=np.array(actions),
            takeover=np.array(takeover),
            confidence=np.array(confidence, np.float32),
            pictures={
                key: np.array([one[key] for one in seen])
                for key, first in seen[0].items()
                if first.ndim == 3
            },
        )


MakeAttempt: TypeAlias = Callable[[Controls, int, bool], bool]
"""From the policy, the scene's seed and whether an operator stands by, to whether it succeeded."""


class ScriptedSite:
    def __init__(self, project: str | Path, attempt: MakeAttempt, robot: str = "robot-1") -> None:
        self._project, self._attempt = Project(project), attempt
        self._robot = Robot(self._project.store, robot)
        self._notebook = LocalStore(self._project.folder / NOTEBOOK / "scripted")
        self._explorer = Explorer(robot, self._project.folder / NOTEBOOK / f"explored-{robot}.json")
        self._policies: dict[str, Policy] = {}
        self.outcomes: dict[str, bool] = {}
        """Whether each episode that this site has delivered succeeded, by its id."""
        for entry in self._notebook.list(""):
            self.outcomes |= json.loads(self._notebook.get(entry.key))["outcomes"]

    def cycle(self) -> Iterator[Request]:
        """Each request of the open cycle, or of a new one, until it closes or needs its owner."""
        ignore_profile()
        project = self._project
        status, answered = advance_project(project.folder, open_next=True), set[str]()
        while (wait := current_wait(project.record())) and wait.awaited != "approval":
            if status.busy or status.refused:
                raise FlywheelError(" ".join(status.refused) or status.message)
            if (
                wait.request in answered
            ):  # a correction failed, and would fail in the same way again
                answered.remove(wait.request)
                status = advance_project(project.folder, now=True)
                continue
            before = [project.store.list(door) for door in folders.INBOXES]
            yield Request(project.store, wait.request)
            if before == [project.store.list(door) for door in folders.INBOXES]:
                raise FlywheelError(f"The site delivered nothing. {status.message}")
            if wait.request and wait.request.startswith(folders.BATCHES):
                answered.add(wait.request)
            status = advance_project(project.folder)
        progress.say("site", status.message)

    def produce(self, episodes: int) -> None:
        """New scenes under production or a canary, delivered with their end-of-line results."""
        if not episodes:  # there may be no release yet
            return
        shift = f"{self._robot.name}-{len(self.outcomes)}"
        scenes = [f"{shift}-{number}" for number in range(episodes)]
        coin = Robot(self._project.store, self._robot.name, seed_of(shift))
        assigned = coin.assign(episodes)
        tosses = coin.toss(assigned, read_permit(self._project.store)[0], self._explorer)
        made = self._record(zip(scenes, assigned, tosses, strict=True), supervised=False)
        results = [
            {"robot": self._robot.name, "episode": scene, **cells_of(self.outcomes[one.id])}
            for scene, one in zip(scenes, made, strict=True)
        ]
        deliver_results(self._project.store, shift, results)

    def correct(self, scenes: Iterable[str]) -> None:
        """Those scenes under production with an operator standing by, delivered as corrections."""
        jobs = ((scene, self._robot.assign(1, with_canary=False)[0], _NO_TOSS) for scene in scenes)
        self._record(jobs, supervised=True)

    def run(self, scene: str, release: str) -> bool:
        """Whether that release succeeds there. Nothing is recorded."""
        return self._run(scene, self._robot.release(release), supervised=False)[1]

    def score(self, release: str, episodes: int = 200) -> float:
        """Its success in scenes that are the same for every release, and never recorded."""
        return sum(self.run(f"score-{number}", release) for number in range(episodes)) / episodes

    def _run(
        self, scene: str, release: Release, supervised: bool, offset: Sequence[float] = ()
    ) -> tuple[Controls, bool]:
        if (version := release.manifest.version) not in self._policies:
            self._policies = dict(list(self._policies.items())[1 - _POLICIES_KEPT :])
            adapter = self._project.settings.outside.adapter_in(self._project.folder)
            self._policies[version] = release.through(adapter).policy()
        policy, channels = self._policies[version], release.manifest.channels
        if offset:
            limiter = published_limiter(self._project.store, channels.action.names)
            policy = PerturbedPolicy(policy, np.array([offset]), channels.fps, limiter)
        controls = Controls(release, policy)
        succeeded = self._attempt(controls, seed_of(original_scene(scene)) % 2**31, supervised)
        if succeeded is None:
            raise InputError("The attempt returned nothing. Return whether it succeeded.")
        return controls, bool(succeeded)

    def _record(
        self, jobs: Iterable[tuple[str, Assignment, Mapping[str, Any]]], supervised: bool
    ) -> list[Episode]:
        episodes = []
        for scene, (release, canary), toss in jobs:
            began, offset = datetime.now(UTC), toss.get("perturbation", ())
            controls, succeeded = self._run(scene, release, supervised, offset)
            origin = Origin(
                purpose="correction" if supervised else "production",
                name=f"{scene}-corrected" if supervised else scene,
                scene=scene,
                robot=self._robot.name,
                release=release.manifest.version,
                canary=canary,
                started_at=began,
            ).but(**toss)
            episodes.append(replace(controls.episode(), origin=origin, reported_success=succeeded))
        if new := [one for one in episodes if one.id not in self.outcomes]:
            outcomes = {one.id: bool(one.reported_success) for one in new}
            noted = json.dumps({"format_version": 1, "outcomes": outcomes})
            self._notebook.put(f"{uuid.uuid4().hex}.json", noted.encode())
            self.outcomes |= outcomes
            self._robot.deliver(new, release.manifest)
        return episodes
