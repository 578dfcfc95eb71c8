"""Reading HDF5 episodes. Their datasets are chosen and joined as a LeRobot dataset's features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any

import h5py
import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, VideoRef
from robot_flywheel.episodes.hdf5.files import DAMAGE, open_hdf5, refuse_links_out
from robot_flywheel.episodes.hdf5.layouts import Demo, demos_in, short_name, usual_channels
from robot_flywheel.episodes.integrity import Finding, NotReady, usable_confidence
from robot_flywheel.episodes.lerobot.features import applicable, choose_features, unread_features
from robot_flywheel.episodes.lerobot.info import Feature, Info
from robot_flywheel.episodes.lerobot.outcome import succeeded
from robot_flywheel.episodes.logs.layout import check_values
from robot_flywheel.episodes.mapping import TableMapping, camera_key
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_ACTIONS = ("action", "actions", "base_action")
_MODES = "action_modes"
"""Sirius's: -1 in a demonstration, 0 while the policy drives, and 1 in a takeover."""
_TAKEOVERS = ("interventions", _MODES)
_UNDERSTOOD = ("compress_len", "dones", "states", "rewards", *_TAKEOVERS)


class Hdf5Episodes:
    """The episodes in the files `keys`. `defaults` is the project's mapping."""

    def __init__(
        self,
        store: Store,
        keys: Sequence[str],
        mapping: TableMapping,
        defaults: TableMapping | None,
        where: str,
    ) -> None:
        self._store = store
        demos = [demo for key in keys for demo in _described(store, key)]
        if not demos:
            raise NotReady(
                f"{where} has no episode yet, as /data/demo_0. Let the recording finish."
            )
        numbers = [demo.number for demo in demos]
        are_own = None not in numbers and len(set(numbers)) == len(demos)
        self._demos = {(d.number or 0) if are_own else i: d for i, d in enumerate(demos)}
        self.indices = set(self._demos)
        self._info = info = _info(demos, _rate(demos, mapping, defaults, where))
        mapping = _shortened(mapping).over(defaults and applicable(_shortened(defaults), info))
        if mapping.episode or mapping.marker:
            raise InputError(f"{where} is in attempts already. Leave out --episode and --marker.")
        usual = {
            name: camera_key(name.removesuffix("_image").replace("/", "_")) for name in info.images
        }
        self._cameras, mapping = mapping.for_cameras(usual, lambda p, name: fnmatchcase(name, p))
        self._features = choose_features(info, _completed(mapping, info, demos, where), where)
        self.channels = self._features.channels
        self._signals = {
            role: [name for name in names if name in info.features]
            for role, names in self._features.signals.items()
        }
        if not mapping.takeover:
            self._signals["takeover"] += [one for one in _TAKEOVERS if self._offers(one)]
        self.findings: list[Finding] = []
        if not mapping.success:
            self._signals["success"] = self._outcome_column()
        used = [*_UNDERSTOOD, *info.images, *(n for each in self._signals.values() for n in each)]
        self.findings += unread_features(info, self._features, used)

    def read(self) -> Iterator[Episode | Finding]:
        for index, demo, file in self._opened():
            try:
                yield from self._episode(index, demo, file)
            except DAMAGE as error:
                message = f"Episode {index} in {self._store.locate(demo.key)}: {error}."
                yield Finding(index, None, "unreadable", message, True)

    def _opened(self) -> Iterator[tuple[int, Demo, h5py.File]]:
        for key, own in groupby(self._demos.items(), lambda item: item[1].key):
            with open_hdf5(self._store, key) as file:
                yield from ((index, demo, file) for index, demo in own)

    def _offers(self, name: str) -> bool:
        feature = self._info.features.get(name)
        is_scalar = feature is not None and feature.is_vector and feature.width == 1
        return is_scalar and name not in self._features.ignored

    def _outcome_column(self) -> list[str]:
        """A sparse reward is success. `dones` is not: robomimic may set it at every end."""
        if self._offers("success") or not self._offers("rewards"):
            return ["success"] * self._offers("success")
        paid = set[float]()
        for _, demo, file in self._opened():
            try:
                paid.update(np.unique(self._values(file, demo, "rewards"))[:3].tolist())
            except DAMAGE:  # reported when the episode is read
                continue
        if paid == {0, 1}:
            return ["rewards"]
        message = (
            "rewards is not read as the outcome, since it is not 0 until it is 1. If any value "
            "over 0 does mean success, say --success rewards."
        )
        self.findings.append(Finding(None, "rewards", "unread_feature", message, False))
        return []

    def _values(self, file: h5py.File, demo: Demo, name: str) -> Floats:
        """(T, n)."""
        column, shape = demo.columns.get(name), self._info.features[name].shape
        if column is None or column.shape != shape:
            raise ValueError(f"it has no {name} with rows of shape {list(shape)}, as others do")
        width = self._info.features[name].width
        check_values(column.rows, width, self._store.locate(demo.key))
        return np.asarray(file[column.path], np.float32).reshape(column.rows, width)

    def _episode(self, index: int, demo: Demo, file: h5py.File) -> Iterator[Episode | Finding]:
        parts = self._features.parts
        chosen = {
            role: name
            for role, names in self._signals.items()
            for name in reversed(names)
            if name in demo.columns
        }
        needed = [*(name for names in parts.values() for name in names), *chosen.values()]
        values = {name: self._values(file, demo, name) for name in needed}
        lengths = {name: len(one) for name, one in values.items()}
        if not (frames := max(lengths.values())):
            yield Finding(index, None, "empty", f"Episode {index} has no frames.", True)
            return
        if short := [name for name, length in lengths.items() if length < frames]:
            message = (
                f"Episode {index} is truncated: {short[0]} has {lengths[short[0]]} of {frames} "
                "frames."
            )
            yield Finding(index, None, "truncated", message, True)
            return
        videos = {}
        for name, key in self._cameras.items():
            column = demo.columns.get(name)
            if column and column.dtype == "image" and column.rows >= frames:
                videos[key] = VideoRef(demo.key, 0, stills=column.path)
            else:
                rows = column.rows if column and column.dtype == "image" else 0
                message = f"Episode {index} has {frames} frames, and {rows} pictures from {name}."
                yield Finding(index, key, "short_video", f"{message} It is not used.", False)
        signals = {role: values[name][:, 0] for role, name in chosen.items()}
        confidence, found = usable_confidence(signals.get("confidence"), index)
        yield from found
        driven, origin = signals.get("takeover", np.zeros(frames)), demo.origin
        if chosen.get("takeover") == _MODES:
            origin = origin.but(purpose="demonstration") if (driven < 0).all() else origin
            driven = np.abs(driven)
        stated = None if "success" in self._features.signals else demo.success
        channels = {key: np.hstack([values[one] for one in names]) for key, names in parts.items()}
        yield Episode(
            index=index,
            timestamps=np.arange(frames) / self.channels.fps,
            action=channels.pop("action"),
            observations=channels,
            takeover=driven > 0,
            confidence=confidence,
            reported_success=succeeded(signals.get("success")) if stated is None else stated,
            origin=origin,
            videos=videos,
        )


