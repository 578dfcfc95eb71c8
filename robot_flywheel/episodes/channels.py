"""A robot's observations and actions, by name and unit."""

import math
from collections.abc import Collection, Iterable
from typing import Any, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from robot_flywheel.episodes.episode import SIGHT
from robot_flywheel.errors import InputError, choices
from robot_flywheel.schema import Frozen


class Channel(Frozen):
    """One vector that has a value in every frame."""

    names: tuple[str, ...] = Field(description="A name for each element.")
    units: tuple[str, ...] | None = Field(
        None, description="A unit for each element, or null where nobody has declared them."
    )

    @classmethod
    def of(cls, **units: str) -> Self:
        """`Channel.of(x="m", yaw="rad")`."""
        return cls(names=tuple(units), units=tuple(units.values()))

    @model_validator(mode="after")
    def _one_unit_each(self) -> Self:
        if self.units is not None and len(self.units) != len(self.names):
            raise ValueError(f"{len(self.names)} names need as many units, not {len(self.units)}")
        return self


class Camera(Frozen):
    """A camera whose frames a release's encoder turns into an observation channel.

    Several share one frozen encoder, and fill equal blocks of its channel in their order.
    """

    key: str = Field(
        pattern=r"^[^/\\.][^/\\]*$",
        description="LeRobot's key for its video, such as observation.images.front.",
    )
    height: int = Field(ge=1, le=8192, description="In pixels.")
    width: int = Field(ge=1, le=8192, description="In pixels.")
    feeds: str = Field(description="The observation channel that the encoder fills.")
    relative_to: dict[str, str] = Field(
        {}, description="An element of that channel, to the CHANNEL.NAME that it is measured from."
    )
    triggered: bool = Field(False, description="It takes one picture, as an attempt begins.")
    frozen: str | None = Field(
        None,
        pattern="^[0-9a-f]{64}$",
        description="The digest of the pretrained encoder that `init --encoder` stored, if any.",
    )

    def __str__(self) -> str:
        when = "one picture an attempt" if self.triggered else "video"
        return f"{self.key}, {self.width} wide and {self.height} high, taking {when}"


