"""Copies of a Gymnasium environment: `python serve.py gymnasium_env.py`, in its own interpreter."""

from __future__ import annotations

import importlib.util
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

SUCCESS = ("success", "is_success")
INCIDENTS = ("damage", "collision", "near_miss")


class Slot(gymnasium.Wrapper):
    """One copy. It starts and rests when told, so the vector environment never resets it."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.start: tuple[int, dict[str, float] | None] | None = None
        self.running, self.ended, self.seen, self.info = False, False, None, {}

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.seen, _ = self.env.reset(seed=seed, options=options)
        self.ended, self.info = False, {}
        return self.seen, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.start:
            self.reset(seed=self.start[0], options=self.start[1])
        elif self.running:
            self.seen, _, terminated, truncated, self.info = self.env.step(action)
            self.ended = terminated or truncated
        return self.seen, 0.0, False, False, {}

    def status(self) -> list[bool]:
        success = any(self.info.get(key) for key in SUCCESS)
        return [success, self.ended, *(bool(self.info.get(key)) for key in INCIDENTS)]


class Environments:
    def __init__(self, request: dict[str, Any]) -> None:
        sys.path.insert(0, os.getcwd())
        self._files, self._modules = request["files"], {}
        name, function = request["env"], request["env"].rpartition(":")[2]
        is_function = ":" in name and function.isidentifier()
        self._make = self._function(name) if is_function else lambda: _registered(name)
        self._expert = self._function(request["expert"]) if request["expert"] else None
        self._copies, self._first = request["copies"], self._slot()
        self._vector: Any = None

    def describe(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        env, actions = self._first, self._first.action_space
        if not isinstance(actions, spaces.Box):
            raise TypeError(f"Its actions are {actions}. Wrap it so that they are a Box")
        env.reset(seed=0)
        env.running = True
        env.step(np.clip(np.zeros(actions.shape), actions.low, actions.high).astype(actions.dtype))
        observations = [
            {"path": path, "shape": box.shape, "is_image": _is_image(box)}
            for path, box in _boxes(env.observation_space)
        ]
        return {
            "observations": observations,
            "low": actions.low.ravel().tolist(),
            "high": actions.high.ravel().tolist(),
            "fps": env.metadata.get("render_fps"),
            "max_steps": env.spec and env.spec.max_episode_steps,
            "ranges": {k: list(map(float, v)) for k, v in env.metadata.get("ranges", {}).items()},
            "task": env.metadata.get("task"),
            "signals": [key for key in (*SUCCESS, *INCIDENTS) if key in env.info],
        }

    def step(self, request: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        """Each copy starts a scene, takes its action or rests."""
        if self._vector is None:
            first = [lambda: self._first]
            self._vector = gymnasium.vector.SyncVectorEnv(first + [self._slot] * (self._copies - 1))
            self._vector.reset(seed=0)
        slots, space = self._vector.envs, self._vector.action_space
        for slot, start, running in zip(slots, request["start"], request["running"]):  # noqa: B905
            slot.start, slot.running = start, running
        seen = self._vector.step(arrays["action"].reshape(space.shape).astype(space.dtype))[0]
        vectors, answer = [np.zeros((len(slots), 0))], {}
        for path, box in _boxes(self._first.observation_space):
            values = seen
            for key in path:
                values = values[key]
            if _is_image(box):
                answer["/".join(["image", *path])] = values
            else:
                vectors.append(values.reshape(len(slots), -1))
        answer |= {"vector": np.hstack(vectors), "status": np.array([s.status() for s in slots])}
        if request["advise"]:
            answer["advice"] = np.array([self._advice(slot) for slot in slots])
        return answer

    def _advice(self, slot: Slot) -> np.ndarray:
        shape = slot.action_space.shape
        if not (self._expert and (slot.start or slot.running)):
            return np.zeros(shape).ravel()
        action = np.asarray(self._expert(slot.seen), float)
        if action.shape != shape:
            raise ValueError(f"The expert gave an action of shape {action.shape}, not {shape}")
        return action.ravel()

    def _slot(self) -> Slot:
        if not isinstance(env := self._make(), gymnasium.Env):
            raise TypeError(f"Its function returned {type(env).__name__}, not a gymnasium.Env")
        return Slot(env)

    def _function(self, name: str) -> Callable[..., Any]:
        """A file's text comes with the request, since a cluster's worker may lack the file."""
        place, _, function = name.rpartition(":")
        if place in self._files and place not in self._modules:
            module = self._modules[place] = types.ModuleType(f"flywheel_env_{len(self._modules)}")
            module.__file__, sys.modules[module.__name__] = os.path.abspath(place), module
            sys.path.insert(0, os.path.dirname(module.__file__))
            exec(compile(self._files[place], module.__file__, "exec"), vars(module))
        module = self._modules.get(place) or importlib.import_module(place)
        if not callable(found := getattr(module, function, None)):
            raise NameError(f"{place} has no function {function}")
        return found


def _registered(name: str) -> gymnasium.Env:
    """A namespace, as in gym_pusht/PushT-v0, is usually the package that registers it."""
    package = name.partition("/")[0]
    if "/" in name and package.isidentifier() and importlib.util.find_spec(package):
        importlib.import_module(package)
    return gymnasium.make(name)


def _boxes(space: spaces.Space, path: tuple[str, ...] = ()) -> Iterator[tuple[Any, spaces.Box]]:
    if isinstance(space, spaces.Box):
        yield path, space
    elif isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _boxes(part, (*path, key))
    else:
        raise TypeError(f"It observes {space}. Wrap it so that it observes a Box or a Dict of them")


def _is_image(box: spaces.Box) -> bool:
    return box.dtype == np.uint8 and box.shape[2:] == (3,)


load = Environments
