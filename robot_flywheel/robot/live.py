"""One episode on a robot, while it is happening. Nothing here touches a disk or a network."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robot_flywheel.episodes.channels import Camera, Channel
from robot_flywheel.episodes.episode import SIGHT, Episode, Floats, Origin
from robot_flywheel.episodes.policy import TASK
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.errors import FlywheelError, InputError, choices
from robot_flywheel.robot.adapter import AdapterPolicy
from robot_flywheel.robot.cache import Ready
from robot_flywheel.robot.cameras import Cameras
from robot_flywheel.robot.clock import Clock
from robot_flywheel.robot.image_encoder import CameraPolicy
from robot_flywheel.robot.limiter import Limiter
from robot_flywheel.robot.periodic import WarnOnce
from robot_flywheel.robot.perturbation import Perturber
from robot_flywheel.robot.video_recorder import Video
from robot_flywheel.store.project_file import Bounds

_Arrays: TypeAlias = dict[str, NDArray[Any]]


class _Step(NamedTuple):
    time: float
    action: Floats
    """As it was sent."""
    confidence: float
    takeover: bool


class LiveEpisode:
    """Runs the policy and records every step. Get one from `Robot.episode`."""

    def __init__(
        self,
        release: Ready,
        origin: Origin,
        limits: Mapping[str, Bounds],
        warn: WarnOnce,
        level: str | None = None,
        code: str | None = None,
    ) -> None:
        self.origin = origin
        self.task_was_read = False
        """Whether the policy, or the program that runs it, has taken `task`."""
        self.level = level
        """How far the release has been shown to work. None in a trial, and where it is unknown."""
        self.code = code
        """The coded arm, if `flywheel trial` selected this episode. The operator may see it."""
        self.checkpoint: Path | None = release.checkpoint
        """The folder to run, if the release is an external trainer's. Do not change it."""
        self.success: bool | None = None
        """Set this to the robot's own opinion of the outcome, if it has one."""
        self.clipped_frames = 0
        """The steps so far in which the policy's action had to be brought within the limits."""
        self._channels, self._warn = release.manifest.channels, warn
        self._limiter = Limiter(self._channels.action.names, limits)
        offsets = np.array([origin.perturbation], np.float32)
        self._perturber = Perturber(offsets, self._channels.fps) if self.exploring else None
        self._unperturbed: Floats | None = None
        self._name, self._job = code or origin.release, release.manifest.job
        policy, known = release.policy, []
        self._taken: tuple[str, ...] = ()
        if isinstance(policy, AdapterPolicy):
            self._taken = policy.cameras
        elif policy:
            policy, known = policy.another(), policy.tasks
        self._policy, self._held = policy, _Arrays()
        self._clock = Clock(self._channels.fps, warn)
        self._cameras = Cameras(self._channels, warn, self._taken)
        if self._policy:
            self._policy.reset(np.ones(1, bool))
            # In a trial, the warning would tell the operator which release is running.
            if known and not code and task_key(origin.task or self._job) not in known:
                told = f"does not know the task {origin.task!r}" if origin.task else "has no task"
                warn(
                    f"task {origin.task}",
                    f"{self._name} {told}, so it must guess. Pass `task` to `episode`. "
                    + choices(origin.task or "", known),
                )
        self._observations: list[dict[str, Floats]] = []
        self._steps: list[_Step] = []
        self.videos: dict[str, Video] = {}
        """Once it has ended, what each camera saw."""
        self._ended = False

    @property
    def exploring(self) -> bool:
        """Whether `origin.perturbation` is added to the policy's actions."""
        return self.origin.purpose == "exploration"

    @property
    def task(self) -> str:
        """The instruction that the policy is given and the recording has: by default, the job.

        In a trial it is the plan's.
        """
        self.task_was_read = True
        return self.origin.task or self._job

    def act(
        self,
        observations: Mapping[str, ArrayLike],
        takeover: ArrayLike | None = None,
        *,
        timestamp: float | None = None,
    ) -> tuple[Floats, float]:
        """The action to send, within the project's limits, and the policy's confidence from 0 to 1.

        While a person drives, pass their action as `takeover`. It is recorded and returned as it
        is, and the policy keeps watching so that it can take control back.

        `observations` holds a raw frame for each of the release's cameras, (height, width, 3) RGB
        uint8, as `observation.images.front` or `front`. After the first step one may be left out,
        and its last is held. Other cameras are recorded too. `timestamp` is in seconds.
        """
        if self._policy is None:
            raise InputError(
                f"{self._name} is an external trainer's checkpoint, which `act` cannot run. Give "
                "Robot an `adapter`, or run the folder `episode.checkpoint` yourself, and call "
                "`episode.record` at each step."
            )
        observations = self._cameras.by_key(observations)
        given, time = self._given(observations), self._stamp(timestamp)
        seen = _batch(given | self._pictures_for_adapter(observations))
        decision = self._policy.act(seen | {TASK: np.array([self.task])})
        action, confidence = decision.action[0], float(decision.confidence[0])
        if takeover is not None:
            action = _vector(takeover, self._channels.action, "takeover")
        elif not (_finite(action) and math.isfinite(confidence)):
            raise FlywheelError(
                f"{self._name} returned {action}, with confidence {confidence}. Stop the robot."
            )
        step = _Step(time, action, confidence, takeover is not None)
        return self._add(observations, given, decision.seen, step), confidence

    def record(
        self,
        observations: Mapping[str, ArrayLike],
        action: ArrayLike,
        confidence: float | None = None,
        takeover: bool = False,
        *,
        timestamp: float | None = None,
    ) -> Floats:
        """One step whose action the program chose itself, or with `takeover` a person.

        Returns the action to send, which is the one recorded: as from `act`, within the limits.
        """
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"confidence is {confidence}. Pass a number from 0 to 1, or None.")
        if not isinstance(takeover, bool | np.bool_):
            raise InputError("Pass the person's action as `action`, and takeover=True.")
        chosen = _vector(action, self._channels.action, "action")
        sure = math.nan if confidence is None else float(confidence)
        observations = self._cameras.by_key(observations)
        given, time = self._given(observations), self._stamp(timestamp)
        seen = self._policy.see(_batch(given)) if isinstance(self._policy, CameraPolicy) else {}
        return self._add(observations, given, seen, _Step(time, chosen, sure, bool(takeover)))

    def end(self) -> Episode | None:
        """What was recorded, or None if it took no step."""
        self._ended = True
        if not (steps := self._steps):
            return None
        self.videos |= self._cameras.finish(len(steps))
        times, actions, confidence, takeover = map(np.array, zip(*steps, strict=True))
        # A step without a confidence, as in a takeover, keeps the last one. Ingest takes no gaps.
        known = np.flatnonzero(~np.isnan(confidence))
        nearest = (np.searchsorted(known, np.arange(len(steps)), "right") - 1).clip(0)
        return Episode(
            index=0,
            timestamps=self._clock.elapsed(times),
            observations={
                # An interrupt may have come between a step's two halves.
                key: np.array([seen[key] for seen in self._observations[: len(steps)]])
                for key in self._channels.observations
            },
            action=actions,
            takeover=takeover,
            confidence=confidence[known[nearest]].astype(np.float32) if len(known) else None,
            reported_success=None if self.success is None else bool(self.success),
            origin=self.origin.but(clipped_frames=self.clipped_frames),
        )

    def _stamp(self, timestamp: float | None) -> float:
        return self._clock.stamp(timestamp, self._steps[-1].time if self._steps else None)

    def _given(self, observations: Mapping[str, ArrayLike]) -> _Arrays:
        """The channels that the program senses, and the pictures that this step uses."""
        if self._ended:
            raise InputError("This episode has ended. Take its steps inside its `with` block.")
        channels, given = self._channels, _Arrays()
        sensed = channels.observations
        if isinstance(self._policy, CameraPolicy):
            sensed = channels.sensed
        elif channels.frozen:  # the flywheel fills it in from the video
            sensed = channels.sensed
            given[SIGHT] = np.zeros(len(channels.observations[SIGHT].names), np.float32)
        given |= {key: _vector(observations.get(key), one, key) for key, one in sensed.items()}
        for camera in channels.cameras:
            given |= self._picture(observations.get(camera.key), camera)
        return given

    def _picture(self, picture: ArrayLike | None, camera: Camera) -> _Arrays:
        if picture is None:
            lacks_first = not self._steps and isinstance(self._policy, CameraPolicy)
        else:
            lacks_first = bool(self._steps) and camera.key not in self._cameras
        if lacks_first:
            raise InputError(
                f"{camera.key} is missing from the episode's first step. Pass the camera's frame "
                f"there, as uint8 RGB of shape {(camera.height, camera.width, 3)}."
            )
        if picture is None or (camera.triggered and self._steps):
            return {}
        return {camera.key: _frame(picture, camera)}

    def _pictures_for_adapter(self, observations: Mapping[str, ArrayLike]) -> _Arrays:
        for key in self._taken:
            if observations.get(key) is not None:
                frame = np.array(observations[key])
                if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
                    raise InputError(
                        f"{key} is {frame.dtype} of shape {frame.shape}. Pass the camera's raw "
                        "frame, as (height, width, 3) RGB uint8."
                    )
                self._held[key] = frame
            elif key not in self._held:
                raise InputError(
                    f"{key} is missing from the episode's first step. Pass the camera's frame."
                )
        return self._held

    def _add(
        self,
        observations: Mapping[str, ArrayLike],
        given: _Arrays,
        seen: Mapping[str, Floats],
        step: _Step,
    ) -> Floats:
        """Returns the action to send."""
        frames, keys = self._cameras.others(observations), [c.key for c in self._channels.cameras]
        frames |= {key: given.pop(key) for key in keys if key in given}
        # Only the policy's own action counts as clipped, so its limits are followed apart.
        sent = self._unperturbed = step.action if step.takeover else self._limited(step.action)
        if self._perturber:
            (moved,) = self._perturber.perturb(step.action[None])
            if not step.takeover:
                sent = self._limiter.within(moved, self._steps[-1].action if self._steps else None)
        self._observations.append(given | {key: values[0] for key, values in seen.items()})
        self._steps.append(step._replace(action=sent))
        self._cameras.add(frames, len(self._steps) - 1)
        return sent.copy()

    def _limited(self, action: Floats) -> Floats:
        sent = self._limiter.within(action, self._unperturbed)
        if changed := np.flatnonzero(sent != action).tolist():
            self.clipped_frames += 1
            for at in changed:
                name = self._channels.action.names[at]
                self._warn(
                    f"limit {name}",
                    f"The policy asked for {name} = {action[at]:.4g}, and its limits make that "
                    f"{sent[at]:.4g}. Each episode's `clipped_frames` counts such steps.",
                )
        return sent