class Channels(Frozen):
    """The contract between a robot and its policy."""

    fps: float = Field(gt=0, description="Control rate in Hz.")
    observations: dict[str, Channel] = Field(
        min_length=1, description="The policy's inputs, under LeRobot's keys."
    )
    action: Channel = Field(description="What the policy returns.")
    camera: Camera | tuple[Camera, ...] | None = Field(
        None, description="One, or a list that share a frozen encoder. Null: no pictures."
    )

    @field_validator("camera", mode="before")
    @classmethod
    def _in_one_form(cls, given: Any) -> Any:
        """Equal channels need equal digests. An error then names a key, and not each form."""
        if not isinstance(given, list | tuple):
            return given if given is None else Camera.model_validate(given)
        cameras = TypeAdapter(tuple[Camera, ...]).validate_python(given)
        return cameras if len(cameras) > 1 else next(iter(cameras), None)

    @property
    def cameras(self) -> tuple[Camera, ...]:
        return (self.camera,) if isinstance(self.camera, Camera) else self.camera or ()

    @property
    def first_camera(self) -> Camera | None:
        """The one that a cell draws, and on whose pictures keypoints are marked."""
        return next(iter(self.cameras), None)

    @property
    def frozen(self) -> str | None:
        """The digest of the cameras' pretrained encoder, if they have one."""
        return self.cameras[0].frozen if self.cameras else None

    @property
    def sighted(self) -> tuple[str, ...]:
        """The keys of the cameras that have a block in `SIGHT`."""
        return tuple(camera.key for camera in self.cameras if camera.frozen)

    @property
    def sensed(self) -> dict[str, Channel]:
        """The observations that no camera feeds."""
        fed = {camera.feeds for camera in self.cameras}
        return {key: channel for key, channel in self.observations.items() if key not in fed}

    @property
    def named(self) -> dict[str, Channel]:
        """The observations, and then the action under the key `action`."""
        return {**self.observations, "action": self.action}

    def origins(self) -> dict[int, tuple[str, int]]:
        """The camera's `relative_to`, by position: an element, to a channel and its element."""
        return {
            self.observations[camera.feeds].names.index(name): self._elements()[origin]
            for camera in self.cameras
            for name, origin in camera.relative_to.items()
        }

    def _elements(self) -> dict[str, tuple[str, int]]:
        """CHANNEL.NAME to its channel and position, for all that is sensed."""
        return {
            f"{key}.{name}": (key, index)
            for key, channel in self.sensed.items()
            for index, name in enumerate(channel.names)
        }

    @model_validator(mode="after")
    def _cameras_fit(self) -> Self:
        keys = [camera.key for camera in self.cameras]
        for camera in self.cameras:
            if camera.key in self.observations:
                raise ValueError(
                    f"camera.key, {camera.key}, is a channel's too. Rename one of them"
                )
            if keys.count(camera.key) > 1:
                raise ValueError(f"camera lists {camera.key} twice. Remove one")
            if camera.frozen and camera.feeds != SIGHT:
                raise ValueError(
                    f"camera.feeds is {camera.feeds!r}. A frozen encoder feeds {SIGHT}"
                )
            _require_among("camera.feeds", [camera.feeds], self.observations)
            names = self.observations[camera.feeds].names
            _require_among("camera.relative_to", camera.relative_to, names)
            _require_among("camera.relative_to", camera.relative_to.values(), self._elements())
            shares = camera.frozen and camera.frozen == self.frozen and not camera.relative_to
            if len(keys) > 1 and (not shares or len(names) % len(keys)):
                raise ValueError(
                    f"several cameras need the same `frozen` encoder, equal blocks of {SIGHT} and "
                    "no `relative_to`. `flywheel init --encoder` sets them up"
                )
        return self

    @model_validator(mode="after")
    def _observes_something(self) -> Self:
        """The action may be empty, as in a log that can be inspected but not learnt from."""
        for key, channel in self.observations.items():
            if not channel.names:
                raise ValueError(f"{key} has no names. Give one for each element")
        return self

    def require(self, found: "Channels", where: str) -> None:
        """Refuse the recording at `where` unless `found` offers all of these channels."""
        if problems := self.differences(found, "the project"):
            raise InputError(
                f"{where} does not match the project's channels: {'; '.join(problems)}. "
                "Convert the recording, or give it a project of its own."
            )

    def differences(self, found: "Channels", owner: str, live: bool = False) -> list[str]:
        """What `found` lacks of these channels, which belong to `owner`.

        It may have more. Units are compared only where both sides declare them. A recording may
        lack the camera, and what a frozen encoder makes of it. A `live` robot or cell may not lack
        the camera.
        """
        problems, needed = [], self.named
        there = [str(camera) for camera in found.cameras]
        for camera in self.cameras if live or there else ():
            if str(camera) not in there:
                has = f"its camera is {' or '.join(there)}" if there else "it has no camera"
                problems.append(f"{has}, and {owner}'s is {camera}")
        if self.frozen and (live or SIGHT not in found.observations):
            del needed[SIGHT]
        if not math.isclose(found.fps, self.fps, rel_tol=1e-6):
            problems.append(f"it runs at {found.fps:g} Hz, and {owner} at {self.fps:g} Hz")
        offered = found.named
        for key, ours in needed.items():
            theirs = offered.get(key)
            if theirs is None:
                problems.append(f"it has {_listed(offered)}, and {owner} needs {key}")
            elif _folded(theirs.names) != _folded(ours.names):
                order = " in that order" if sorted(theirs.names) == sorted(ours.names) else ""
                problems.append(
                    f"its {key} is {_listed(theirs.names)}{order}, "
                    f"and {owner}'s is {_listed(ours.names)}"
                )
            elif theirs.units and ours.units and theirs.units != ours.units:
                problems.append(
                    f"its {key} is in {_listed(theirs.units)}, "
                    f"and {owner}'s is in {_listed(ours.units)}"
                )
        return problems


def _require_among(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{setting} names {name!r}, which is unknown. {choices(name, known)}")


def _folded(names: Iterable[str]) -> list[str]:
    """A table's header is read without regard to case, or to what parts its words."""
    return [name.casefold().replace("-", "_").replace(" ", "_") for name in names]


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"
