"""The file formats of recordings. Add a new one to `READERS`, at the end of this file."""

from collections.abc import Collection, Sequence
from posixpath import basename, dirname, join, splitext

from robot_flywheel.episodes.hdf5.folder import (
    SUFFIXES,
    episode_files,
    find_episode_folders,
    folder_sidecars,
)
from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.logs.attempts import Attempts
from robot_flywheel.episodes.logs.bag import read_bag
from robot_flywheel.episodes.logs.bag_folder import (
    METADATA,
    bag_sidecars,
    find_bag_folders,
    is_part,
    parts_in,
    uncompressed,
)
from robot_flywheel.episodes.logs.table import read_parquet_table, read_text_table
from robot_flywheel.episodes.reader import FileReader, Reader, ReadOptions, Source
from robot_flywheel.episodes.sidecar import sidecar_keys
from robot_flywheel.store.base import Store


class LeRobotReader(Reader):
    description = f"a LeRobot dataset (a folder with {INFO})"
    inherits_project_mapping = False  # `Dataset` takes only the part that names its features

    def find(self, keys: Sequence[str], top: str) -> dict[str, list[str]]:
        roots = (key.removesuffix(INFO) for key in keys if f"/{key}".endswith(f"/{INFO}"))
        found: dict[str, list[str]] = {root.rstrip("/"): [] for root in roots}
        for key in keys:
            folder = dirname(key)
            while folder and folder not in found:
                folder = dirname(folder)
            if folder in found:
                found[folder].append(key)
        return found

    def matches(self, root: str, contents: Collection[str]) -> bool:
        return join(root, INFO) in contents

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        from robot_flywheel.episodes.lerobot.read import Dataset  # pyarrow is slow to load

        return Dataset(store, root, options.mapping, options.project_mapping)

    def copied_last(self, root: str, contents: Sequence[str]) -> str:
        return join(root, INFO)


class BagFolderReader(Reader):
    description = f"a ROS 2 bag (a folder with {METADATA})"

    def find(self, keys: Sequence[str], top: str) -> dict[str, list[str]]:
        return find_bag_folders(keys, top)

    def matches(self, root: str, contents: Collection[str]) -> bool:
        return bool(parts_in(root, contents))

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        return _open_bag(store, root, options)

    def sidecars(self, root: str, contents: Collection[str]) -> list[str]:
        return bag_sidecars(root, contents)

    def copied_last(self, root: str, contents: Sequence[str]) -> str:
        """Once its metadata is there, a bag waits for all of its files."""
        return parts_in(root, contents)[-1]


class BagFileReader(FileReader):
    description = "an MCAP or .db3 file"

    def matches(self, root: str, contents: Collection[str]) -> bool:
        return not contents and is_part(root)

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        return _open_bag(store, root, options)

    def sidecars(self, root: str, contents: Collection[str]) -> list[str]:
        return sidecar_keys(uncompressed(root), is_file=True)


class Hdf5FolderReader(Reader):
    description = "a folder of ALOHA's episode_N.hdf5"
    inherits_project_mapping = False  # `Hdf5Episodes` takes only the part that names its datasets

    def find(self, keys: Sequence[str], top: str) -> dict[str, list[str]]:
        return find_episode_folders(keys)

    def matches(self, root: str, contents: Collection[str]) -> bool:
        return bool(episode_files(root, contents))

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        keys = episode_files(root, (entry.key for entry in store.list(root)))
        return _open_hdf5(store, root, keys, options)

    def sidecars(self, root: str, contents: Collection[str]) -> list[str]:
        return folder_sidecars(root, contents)


class Hdf5FileReader(FileReader):
    description = "an HDF5 file of ALOHA or robomimic"
    suffixes = SUFFIXES
    inherits_project_mapping = False

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        return _open_hdf5(store, root, [root], options)


class SheetReader(FileReader):
    description = "a CSV, TSV or xlsx file"
    suffixes = (".csv", ".tsv", ".xlsx")

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        with store.open(root) as stream:
            log = read_text_table(stream, options.mapping, store.locate(root))
        return Attempts(log, options.mapping.fps, splitext(basename(root))[0], store.locate(root))


class ParquetReader(FileReader):
    description = "a Parquet file"
    suffixes = (".parquet",)

    def find(self, keys: Sequence[str], top: str) -> dict[str, list[str]]:
        return super().find([key for key in keys if not _is_lerobot_file(key)], top)

    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        with store.open(root) as stream:
            log = read_parquet_table(stream, options.mapping, store.locate(root))
        return Attempts(log, options.mapping.fps, splitext(basename(root))[0], store.locate(root))


def _open_bag(store: Store, root: str, options: ReadOptions) -> Source:
    others = options.other_bags
    log, name = read_bag(store, root, options.mapping, others)
    source = Attempts(log, options.mapping.fps, name, store.locate(root))
    others.channels = others.channels or source.channels
    return source


def _open_hdf5(store: Store, root: str, keys: Sequence[str], options: ReadOptions) -> Source:
    from robot_flywheel.episodes.hdf5.read import Hdf5Episodes  # h5py is slow to load

    return Hdf5Episodes(store, keys, options.mapping, options.project_mapping, store.locate(root))


def _is_lerobot_file(key: str) -> bool:
    """A dataset's Parquet files are not logs, even before its `meta/info.json` has been copied."""
    return key.endswith(".parquet") and (
        "/chunk-" in key or "/meta/" in f"/{key}" or basename(key).startswith("episode_0")
    )


READERS: list[Reader] = [
    LeRobotReader(),
    BagFolderReader(),
    Hdf5FolderReader(),
    BagFileReader(),
    Hdf5FileReader(),
    SheetReader(),
    ParquetReader(),
]
"""A file belongs to the first reader that finds it, so folder formats come first."""


def reader_for(root: str, contents: Collection[str] = ()) -> Reader | None:
    return next((reader for reader in READERS if reader.matches(root, contents)), None)


def format_names() -> str:
    *first, last = (reader.description for reader in READERS)
    return f"{', '.join(first)}, or {last}"