def _described(store: Store, key: str) -> list[Demo]:
    where = store.locate(key)
    with open_hdf5(store, key) as file:
        try:
            refuse_links_out(file, where)
            return demos_in(file, key, where)
        except DAMAGE as error:
            raise NotReady(
                f"{where} is unfinished or damaged: {error}. Let it finish, or copy it again."
            ) from None


def _rate(
    demos: Sequence[Demo], mapping: TableMapping, defaults: TableMapping | None, where: str
) -> float:
    rates = {demo.fps for demo in demos if demo.fps} | ({mapping.fps} if mapping.fps else set())
    if len(rates) > 1:
        raise InputError(
            f"{where} would be at {' and '.join(f'{hz:g}' for hz in sorted(rates))} Hz. It is not "
            "resampled, so leave out --fps, and keep files of different rates apart."
        )
    if not (fps := rates.pop() if rates else defaults and defaults.fps):
        raise InputError(f"{where} does not say its rate. Give it, as in --fps 50 for ALOHA.")
    return fps


def _info(demos: Sequence[Demo], fps: float) -> Info:
    """Each column as most episodes have it."""
    kinds = Counter((name, c.dtype, c.shape) for demo in demos for name, c in demo.columns.items())
    features: dict[str, Feature] = {}
    for (name, dtype, shape), _ in kinds.most_common():
        features.setdefault(name, Feature(dtype=dtype, shape=shape))
    features = dict(sorted(features.items()))
    return Info(codebase_version="", fps=fps, features=features, data_path="")


def _shortened(mapping: TableMapping) -> TableMapping:
    """A dataset may be named by its path or by its short name."""

    def short(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: short(one) for key, one in value.items()}
        return tuple(map(short, value)) if isinstance(value, tuple) else short_name(value)

    names = ("observations", "action", "ignore", "takeover", "success", "confidence")
    given = {name: getattr(mapping, name) for name in names}
    return mapping.model_copy(update={name: short(one) for name, one in given.items() if one})


def _completed(
    mapping: TableMapping, info: Info, demos: Sequence[Demo], where: str
) -> TableMapping:
    """Channels that it leaves unsaid are the usual ones, of those that most episodes have."""
    counts = Counter(name for demo in demos for name in demo.columns)
    signals = (mapping.takeover, mapping.success, mapping.confidence)
    claimed = [*mapping.ignore, *mapping.action, *filter(None, signals)]
    free = [
        name
        for name, feature in info.features.items()
        if feature.is_vector and len(feature.shape) == 1 and 2 * counts[name] >= len(demos)
        if not any(fnmatchcase(name.casefold(), one.casefold()) for one in claimed)
    ]
    observed = {name for demo in demos for name, one in demo.columns.items() if one.is_observed}
    observations = mapping.observations or usual_channels([one for one in free if one in observed])
    if not observations:
        raise InputError(
            f"{where} has no observations that are numbers. If it is a raw robomimic file, run "
            "dataset_states_to_obs.py on it. Or name the datasets with --observation."
        )
    action = mapping.action or tuple(name for name in _ACTIONS if name in free)
    return mapping.model_copy(update={"observations": observations, "action": action})
