"""What ALOHA's and robomimic's files say of their episodes, without reading any frames."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from posixpath import basename, splitext
from typing import Any, NamedTuple

import h5py
import numpy as np

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.hdf5.files import own_data, paths_below
from robot_flywheel.episodes.hdf5.folder import episode_number
from robot_flywheel.episodes.hdf5.pictures import holds_pictures
from robot_flywheel.errors import InputError

_PREFIX = re.compile(r"^/?(observations/(images/)?|obs/)?")
_DEMO = re.compile(r"demo_(\d{1,9})")
_STATES = (("qpos",), ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos"))
"""What ALOHA's and robomimic's own policies take as the robot's state."""
_CHANNELS = {"qvel": "velocity", "object": "environment_state"}
"""As LeRobot calls them."""


class Column(NamedTuple):
    """A dataset with a row for each frame."""

    path: str
    dtype: str
    """NumPy's name for it, or `image`."""
    shape: tuple[int, ...]
    """Of one row."""
    rows: int
    is_observed: bool


class Demo(NamedTuple):
    """One episode. Its columns go by their short names."""

    key: str
    number: int | None
    columns: dict[str, Column]
    fps: float | None
    origin: Origin
    success: bool | None = None


def short_name(path: str) -> str:
    """`/observations/qpos` is `qpos`, `observations/images/top` is `top`, and `obs/a` is `a`."""
    return _PREFIX.sub("", path)


def usual_channels(observed: Collection[str]) -> dict[str, tuple[str, ...]]:
    state = next((names for names in _STATES if set(names) <= set(observed)), ())
    others = {
        _CHANNELS.get(one, one).replace("/", "."): (one,) for one in observed if one not in state
    }
    return {"state": state, **others} if state else {**others}


def demos_in(file: h5py.File, key: str, where: str) -> list[Demo]:
    if isinstance(data := file.get("data"), h5py.Group):
        return sorted(_robomimic(file, data, key, where), key=lambda demo: demo.number or 0)
    if isinstance(file.get("observations"), h5py.Group):
        number = episode_number(key)
        origin = Origin(name=splitext(basename(key))[0]) if number is None else Origin()
        return [Demo(key, number, _columns(file, where), _rate(file.attrs.get("fps")), origin)]
    raise InputError(
        f"{where} has neither ALOHA's group /observations nor robomimic's /data/demo_N. "
        f"It has {', '.join(list(file)[:20]) or 'nothing'}."
    )


def _robomimic(file: h5py.File, data: h5py.Group, key: str, where: str) -> Iterator[Demo]:
    env, masks = _json(data, "env_args"), _masks(file, where)
    options = env.get("env_kwargs")
    fps = _rate(options.get("control_freq")) if isinstance(options, dict) else None
    job = _json(data, "problem_info").get("language_instruction") or env.get("env_name")
    for name, group in data.items():
        if (found := _DEMO.fullmatch(name)) and isinstance(group, h5py.Group):
            task = _json(group, "ep_meta").get("lang") or job
            origin = Origin(task=task if isinstance(task, str) else None, conditions=masks[name])
            flag = group.attrs.get("success")
            success = bool(flag) if isinstance(flag, np.bool_ | np.integer) else None
            yield Demo(key, int(found[1]), _columns(group, where), fps, origin, success)


def _masks(file: h5py.File, where: str) -> dict[str, dict[str, str]]:
    """Each demo's conditions: `mask_valid: yes` for one that `mask/valid` lists."""
    conditions: dict[str, dict[str, str]] = defaultdict(dict)
    masks = file.get("mask")
    for mask, listed in masks.items() if isinstance(masks, h5py.Group) else ():
        if isinstance(listed, h5py.Dataset) and listed.ndim == 1 and listed.dtype.kind in "OS":
            for name in own_data(listed, where).asstr(errors="replace")[:1_000_000]:
                conditions[name][f"mask_{mask.lower()}"] = "yes"
    return conditions


def _columns(group: h5py.Group, where: str) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for path in paths_below(group):
        if path.startswith("next_obs/") or not isinstance(found := group.get(path), h5py.Dataset):
            continue
        if own_data(found, where).shape:
            dtype = "image" if holds_pictures(found) else found.dtype.name
            shape = () if dtype == "image" else found.shape[1:] or (1,)
            name = short_name(path)
            column = Column(found.name, dtype, shape, len(found), name != path)
            columns[path if name in columns else name] = column
    return columns


def _json(group: h5py.Group, attribute: str) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError):
        if isinstance(found := json.loads(group.attrs[attribute]), dict):
            return found
    return {}


def _rate(value: object) -> float | None:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    return float(value) if is_number and 0 < value < np.inf else None  # type: ignore[arg-type, operator]
