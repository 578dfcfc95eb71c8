"""Bag folders as the ROS 2 recorder lays them out, written with `rosbags`."""

import shutil

import numpy as np
import yaml
import zstandard
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

START_NS = 1_800_000_000 * 10**9
STORE = get_typestore(Stores.ROS2_HUMBLE)
BOOL = "std_msgs/msg/Bool"


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(stamp_ns):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "")


def at(seconds):
    return START_NS + round(seconds * 1e9)


def joints(positions, stamp_ns=0, named=True):
    values, none = np.array(list(positions.values()), float), np.empty(0)
    names = list(positions) if named else []
    return make("sensor_msgs/JointState", header(stamp_ns), names, values, none, none)


def flag(on):
    return make("std_msgs/Bool", on)


def motion(seconds, order=1, offset=0.0):
    """(log time, topic, message) at 20 Hz. The elbow's position is the time, plus `offset`."""
    return [
        (t, topic, joints(dict([("elbow", t + offset), ("wrist", -t)][::order])))
        for t in np.arange(seconds * 20) / 20
        for topic in ("/arm", "/cmd")
    ]


def write_folder(folder, messages, cuts=(), storage="mcap", zstd="", silent=()):
    """Split at the times `cuts`. `zstd` is "file" or "message". `silent` topics are of Bool."""
    folder.mkdir(parents=True)
    topics = {topic: message.__msgtype__ for _, topic, message in messages}
    topics |= dict.fromkeys(silent, BOOL)
    plugin = StoragePlugin.MCAP if storage == "mcap" else StoragePlugin.SQLITE3
    names, scratch = [], folder / "part"
    for number, (start, stop) in enumerate(zip([-np.inf, *cuts], [*cuts, np.inf], strict=True)):
        with Writer(scratch, version=8, storage_plugin=plugin) as writer:
            to = {t: writer.add_connection(t, kind, typestore=STORE) for t, kind in topics.items()}
            for t, topic, message in sorted(messages, key=lambda one: one[0]):
                if start <= t < stop:
                    data = bytes(STORE.serialize_cdr(message, topics[topic]))
                    writer.write(
                        to[topic], at(t), zstandard.compress(data) if zstd == "message" else data
                    )
        data = next(scratch.glob(f"*.{storage}")).read_bytes()
        names.append(f"{folder.name}_{number}.{storage}" + ".zstd" * (zstd == "file"))
        (folder / names[-1]).write_bytes(zstandard.compress(data) if zstd == "file" else data)
        metadata = yaml.safe_load((scratch / "metadata.yaml").read_text())
        shutil.rmtree(scratch)
    metadata["rosbag2_bagfile_information"] |= {
        "relative_file_paths": names,
        "compression_format": zstd and "zstd",
        "compression_mode": zstd.upper(),
    }
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return folder


def three_successes():
    """Attempts of 3 s, from 0.1 s."""
    starts = [(t + 0.1, "/start", flag(True)) for t in (0, 3, 6)]
    return motion(9) + starts + [(t + 2.8, "/done", flag(True)) for t in (0, 3, 6)]
