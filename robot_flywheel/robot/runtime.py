"""Running a release, with onnxruntime and numpy."""

import json
from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np
import onnxruntime

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.episodes.policy import TASK, Decision
from robot_flywheel.episodes.tasks import task_key

STATE_INPUTS = ("memory", "fresh", "real")
"""The graph's first inputs. One for each observation channel follows, under its own name."""
OUTPUTS = ("action", "confidence", "next_memory")
TASKS, CHUNK_STEPS = "tasks", "chunk_steps"
"""Optional metadata, in JSON: what the one-hot input `task` stands for, and how many actions the
memory ends in."""


def session_of(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # One thread: a control loop wants steady latency, and rollouts run a policy on each core.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3  # it warns of every optional input
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxPolicy:
    def __init__(self, weights: bytes, real: bool = True) -> None:
        self._session = session_of(weights)
        shapes = {given.name: given.shape for given in self._session.get_inputs()}
        self._memory_shape = shapes["memory"][1:]
        self._channels = [name for name in shapes if name not in STATE_INPUTS]
        notes = self._session.get_modelmeta().custom_metadata_map
        self.tasks: list[str] = json.loads(notes.get(TASKS, "[]"))
        """The instructions that it tells apart. Any other counts as none."""
        self._chunk_steps: int = json.loads(notes.get(CHUNK_STEPS, "0"))
        self._real = real
        self._state: dict[str, np.ndarray] = {"fresh": np.ones(0, bool)}
        self._rows: Ints | None = None

    def another(self) -> Self:
        """One with no past. It shares the session, which is slow to build."""
        twin = copy(self)
        twin._state = {"fresh": np.ones(0, bool)}
        return twin

    def reset(self, mask: Mask) -> None:
        if len(mask) != len(self._state["fresh"]):
            self._state = {
                "memory": np.zeros((len(mask), *self._memory_shape), np.float32),
                "fresh": np.ones(len(mask), bool),
                "real": np.full(len(mask), self._real, np.float32),
            }
        self._state["fresh"] |= mask
        self._rows = None

    def narrow(self, running: Mask) -> None:
        """Until the next reset, the other rows are given zeros and cost nothing."""
        self._rows = None if running.all() else np.flatnonzero(running)

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        inputs = {key: np.asarray(observations[key], np.float32) for key in self._channels}
        if self.tasks and TASK in observations:
            told = [task_key(str(one)) for one in observations[TASK]]
            inputs[TASK] = np.equal.outer(told, self.tasks).astype(np.float32)
        state, rows = self._state, self._rows
        if rows is None:
            action, confidence, state["memory"] = self._session.run(OUTPUTS, state | inputs)
        else:
            some = self._session.run(OUTPUTS, {k: v[rows] for k, v in (state | inputs).items()})
            size = len(state["fresh"])
            action, confidence = (np.zeros((size, *one.shape[1:]), one.dtype) for one in some[:2])
            action[rows], confidence[rows], state["memory"][rows] = some
        state["fresh"][:] = False
        return Decision(action, confidence)

    def chunk(self, actions: int) -> Floats | None:
        """(B, steps, actions): the second that the last `act` began, if the graph predicts it."""
        if not (size := self._chunk_steps * actions):
            return None
        return self._state["memory"][:, -size:].reshape(-1, self._chunk_steps, actions).copy()
