"""Settings for a trainer and an adapter that are the user's own programs."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from robot_flywheel import adapters
from robot_flywheel.errors import choices
from robot_flywheel.robot.adapter import Adapter
from robot_flywheel.schema import Frozen

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_KNOWN = {
    "trainer": ("dataset", "incumbent", "output", "seed", "steps", "adapters"),
    "adapter": ("adapters",),
}


class ExternalSettings(Frozen):
    """Always read from flywheel.yaml as it is now: no command comes from the store or a form."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    trainer: tuple[str, ...] = Field(
        (),
        description="The trainer's command, as a list with {dataset}, {incumbent} and {output}. "
        "Empty: the built-in trainer.",
    )
    trainer_hours: float = Field(24, gt=0, le=8760, description="After this the trainer is killed.")
    adapter: tuple[str, ...] = Field(
        (),
        description="The command that runs a checkpoint, as a list. Empty: checks that need to "
        "run it are skipped.",
    )
    adapter_seconds: float = Field(
        300, gt=0, description="The timeout for each of the adapter's replies."
    )
    cameras: tuple[str, ...] | None = Field(
        None, description="Video for the trainer. Null: every camera, in every real episode."
    )
    shortest_segment_s: float = Field(
        0,
        ge=0,
        le=3600,
        description="Shorter training segments are extended to this length, which changes the "
        "labels' weights.",
    )
    max_frames: int = Field(
        2_000_000,
        ge=1,
        le=5_000_000,
        description="A larger dataset is subsampled to about this many frames.",
    )
    max_checkpoint_gb: float = Field(20, gt=0, description="A larger checkpoint is refused.")
    control: bool = Field(False, description="Train a second time, for the control check.")

    @field_validator("trainer", "adapter", mode="before")
    @classmethod
    def _is_a_list(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError("No shell runs it. Write a list, with one argument in each item")
        if isinstance(command, list) and any(isinstance(one, dict) for one in command):
            raise ValueError('YAML reads a bare {name} as a mapping. Quote it: "{name}"')
        return command or ()

    @model_validator(mode="after")
    def _placeholders_are_known(self) -> Self:
        for key, known in _KNOWN.items():
            command = getattr(self, key)
            used = {name for one in command for name in _PLACEHOLDER.findall(one)}
            for name in used.difference(known):
                raise ValueError(f"{key} has {{{name}}}, which is unknown. {choices(name, known)}")
            if key == "trainer" and command and not {"dataset", "output"} <= used:
                raise ValueError("trainer needs {dataset} and {output} among its arguments")
            if any("\0" in one for one in command):
                raise ValueError(f"{key} has a null character. Remove it")
        return self

    def adapter_in(self, folder: Path) -> Adapter | None:
        return Adapter(filled(self.adapter), folder, self.adapter_seconds) if self.adapter else None


def filled(command: Sequence[str], **values: object) -> tuple[str, ...]:
    values["adapters"] = adapters.FOLDER
    program, *rest = (_PLACEHOLDER.sub(lambda at: str(values[at[1]]), one) for one in command)
    return os.path.expanduser(program), *rest
