"""Reading a LeRobot dataset of version 2.0, 2.1 or 3.0."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from posixpath import join

import numpy as np

from robot_flywheel.episodes.episode import Episode, Ints, Origin, VideoRef
from robot_flywheel.episodes.integrity import Finding, NotReady, usable_confidence
from robot_flywheel.episodes.lerobot.continuous import split_attempts, why_continuous
from robot_flywheel.episodes.lerobot.features import (
    BOOKKEEPING,
    applicable,
    choose_features,
    unread_features,
)
from robot_flywheel.episodes.lerobot.index import Declared, not_ready, read_index, require_whole
from robot_flywheel.episodes.lerobot.info import INFO, MEASURED_TIME, SUCCESS_KNOWN, parse_info
from robot_flywheel.episodes.lerobot.links import refuse_links_out
from robot_flywheel.episodes.lerobot.outcome import outcome_feature, succeeded
from robot_flywheel.episodes.lerobot.paths import files_like
from robot_flywheel.episodes.lerobot.rows import (
    UNREADABLE,
    Frames,
    by_file,
    episodes_in,
    numbers,
    read_columns,
    relocated,
    rows_by_episode,
)
from robot_flywheel.episodes.lerobot.tasks import read_tasks, tasks_of
from robot_flywheel.episodes.lerobot.windows import CameraVideos
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

MAX_FILE_MEGABYTES = 1000
"""A data file is read whole, but for its pictures. LeRobot starts a new one at 100 MB."""


class Dataset:
    """Opening it checks the metadata, and that every data file is there and finished."""

    def __init__(
        self, store: Store, root: str, mapping: TableMapping, defaults: TableMapping | None
    ) -> None:
        refuse_links_out(store, root)
        self._store, self._root = store, root
        self._sizes = {entry.key: entry.size for entry in store.list(root) if entry.size}
        keys, where = self._sizes.keys(), store.locate(join(root, INFO))
        if join(root, INFO) not in keys:
            if any(key.startswith((join(root, "data/"), join(root, "meta/"))) for key in keys):
                raise not_ready(store, root, f"{INFO} is absent or empty")
            raise InputError(
                f"{store.locate(root)} is not a LeRobot dataset. Give the folder that holds {INFO}."
            )
        self._info = info = parse_info(store.get(join(root, INFO)), where)
        mapping = mapping.over(defaults and applicable(defaults, info))
        self._features = features = choose_features(info, mapping, where)
        self.channels = features.channels

        declared = read_index(store, root, info, keys)
        self.findings = list(_check_total("episodes", info.total_episodes, len(declared)))
        declared = self._with_true_files(declared)
        self._files = by_file(declared)
        self._require_files(declared)
        self._tasks = read_tasks(store, root, keys)
        self._cameras = self._open_cameras(declared)
        self._images = list(self._readable_images())

        outcome, rejected = outcome_feature(store, info, features, declared)
        self._signals = features.signals | {"success": (outcome,)}
        self.findings += [*rejected, *self._unread(declared, rejected)]
        self._attempts = split_attempts(store, features, declared, where)
        self.indices = {one.number for each in self._attempts.values() for one in each}
        self.indices = self.indices or {episode.index for episode in declared}
        cause = not self._attempts and why_continuous(store, root, info, features, declared)
        self._origin = Origin(unsplit=True) if cause else Origin()
        if cause:
            message = (
                f"Its episodes seem to be cut by file size, not by attempt: {cause}. They give no "
                "success rate unless --episode or --marker splits them, or --set unsplit=no says "
                "that each is one attempt."
            )
            self.findings.append(Finding(None, None, "continuous", message, False))

    def read(self) -> Iterator[Episode | Finding]:
        """Every episode that has frames, and whatever is found wrong on the way."""
        total, known = 0, {one.index for each in self._files.values() for one in each}
        for key, declared in self._files.items():
            where = self._store.locate(key)
            try:
                frames = self._decode(key)
                rows = rows_by_episode(frames, declared)
            except UNREADABLE as error:
                for episode in declared:
                    message = f"Episode {episode.index} in {where}: {error}."
                    yield Finding(episode.index, None, "unreadable", message, True)
                continue
            total += sum(map(len, rows.values()))
            for episode in declared:
                if episode.index in rows:
                    own = rows.pop(episode.index)
                    yield from self._episode(episode, own, {k: v[own] for k, v in frames.items()})
                else:
                    message = f"Episode {episode.index} has no frames."
                    yield Finding(episode.index, None, "empty", message, True)
            for index in rows:
                if index in known:
                    message = f"{where} holds more rows of episode {index}, which are not read."
                    yield Finding(index, None, "stale_pointer", message, False)
                else:
                    yield _undeclared(where, index)
        yield from _check_total("frames", self._info.total_frames, total)

    def _with_true_files(self, declared: list[Declared]) -> list[Declared]:
        """LeRobot's tools may list an episode under the wrong file, so its rows count."""
        files = files_like(self._info.data_path, self._root, self._sizes)
        shared = [key for key, fields in files.items() if "episode_index" not in fields]
        if shared == list(by_file(declared)) and len(shared) == 1:
            return declared
        indices_by_file = {key: episodes_in(self._store, key) for key in shared}
        found = relocated(declared, indices_by_file)
        if moved := [new.index for new, old in zip(found, declared, strict=True) if new != old]:
            message = (
                f"meta/episodes names the wrong data file for episodes {moved[:20]}. "
                "They are read from the files that hold their rows."
            )
            self.findings.append(Finding(None, None, "stale_pointer", message, False))
        known = {episode.index for episode in declared}
        for key in sorted(indices_by_file.keys() - by_file(found).keys()):
            where = self._store.locate(key)
            self.findings += [
                _undeclared(where, index) for index in sorted(indices_by_file[key] - known)
            ]
        return found

    def _require_files(self, declared: list[Declared]) -> None:
        for key in () if self._info.images else self._files:
            if (size := self._sizes.get(key, 0) / 1e6) > MAX_FILE_MEGABYTES:
                raise InputError(
                    f"{self._store.locate(key)} holds {size:,.0f} MB, and the limit is "
                    f"{MAX_FILE_MEGABYTES:,} MB. Write the dataset with smaller data files."
                )
        try:
            for key in self._files:
                require_whole(self._store, self._root, key, self._sizes)
        except NotReady as error:
            lengths = [episode.length for episode in declared]
            if None not in lengths:
                listed = sum(filter(None, lengths))
                self.findings += _check_total("frames", self._info.total_frames, listed)
            totals = [one.message for one in self.findings if one.kind == "wrong_total"]
            raise NotReady(" ".join([str(error), *totals])) from None

    def _open_cameras(self, declared: list[Declared]) -> dict[str, CameraVideos]:
        template, cameras = self._info.video_path, {}
        files = files_like(template, self._root, self._sizes) if template else {}
        for camera in self._info.cameras:
            if camera not in self._features.ignored:
                own = [key for key, one in files.items() if one.get("video_key", camera) == camera]
                own += [one.videos[camera].key for one in declared if camera in one.videos]
                there = dict.fromkeys(key for key in own if key in self._sizes)
                cameras[camera] = CameraVideos(self._store, self._info, camera, declared, there)
                self.findings += cameras[camera].findings
        filmed = {fields["video_key"] for fields in files.values() if "video_key" in fields}
        for camera in sorted(filmed - self._info.features.keys()):
            message = f"{camera} has videos, which are not read: {INFO} does not declare it."
            self.findings.append(Finding(None, camera, "unread_feature", message, False))
        return cameras

    def _readable_images(self) -> Iterator[str]:
        """A camera is taken if any data file's first picture can be read."""
        for name in self._info.images:
            if name in self._features.ignored:
                continue
            from robot_flywheel.episodes.video import decode_frames  # PyAV is slow to load

            for key in self._files:
                try:
                    list(decode_frames(self._store, VideoRef(key, 0, stills=name), 1))
                except InputError as error:
                    message = f"{name} is not read. {error}"
                else:
                    yield name
                    break
            else:
                self.findings.append(Finding(None, name, "unread_feature", message, False))

    def _unread(self, declared: list[Declared], rejected: list[Finding]) -> Iterator[Finding]:
        used = [*self._info.images, *(str(finding.channel) for finding in rejected)]
        for names in self._signals.values():
            used += [name for name in names if name in self._info.features][:1]
        yield from unread_features(self._info, self._features, used)
        if odd := sorted({one.outcome for one in declared if one.outcome and one.success is None}):
            message = (
                f"episode_success is not read where it is {odd[:5]}. Write success or failure."
            )
            yield Finding(None, "episode_success", "unread_feature", message, False)

    def _decode(self, key: str) -> Frames:
        """Channels under their keys, signals under their roles, and bookkeeping under its names."""
        plain = (*BOOKKEEPING, MEASURED_TIME, SUCCESS_KNOWN)
        scalars = self._signals | {name: (name,) for name in plain}
        parts, features = self._features.parts, self._info.features
        wanted = [name for each in (*parts.values(), *scalars.values()) for name in each]
        table = read_columns(self._store, key, wanted)
        if not table.num_rows:
            return {}
        frames = {
            key: np.hstack([numbers(table, one, features[one].width, np.float32) for one in names])
            for key, names in parts.items()
        }
        for role, names in scalars.items():
            if name := next((name for name in names if name in table.column_names), None):
                # The episode's own list of tasks stands in for a task_index that is no number.
                with suppress(ValueError) if role == "task_index" else nullcontext():
                    frames[role] = numbers(table, name, 1, np.float64)[:, 0]
        return frames

    def _episode(
        self, declared: Declared, rows: Ints, frames: Frames
    ) -> Iterator[Episode | Finding]:
        """`rows` are its own in the data file."""
        index, length = declared.index, len(frames["action"])
        found = list(_check_rows(declared, frames))
        yield from found
        if any(finding.damaging for finding in found):
            return
        confidence, found = usable_confidence(frames.get("confidence"), index)
        yield from found
        nominal = frames.get("frame_index", np.arange(length)) / self._info.fps
        stamps = frames.get("timestamp", np.arange(length) / self._info.fps)
        scattered = rows.tolist() if self._images and (np.diff(rows) != 1).any() else None
        videos = {
            name: VideoRef(declared.data, int(rows[0]), scattered, stills=name)
            for name in self._images
        }
        for name, camera in self._cameras.items():
            ref, found = camera.refer(index, stamps, nominal)
            videos |= {name: ref} if ref else {}
            yield from found
        tasks, found = tasks_of(declared, frames.get("task_index"), self._tasks)
        yield from found
        signal = frames.get("success") if frames.get(SUCCESS_KNOWN, np.ones(1)).any() else None
        stated = None if "success" in self._features.signals else declared.success
        episode = Episode(
            index=index,
            timestamps=frames.get(MEASURED_TIME, stamps),
            observations={key: frames[key] for key in self.channels.observations},
            action=frames["action"],
            takeover=frames.get("takeover", np.zeros(length)) > 0,
            confidence=confidence,
            reported_success=succeeded(signal) if stated is None else stated,
            origin=self._origin,
            videos=videos,
        ).with_tasks(tasks)
        if not self._attempts:
            yield episode
        for number, start, stop, whole in self._attempts.get(index, ()):
            part = episode.part(start, stop)
            yield replace(
                part,
                index=number,
                reported_success=None if signal is None else succeeded(signal[start:stop]),
                origin=part.origin.model_copy(update={"unsplit": not whole}),
            )


