"""What `init --policy` works out from a LeRobot checkpoint."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robot_flywheel.adapters.lerobot_checkpoint import Checkpoint, model_folder
from robot_flywheel.config.external import ExternalSettings
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.survey import Survey
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.deliver import PendingRecording
from robot_flywheel.operations.runnable import check_not_pointer
from robot_flywheel.robot.adapter import AdapterError, AdapterPolicy

FIRST_RELEASE = "v1"
ADAPTER = "{adapters}/lerobot_act.py"
_FEWEST_STEPS, _MOST_STEPS = 2_000, 20_000
_NEEDED = ("lerobot", "datasets", "accelerate")
_NOT_FOUND = "LeRobot is not installed here, and lerobot-train is not on PATH"
_LACKING = (
    "import importlib.util as u, sys; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))"
)
_INSTALL = 'install "lerobot[dataset,accelerate-dep,diffusion]"'


class DeployedPolicy:
    """The checkpoint that a LeRobot user's robots run."""

    def __init__(self, path: Path) -> None:
        if not (path := path.expanduser()).exists():
            raise InputError(
                f"{path} does not exist. Give the folder that lerobot-train wrote. For a policy "
                "on the Hub, first run `hf download NAME --local-dir FOLDER`."
            )
        self.folder = model_folder(path.absolute())
        try:
            self.checkpoint = Checkpoint(self.folder)
        except ValueError as error:
            raise InputError(f"{error}.") from None
        for file in self.folder.glob("*.safetensors"):
            check_not_pointer(file)
        self.python = find_python()
        source = self.checkpoint.training.get("dataset") or {}
        is_here = os.path.isdir(source.get("root") or "")
        self.trained_on: str | None = source.get("root" if is_here else "repo_id")
        """The dataset of its training run, as a path or a name on the Hub."""
        self._names = {
            Path(str(source[key])).name for key in ("root", "repo_id") if source.get(key)
        }

    def origin_of(self, folder: Path, survey: Survey) -> Origin:
        """For a recording that states no purpose. `lerobot-record` leaves none of these signs."""
        name = re.sub(r"/snapshots/[^/]+$", "", folder.as_posix()).rpartition("/")[2]
        name = name.rpartition("--")[2] if name.startswith("datasets--") else name
        has_run = survey.takeovers or survey.has_confidence or survey.flags[False]
        if name.startswith(("rollout_", "eval_")) or (has_run and name not in self._names):
            # With no purpose, the inbox tells production from episodes that are all correction.
            return Origin() if any(survey.releases) else Origin(release=FIRST_RELEASE)
        return Origin(purpose="demonstration")

    def channels_in(self, recordings: Sequence[PendingRecording]) -> Channels:
        """Those that it takes. Refuses a recording that it could not have run in."""
        for one in recordings:
            widths = {key: len(channel.names) for key, channel in one.channels.named.items()}
            if found := self.checkpoint.mismatches(widths, one.survey.sizes):
                raise InputError(
                    f"The checkpoint {self.folder} does not fit {one.delivery.source}: "
                    f"{'; '.join(found)}. Give a dataset from the robot that runs it, with its "
                    "video."
                )
        offered = recordings[0].channels
        taken = {key: offered.observations[key] for key in self.checkpoint.channels}
        return offered.but(observations=taken or offered.observations)

    def settings(self) -> dict[str, Any]:
        """Sections of flywheel.yaml. Fine-tuning takes a fifth of the steps that trained it."""
        trained = self.checkpoint.training.get("steps") or 5 * _MOST_STEPS
        steps = min(max(trained // 5, _FEWEST_STEPS), trained, _MOST_STEPS)
        # lerobot-rollout runs one checkpoint, so a canary would wait for episodes that never come.
        gate = {"max_canary_pairs": 0}
        return {"outside": self._outside(), "finetune": {"steps": steps}, "evaluation": gate}

    def tried(self, channels: Channels, job: str) -> str:
        """Load it, which takes a step. Returns what was found, as a sentence."""
        with tempfile.TemporaryDirectory() as scratch:
            adapter = self._outside().adapter_in(Path(scratch))
            assert adapter
            try:
                with AdapterPolicy(adapter, self.folder, channels, job) as policy:
                    taken = ", ".join(policy.inputs + policy.cameras)
            except AdapterError as error:
                cause = str(error).removesuffix(f" Its log is {adapter.log}.")
                raise InputError(f"{self.python} cannot run {self.folder}. {cause}") from None
        return f"The adapter loads it, and it takes {taken}."

    def _outside(self) -> ExternalSettings:
        places = ("{dataset}", "{incumbent}", "{output}", "--seed={seed}", "--steps={steps}")
        return ExternalSettings(
            trainer=(self.python, "{adapters}/lerobot_train.py", *places),
            adapter=(self.python, "{adapters}/serve.py", ADAPTER),
            cameras=tuple(self.checkpoint.cameras),
        )


def find_python() -> str:
    """LEROBOT_PYTHON, or else this Python, or else the one beside `lerobot-train` on PATH."""
    if named := os.environ.get("LEROBOT_PYTHON"):
        named = os.path.expanduser(named)
        pythons = [shutil.which(named) or named]
    else:
        script = shutil.which("lerobot-train")
        pythons = [
            sys.executable,
            *([str(Path(script).resolve().with_name("python"))] if script else []),
        ]
    for python in map(os.path.abspath, pythons):  # not resolved: a venv's Python is a link
        lacking = _lacking(python)
        if not lacking:
            return python
        if "lerobot" not in lacking:
            raise InputError(
                f"LeRobot in {python} cannot train without {' and '.join(lacking)}. Run:\n"
                f"  {python} -m pip {_INSTALL}"
            )
    cause = f"LEROBOT_PYTHON is {named}, which is no Python with LeRobot" if named else _NOT_FOUND
    raise InputError(
        f"{cause}. Set LEROBOT_PYTHON to the Python of its environment. To make one:\n"
        f"  python3.12 -m venv ~/lerobot-env && ~/lerobot-env/bin/pip {_INSTALL}\n"
        "  export LEROBOT_PYTHON=~/lerobot-env/bin/python"
    )


def _lacking(python: str) -> list[str]:
    command = [python, "-c", _LACKING, *_NEEDED]
    try:
        # From an empty folder, since one called `lerobot` or `datasets` would pass for a package.
        with tempfile.TemporaryDirectory() as empty:
            ran = subprocess.run(command, cwd=empty, capture_output=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return list(_NEEDED)
    return [one for one in _NEEDED if one.encode() in ran.stdout.split()]
