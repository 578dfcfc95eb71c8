"""A fixed pool of environments: one process for each core, with a few copies in each."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from robot_flywheel import adapters
from robot_flywheel.envs.source import EnvSource
from robot_flywheel.envs.spaces import Spaces
from robot_flywheel.episodes.episode import Floats, Mask, Pictures
from robot_flywheel.errors import InputError
from robot_flywheel.robot.pipe import Pipe
from robot_flywheel.schema import validate
from robot_flywheel.sim.rollout import cores

_TIMEOUT_S = 300
Start: TypeAlias = tuple[int, Mapping[str, float] | None]
"""The seed and options of a reset."""


class EnvError(InputError):
    """The environment failed, died or hung."""


class Step(NamedTuple):
    """One row for each copy."""

    vector: Floats
    pictures: dict[str, Pictures]
    status: Mask
    """Success, ended, damage, collision and near miss."""
    advice: Floats | None
    """The expert's action."""


class Worker:
    def __init__(self, source: EnvSource, patience_s: float = _TIMEOUT_S) -> None:
        """`patience_s` is for its start."""
        for file, text in source.files:
            if text is None:
                raise EnvError(f"{file} does not exist, or cannot be read. Check the path.")
        if not shutil.which(source.interpreter):
            raise EnvError(
                f"There is no interpreter {source.interpreter}. Correct --env-python, or "
                "simulation.python."
            )
        scripts = [str(adapters.FOLDER / name) for name in ("serve.py", "gymnasium_env.py")]
        name, command = f"The environment {source.name}", [source.interpreter, *scripts]
        log = source.state and source.state / "logs" / "environment.log"
        self.pipe = Pipe(name, command, source.folder, patience_s, log, EnvError)
        self.copies = source.copies
        wanted = {"env": source.env, "expert": source.expert, "copies": source.copies}
        self.pipe.ask({"call": "load", "files": dict(source.files), **wanted})
        described, _ = self.pipe.ask({"call": "start"})
        self.pipe.timeout_s = _TIMEOUT_S
        self.spaces = validate(Spaces, described["spaces"], name)
        self.places: dict[str, str] = described["places"]
        """The file and line of its `reset`, `step` and `expert`."""
        self.renders: bool = described["renders"]

    def add_copy(self) -> None:
        """The first step makes any that are lacking."""
        self.pipe.ask({"call": "copy"})

    def signals(self) -> list[str]:
        """The keys that the flywheel reads, of those that any step's `info` has had."""
        return list(self.pipe.ask({"call": "signals"})[0]["signals"])

    def picture(self) -> Pictures:
        """Of the first copy, as it stands."""
        shape = self.pipe.ask({"call": "render"})[0]["shape"]
        return self.pipe.ask({"call": "picture"}, {}, {"picture": ("uint8", shape)})[1]["picture"]

    def step(
        self, action: Floats, running: Sequence[bool], start: Sequence[Start | None], advise: bool
    ) -> Step:
        """Each copy starts a scene, takes its action if it is running, or rests."""
        spaces, rows = self.spaces, self.copies
        cameras = {"/".join(["image", *box.path]): box for box in spaces.cameras}
        wanted = {name: ("uint8", [rows, *box.shape]) for name, box in cameras.items()}
        wanted |= {"vector": ("float32", [rows, spaces.width]), "status": ("float32", [rows, 5])}
        wanted |= {"advice": ("float32", list(action.shape))} if advise else {}
        header = {"call": "step", "running": running, "start": start, "advise": advise}
        _, given = self.pipe.ask(header, {"action": np.asarray(action, "<f4")}, wanted)
        pictures = {box.key: given[name] for name, box in cameras.items()}
        return Step(given["vector"], pictures, given["status"] > 0, given.get("advice"))


_idle: dict[EnvSource, list[Worker]] = defaultdict(list)
_lock, _turns = threading.Lock(), threading.Semaphore(cores())


@contextmanager
def leased(source: EnvSource, patience_s: float = _TIMEOUT_S) -> Iterator[Worker]:
    """Idle workers of another environment are ended, so memory holds only one pool."""
    with _turns:
        with _lock:
            others = [one for key in list(_idle) if key != source for one in _idle.pop(key)]
            worker = _idle[source].pop() if _idle[source] else None
        for other in others:
            other.pipe.close()
        if not (worker and worker.pipe.is_ready):  # one may be killed while it is idle
            worker = Worker(source, patience_s)
        try:
            yield worker
        except BaseException:  # an answer may be half read
            worker.pipe.close()
            raise
        with _lock:
            _idle[source].append(worker)
