"""Copies of a Gymnasium environment: `python serve.py gymnasium_env.py`, in its own interpreter."""

from __future__ import annotations

import faulthandler
import functools
import importlib.util
import inspect
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_INSTALL = f"Install it for {sys.executable}, or name another interpreter with --env-python"
try:
    import gymnasium
    from gymnasium import spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}. {_INSTALL}") from None

SUCCESS = ("success", "is_success")
INCIDENTS = ("damage", "collision", "near_miss")
_NOT_THEIRS = (os.path.dirname(__file__), *gymnasium.__path__, *np.__path__, "<")


class Refused(Exception):
    """The message says it all."""


def _told(call: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """An error becomes one line, with its place in the user's code."""

    @functools.wraps(call)
    def answer(self: Environments, request: dict[str, Any], arrays: Any) -> dict[str, Any]:
        try:
            return call(self, request, arrays)
        except Exception as error:  # noqa: BLE001 - whatever the user's own code raises
            traceback.print_exc()
            return {"error": " ".join(_described(error, self.files).split())}

    return answer


class Slot(gymnasium.Wrapper):
    """One copy. It starts and rests when told, so the vector environment never resets it."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.start: tuple[int, dict[str, float] | None] | None = None
        self.running, self.ended, self.seen = False, False, None
        self.info: dict[str, Any] = {}

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        given = self.env.reset(seed=seed, options=options)
        if not (isinstance(given, tuple) and len(given) == 2):
            raise Refused(f"{_place(self.unwrapped.reset)}: reset must return (observation, info)")
        self.seen, self.ended, self.info = given[0], False, {}
        return self.seen, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.start:
            self.reset(seed=self.start[0], options=self.start[1])
        elif self.running:
            given = self.env.step(action)
            if not (isinstance(given, tuple) and len(given) == 5 and isinstance(given[4], dict)):
                due = "(observation, reward, terminated, truncated, info)"
                raise Refused(f"{_place(self.unwrapped.step)}: step must return {due}")
            self.seen, _, terminated, truncated, self.info = given
            self.ended = bool(terminated or truncated)
        return self.seen, 0.0, False, False, {}

    def status(self) -> list[bool]:
        success = any(self.info.get(key) for key in SUCCESS)
        return [success, self.ended, *(bool(self.info.get(key)) for key in INCIDENTS)]


class Environments:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request, self.files = request, request["files"]
        self._modules: dict[str, types.ModuleType] = {}
        self._slots: list[Slot] = []
        self._signals: set[str] = set()
        self._vector: Any = None
        faulthandler.enable()  # a crash in native code then leaves its place in the log

    @_told
    def start(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        """Makes one copy, and describes it."""
        name, expert = self._request["env"], self._request["expert"]
        place, _, last = name.rpartition(":")
        if place and last.isidentifier():
            self._make = self._function(name)
        else:
            if place:  # it registers the id
                self._module(place)
            self._make = functools.partial(_registered, last)
        self._expert = self._function(expert) if expert else None
        env = self._add()
        actions, self._boxes = env.action_space, list(_boxes(env.observation_space))
        if not (isinstance(actions, spaces.Box) and actions.dtype.kind == "f"):
            raise Refused(f"Its actions are {actions}. Wrap it so that they are a Box of floats")
        env.reset(seed=0)
        self._require_shapes(env, "reset")
        env.running = True
        env.step(np.clip(np.zeros(actions.shape), actions.low, actions.high).astype(actions.dtype))
        self._require_shapes(env, "step")
        self._signals.update(env.info)
        described = {
            "observations": [
                {"path": path, "shape": box.shape, "is_image": _is_image(box)}
                for path, box in self._boxes
            ],
            "low": actions.low.ravel().tolist(),
            "high": actions.high.ravel().tolist(),
            "fps": float(env.metadata.get("render_fps") or 0) or None,
            "max_steps": env.spec and env.spec.max_episode_steps,
            "ranges": _ranges(env.metadata.get("ranges", {})),
            "task": env.metadata.get("task"),
            **self.signals(request, arrays),
        }
        own = {"reset": env.unwrapped.reset, "step": env.unwrapped.step, "expert": self._expert}
        places = {key: _place(one) for key, one in own.items()}
        renders = _renders(env) or any(_is_image(box) for _, box in self._boxes)
        return {"spaces": described, "places": places, "renders": renders}

    @_told
    def copy(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        self._add().reset(seed=0)
        return {}

    def signals(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        return {"signals": [key for key in (*SUCCESS, *INCIDENTS) if key in self._signals]}

    @_told
    def step(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        """Each copy starts a scene, takes its action or rests."""
        slots = self._slots
        if self._vector is None:
            while len(slots) < self._request["copies"]:
                self._add()
            makers = [lambda slot=slot: slot for slot in slots]
            self._vector = gymnasium.vector.SyncVectorEnv(makers, copy=False)
            self._vector.reset(seed=0)
        for slot, start, running in zip(slots, request["start"], request["running"]):  # noqa: B905
            slot.start, slot.running = start, running
        space = self._vector.action_space
        # A gain can take a command past its bounds, where a real actuator saturates.
        actions = arrays["action"].reshape(space.shape).clip(space.low, space.high)
        seen = self._vector.step(actions.astype(space.dtype))[0]
        vectors, answer = [np.zeros((len(slots), 0))], {}
        for path, box in self._boxes:
            if _is_image(box):
                answer["/".join(["image", *path])] = _part(seen, path)
            else:
                vectors.append(_part(seen, path).reshape(len(slots), -1))
        self._signals.update(*(slot.info for slot in slots))
        answer.update(vector=np.hstack(vectors), status=np.array([one.status() for one in slots]))
        if request["advise"]:
            sound = np.isfinite(answer["vector"]).all(axis=1)
            answer["advice"] = np.array(list(map(self._advice, slots, sound)))
        return answer

    @_told
    def render(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        """Draws the first copy, or takes its first camera. `picture` then gives that."""
        slot = self._slots[0]
        if _renders(slot):
            mode, slot.unwrapped.render_mode = slot.unwrapped.render_mode, "rgb_array"
            self._picture = np.asarray(slot.render())
            slot.unwrapped.render_mode = mode
        else:
            self._picture = next(_part(slot.seen, at) for at, box in self._boxes if _is_image(box))
        if self._picture.dtype != np.uint8 or self._picture.shape[2:] != (3,):
            raise Refused(f"{_place(slot.unwrapped.render)}: render must give uint8 (h, w, 3)")
        return {"shape": self._picture.shape}

    def picture(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        return {"picture": self._picture}

    def _advice(self, slot: Slot, sound: bool) -> np.ndarray:
        shape = slot.action_space.shape or ()
        if not (self._expert and sound and (slot.start or slot.running)):
            return np.zeros(shape).ravel()
        action = np.asarray(self._expert(slot.seen), float)
        if action.shape != shape:
            raise Refused(
                f"{_place(self._expert)}: the expert's action has the shape {action.shape}. "
                f"Make it {shape}"
            )
        return action.ravel()

    def _add(self) -> Slot:
        if not isinstance(env := self._make(), gymnasium.Env):
            raise Refused(f"{_place(self._make)}: it returns {env!r}, not a gymnasium.Env")
        self._slots.append(Slot(env))
        return self._slots[-1]

    def _require_shapes(self, slot: Slot, method: str) -> None:
        for path, box in self._boxes:
            try:
                found = f"the shape {np.shape(_part(slot.seen, path))}"
            except (LookupError, TypeError):
                found = "nothing"
            if found != f"the shape {box.shape}":
                raise Refused(
                    f"{_place(getattr(slot.unwrapped, method))}: {method} gives {found} for "
                    f"{'.'.join(path) or 'the observation'}, and its space has {box.shape}"
                )

    def _function(self, name: str) -> Callable[..., Any]:
        place, _, function = name.rpartition(":")
        if not callable(found := getattr(self._module(place), function, None)):
            raise Refused(f"{place} has no function {function}")
        return found

    def _module(self, place: str) -> types.ModuleType:
        """A file's text comes with the request, since a cluster's worker may lack the file."""
        if place in self.files and place not in self._modules:
            module = self._modules[place] = types.ModuleType(f"flywheel_env_{len(self._modules)}")
            module.__file__, sys.modules[module.__name__] = place, module
            root, packages = os.path.dirname(place), ""
            sys.path.append(root)
            while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root):
                root, package = os.path.split(root)
                packages = f"{package}.{packages}"
            module.__package__ = packages.rstrip(".")
            sys.path.insert(0, root)
            exec(compile(self.files[place], place, "exec"), vars(module))
        return self._modules.get(place) or importlib.import_module(place)


def _registered(name: str) -> gymnasium.Env:
    """A namespace, as in gym_pusht/PushT-v0, is usually the package that registers it."""
    package = name.partition("/")[0]
    if "/" in name and package.isidentifier() and importlib.util.find_spec(package):
        importlib.import_module(package)
    try:
        return gymnasium.make(name)
    except gymnasium.error.UnregisteredEnv as error:
        raise Refused(
            f"{str(error).strip()} If a package registers it, install that for {sys.executable} "
            "and write PACKAGE:ID"
        ) from None


def _described(error: Exception, files: dict[str, str]) -> str:
    if isinstance(error, Refused):
        return str(error)
    frames = [(one.filename, one.lineno) for one in traceback.extract_tb(error.__traceback__)]
    said = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        frames, said = [*frames, (error.filename, error.lineno)], error.msg
    elif isinstance(error, ModuleNotFoundError):
        said += f". {_INSTALL}"
    standard = os.path.dirname(os.__file__)
    theirs = [one for one in frames if one[0] in files] or [
        (file, line)
        for file, line in frames
        if not file.startswith(_NOT_THEIRS) and ("-packages" in file or standard not in file)
    ]
    place = "{}, line {}: ".format(*theirs[-1]) if theirs else ""
    return f"{place}{type(error).__name__}" + f": {said}" * bool(said)


def _place(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return getattr(function, "__name__", type(function).__name__)
    return f"{code.co_filename}, line {code.co_firstlineno}"


def _ranges(declared: Any) -> dict[str, list[float]]:
    try:
        ranges = {name: [float(low), float(high)] for name, (low, high) in declared.items()}
        if all(-np.inf < low <= high < np.inf for low, high in ranges.values()):
            return ranges
    except (AttributeError, TypeError, ValueError):
        pass
    raise Refused(f'Write metadata["ranges"] as {{name: (low, high)}}, not {declared!r}')


def _boxes(space: spaces.Space, path: tuple[str, ...] = ()) -> Iterator[tuple[Any, spaces.Box]]:
    if isinstance(space, spaces.Box):
        yield path, space
    elif isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _boxes(part, (*path, key))
    else:
        raise Refused(f"It observes {space}. Wrap it so that it observes a Box or a Dict of them")


def _part(observation: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def _renders(env: gymnasium.Env) -> bool:
    return "rgb_array" in (env.metadata.get("render_modes") or ())


def _is_image(box: spaces.Box) -> bool:
    return box.dtype == np.uint8 and box.shape[2:] == (3,)


load = Environments
