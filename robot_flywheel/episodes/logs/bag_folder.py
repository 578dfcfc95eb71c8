"""Which files make up a ROS 2 bag: one file, or those that a folder's `metadata.yaml` lists."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from posixpath import basename, dirname, join, splitext
from typing import NamedTuple

import yaml

from robot_flywheel.episodes.integrity import Finding, NotReady
from robot_flywheel.episodes.sidecar import sidecar_keys
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Missing, Store

METADATA = "metadata.yaml"
_PART = re.compile(r"(.*)\.(mcap|db3)(\.zstd?)?", re.IGNORECASE)


class Bag(NamedTuple):
    name: str
    parts: list[str]
    """The keys of its files, in the order in which they were recorded."""
    topics: dict[str, str]
    """Each topic that `metadata.yaml` lists, to its type. The files may name more."""
    findings: list[Finding]


def is_part(key: str) -> bool:
    return bool(_PART.fullmatch(key))


def uncompressed(key: str) -> str:
    """`a_0.db3.zstd` is `a_0.db3`."""
    return splitext(key)[0] if key.lower().endswith((".zstd", ".zst")) else key


def find_bag_folders(keys: Iterable[str], top: str = "") -> dict[str, list[str]]:
    """Each bag's folder to its files: the sidecars, weakest first, the metadata, then the parts.

    The recorder writes `metadata.yaml` last, and a copy may bring it last. Until then a bag is
    known by its files being named after their folder. `top` is the name of the folder "".
    """
    beside, found = defaultdict(set), {}
    for key in keys:
        beside[dirname(key)].add(key)
    for folder, files_in_folder in beside.items():
        if not (files := parts_in(folder, files_in_folder)):
            continue
        numbered = re.escape(basename(folder) or top) + r"_\d+\..*"
        if join(folder, METADATA) in files_in_folder or all(
            re.fullmatch(numbered, basename(key)) for key in files
        ):
            possible = [*bag_sidecars(folder, files_in_folder), join(folder, METADATA), *files]
            possible += [f"{key}-wal" for key in files]
            found[folder] = [key for key in possible if key in files_in_folder]
    return found


def bag_sidecars(folder: str, keys: Collection[str]) -> list[str]:
    """Where the folder's may be, then any that is named after one of its files."""
    own = (sidecar_keys(uncompressed(key), is_file=True)[-1] for key in parts_in(folder, keys))
    return [*sidecar_keys(folder, is_file=False), *(key for key in own if key in keys)]


def parts_in(folder: str, keys: Iterable[str]) -> list[str]:
    """macOS leaves a `._NAME` beside each file that it copies, which is none."""
    inside = (key for key in keys if dirname(key) == folder)
    return sorted(key for key in inside if is_part(key) and not basename(key).startswith("."))


def describe(store: Store, root: str) -> Bag:
    """`root` is a lone file or a folder. `NotReady` if a file that it lists has not come."""
    if not (present := parts_in(root, (entry.key for entry in store.list(root)))):
        return Bag(splitext(basename(uncompressed(root)))[0], [root], {}, [])
    where = store.locate(root)
    listed, topics = read_metadata(store, root)
    # Playing a compressed bag leaves each file beside its compressed self.
    by_name = {uncompressed(basename(key)): key for key in present}
    if absent := [name for name in listed if name not in by_name]:
        raise NotReady(
            f"{where} lacks {', '.join(absent[:5])}, which its {METADATA} lists. Let the copy "
            "finish or, if the file is lost, run `ros2 bag reindex`."
        )
    findings = []
    if extra := sorted(by_name.keys() - set(listed)):
        said = (
            f"{where} holds {', '.join(extra[:5])}, which its {METADATA} does not list: left out. "
            "Move another bag out of this folder, or run `ros2 bag reindex`."
        )
        findings.append(Finding(None, None, "undeclared", said, False))
    # Named after its files, since `ingest` renames the folder.
    name = re.sub(r"_\d+$", "", splitext(listed[0])[0])
    return Bag(name, [by_name[name] for name in listed], topics, findings)


def read_metadata(store: Store, folder: str) -> tuple[list[str], dict[str, str]]:
    """The names of the files, as they are when uncompressed, and each topic's type."""
    key = join(folder, METADATA)
    try:
        data = store.get(key)
    except Missing:
        data = b""
    if not data.strip():
        raise NotReady(
            f"{store.locate(folder)} is a bag with no {METADATA} yet. Let the recording or the "
            "copy finish, or run `ros2 bag reindex`. A file that is a whole bag can also be "
            "moved out of this folder."
        )
    try:
        about = yaml.safe_load(data)["rosbag2_bagfile_information"]
        # Before version 4, each path began with the folder's name.
        paths = [path.replace("\\", "/") for path in about["relative_file_paths"]]
        topics = [one["topic_metadata"] for one in about.get("topics_with_message_count") or ()]
        if paths:
            names = list(dict.fromkeys(uncompressed(basename(path)) for path in paths))
            return names, {str(one["name"]): str(one["type"]) for one in topics}
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(
        f"{store.locate(key)} does not list a bag's files, as relative_file_paths under "
        "rosbag2_bagfile_information. Copy it again or, if it is not the recorder's, rename it."
    )
