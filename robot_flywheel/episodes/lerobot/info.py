"""`meta/info.json`: which columns a dataset has, and where its files are."""

import math
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt

from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json

INFO = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")

TAKEOVER = ("intervention", "complementary_info.is_intervention")
CONFIDENCE = "policy.confidence"
DONE = "next.done"
SUCCESS = "next.success"
SUCCESS_KNOWN = "next.success_known"
"""Written when only some episodes report success, since LeRobot cannot batch a null."""
MEASURED_TIME = "timestamp_measured"
"""Written with video, where `timestamp` must be the frame's number over the rate."""

_DEPTH_FLAGS = ("is_depth_map", "video.is_depth_map")
_DEPTH_SCALE = ("video.depth_min", "video.depth_max", "video.shift", "video.use_log", "depth_unit")


class Feature(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...] = (1,)
    names: Any = None
    info: Any = None
    video_info: Any = None

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def is_vector(self) -> bool:
        """Numbers, and not a picture stored as numbers."""
        numeric = self.dtype.startswith(("float", "double", "int", "uint", "bool"))
        return numeric and len(self.shape) < 3 and 0 < self.width <= 4096

    @property
    def depth(self) -> dict[str, Any] | None:
        """For a depth video, what LeRobot needs to turn its values into distances."""
        facts: dict[str, Any] = {}
        for given in (self.video_info, self.info):
            facts |= given if isinstance(given, dict) else {}
        if not any(facts.get(flag) for flag in _DEPTH_FLAGS):
            return None
        return {name: facts[name] for name in _DEPTH_SCALE if facts.get(name) is not None}

    def elements(self, stem: str) -> tuple[str, ...]:
        """They are numbered, as in `state_0`, unless each has a name."""
        names = _flat(self.names)
        if len(names) != self.width:
            names = [f"{stem}_{i}" for i in range(self.width)]
        return tuple(names)


class Info(BaseModel):
    """Unlike our own records it ignores unknown keys, which other people's tools add."""

    codebase_version: str
    fps: float = Field(gt=0, allow_inf_nan=False)
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: int = Field(1000, gt=0)
    total_episodes: int | None = None
    total_frames: int | None = None
    video_files_size_in_mb: float | None = None

    @property
    def cameras(self) -> list[str]:
        return [name for name, feature in self.features.items() if feature.dtype == "video"]

    @property
    def images(self) -> list[str]:
        """The cameras whose pictures are in the data files."""
        return [name for name, feature in self.features.items() if feature.dtype == "image"]


def parse_info(data: bytes, where: str) -> Info:
    version = parse_json(_Versioned, data, where).codebase_version
    if version not in VERSIONS:
        raise InputError(
            f"{where} has codebase_version {version!r}. Convert it with LeRobot to one of "
            f"{', '.join(VERSIONS)}."
        )
    return parse_json(Info, data, where)


class _Versioned(BaseModel):
    codebase_version: str


def _flat(names: object) -> list[str]:
    """Names come as a list, as lists by group, or as a map from name to position."""
    if isinstance(names, dict):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for part in names for name in _flat(part)]
    return [] if names is None else [str(names)]
