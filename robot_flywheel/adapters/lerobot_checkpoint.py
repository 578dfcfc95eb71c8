"""What a LeRobot checkpoint takes, read from its JSON files, so that LeRobot need not be there."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

STATE, ENVIRONMENT = "observation.state", "observation.environment_state"
CONFIG, PREPROCESSOR = "config.json", "policy_preprocessor.json"
NOTE = "flywheel.json"
"""Left in a checkpoint by lerobot_train.py: which channels make up each of its states."""

_READ_ONLY_STATES = ("act", "diffusion", "vqbet", "tdmpc")
"""These read no other vector, although their configuration lists all that the dataset had."""


class Checkpoint:
    """A `pretrained_model` folder. Raises ValueError, with the cause, if it is none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = config = self._read(CONFIG)
        if not all(config.get(key) for key in ("type", "input_features", "output_features")):
            raise ValueError(
                f"{folder} is no LeRobot checkpoint: it needs a {CONFIG} with a type and features. "
                "Give the pretrained_model folder that lerobot-train wrote"
            )
        if not (folder / PREPROCESSOR).is_file():
            raise ValueError(
                f"{folder} has no {PREPROCESSOR}. Copy the whole folder or, if it is from before "
                "LeRobot 0.4, run `python -m lerobot.processor.migrate_policy_normalization` on it"
            )
        self.training = self._read("train_config.json")
        """The settings of the run that made it, or nothing."""
        try:
            self._describe()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{folder} is not as LeRobot writes it: {error!r}") from None

    def _describe(self) -> None:
        config = self.config
        steps = {one.get("registry_name"): one for one in self._read(PREPROCESSOR)["steps"]}
        renamer = steps.get("rename_observations_processor", {}).get("config", {})
        self.renamed: dict[str, str] = renamer.get("rename_map") or {}
        """A dataset's key, to the policy's."""
        self.statistics: str | None = steps.get("normalizer_processor", {}).get("state_file")
        noted = {f"observation.{name}": parts for name, parts in self._read(NOTE).items()}
        self.joined: dict[str, list[str]] = {
            k: noted[k] for k in (STATE, ENVIRONMENT) if k in noted
        }
        """The states that lerobot_train.py made, to the channels that it joined for each."""
        self.pads = "empty_cameras" in config or "max_state_dim" in config
        """It scales and pads its inputs, so the shapes listed may be those of its base model."""
        self.action_width: int = config["output_features"]["action"]["shape"][0]
        self.vectors: dict[str, tuple[list[str], int]] = {}
        """Each vector's key, to the channels that make it up and its length."""
        self.cameras: dict[str, tuple[int, int]] = {}
        """Each camera's key in a dataset, to its height and width."""
        original = {new: old for old, new in self.renamed.items()}
        seen = {key for key, one in config["input_features"].items() if one["type"] == "VISUAL"}
        # A base model keeps a place for each of its own cameras, also those that stay empty.
        filled = seen & original.keys() if self.pads and seen & original.keys() else seen
        for key, feature in config["input_features"].items():
            name, shape = original.get(key, key), feature["shape"]
            if key in seen:
                if key in filled and ".empty_camera_" not in key:
                    self.cameras[name] = shape[1], shape[2]
            elif key in (STATE, ENVIRONMENT) or config["type"] not in _READ_ONLY_STATES:
                self.vectors[name] = self.joined.get(key) or [name], shape[0]

    @property
    def channels(self) -> list[str]:
        return sorted({part for parts, _ in self.vectors.values() for part in parts})

    def mismatches(
        self, widths: Mapping[str, int], sizes: Mapping[str, tuple[int, int] | None] | None = None
    ) -> list[str]:
        """What it needs and is not offered. `widths` has each channel's, and the action's.

        `sizes` has each camera's height and width, where known. Without it, none is checked.
        """
        found = []
        for key, (parts, due) in {
            **self.vectors,
            "action": (["action"], self.action_width),
        }.items():
            if absent := [part for part in parts if part not in widths]:
                found.append(f"it takes {' and '.join(absent)}, and there is only {list(widths)}")
            elif (width := sum(widths[part] for part in parts)) != due and (
                key == "action" or not self.pads
            ):
                found.append(f"its {key} has {due} elements, and not {width}")
        for camera, size in self.cameras.items() if sizes is not None else ():
            if camera not in (sizes := sizes or {}):
                there = f"only from {' and '.join(sizes)}" if sizes else "from no camera"
                found.append(f"it takes the camera {camera}, and there is video {there}")
            elif (given := sizes[camera]) and given != size and not self.pads:
                found.append(f"it takes {camera} at {_pixels(size)}, and not {_pixels(given)}")
        return found

    def _read(self, name: str) -> dict[str, Any]:
        if not (file := self.folder / name).is_file():
            return {}
        try:
            return dict(json.loads(file.read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise ValueError(f"{file} cannot be read: {error}. Copy it again") from None


def model_folder(path: Path) -> Path:
    """The `pretrained_model` of a step's folder or of a run's last step, or else `path` itself."""
    if path.is_file() and path.with_name(CONFIG).is_file():
        return path.parent
    if (path / CONFIG).is_file():
        return path
    for steps in (path / "checkpoints", path):
        # `last` is a link, which copying often breaks.
        numbered = [one for one in steps.glob("*") if one.name.isdecimal()]
        newest_first = sorted(numbered, key=lambda one: -int(one.name))
        for step in (steps, steps / "last", *newest_first):
            if (step / "pretrained_model" / CONFIG).is_file():
                return (step / "pretrained_model").resolve()
    return path


def _pixels(size: tuple[int, int]) -> str:
    return f"{size[1]}x{size[0]}"