def _check_rows(declared: Declared, frames: Frames) -> Iterator[Finding]:
    index, length = declared.index, len(frames["action"])
    if declared.length and length < declared.length:
        message = f"Episode {index} is truncated: it has {length} of {declared.length} frames."
        yield Finding(index, None, "truncated", message, True)
        return
    if declared.length not in (None, length):
        message = f"Episode {index} declares {declared.length} frames and has {length}."
        yield Finding(index, None, "wrong_total", message, False)
    if (counted := frames.get("frame_index")) is None:
        return
    if (counted[1:] == counted[:-1]).any():
        message = f"Episode {index} uses a frame_index twice, so its order is unknown."
        yield Finding(index, "frame_index", "repeated_frames", message, True)
    elif (lost := counted[-1] - counted[0] + 1 - length) > 0:
        message = f"Episode {index} has dropped {lost:,.0f} frames: its frame_index skips."
        yield Finding(index, "frame_index", "dropped_frames", message, False)


def _undeclared(where: str, index: int) -> Finding:
    message = f"{where} holds episode {index}, undeclared in meta/."
    return Finding(index, None, "undeclared", message, True)


def _check_total(what: str, declared: int | None, found: int) -> Iterator[Finding]:
    if declared not in (None, found):
        message = f"{INFO} declares {declared:,} {what}, and {found:,} were found."
        yield Finding(None, None, "wrong_total", message, False)