def _batch(given: _Arrays) -> _Arrays:
    return {key: values[None] for key, values in given.items()}


def _frame(picture: ArrayLike, camera: Camera) -> NDArray[np.uint8]:
    frame, shape = np.asarray(picture), (camera.height, camera.width, 3)
    if frame.shape == (3, *shape[:2]) != shape:
        mend = "Put its colours last, with transpose(1, 2, 0)."
    elif frame.shape != shape:
        mend = "Set the camera to that size, in RGB with no alpha."
    elif frame.dtype != np.uint8:
        mend = "Pass bytes from 0 to 255, before any scaling."
    else:
        return frame
    raise InputError(
        f"{camera.key} is {frame.dtype} of shape {frame.shape}, and the release takes uint8 of "
        f"shape {shape}. {mend}"
    )


def _finite(vector: Floats) -> bool:
    """Far quicker than numpy for so few numbers. No sum of float32 overflows a Python float."""
    return math.isfinite(sum(vector.tolist()))


def _vector(values: ArrayLike | None, channel: Channel, key: str) -> Floats:
    """A copy, since drivers reuse their buffers."""
    vector = np.array(() if values is None else values, np.float32, ndmin=1)
    if vector.shape != (len(channel.names),) or not _finite(vector):
        raise InputError(
            f"{key} is {'missing' if values is None else vector}. "
            f"Pass {len(channel.names)} finite numbers: {', '.join(channel.names)}."
        )
    return vector
