"""LeRobot datasets as other tools write them, faults included."""

import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.store.local import LocalStore

FPS, LENGTH, CAMERA = 10, 8, "observation.images.top"
DATA = "data/chunk-000/file-{:03d}.parquet"
VIDEO = "videos/{}/chunk-000/file-{:03d}.mp4"
_DTYPES = {
    bool: "bool",
    int: "int64",
    float: "float32",
    list: "float32",
    str: "string",
    dict: "image",
}


class Foreign:
    """Change its `info`, `rows` and `listing`, and then `read` it."""

    def __init__(self, folder, episodes=3, length=LENGTH):
        self.folder, chance = folder, np.random.default_rng(0)
        self.info = {
            "codebase_version": "v3.0",
            "fps": FPS,
            "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
            "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
            "features": {},
        }
        self.rows = [
            {"episode_index": e, "frame_index": t, "timestamp": t / FPS}
            | {"observation.state": [t + chance.random(), t / 2], "action": [chance.random()]}
            for e in range(episodes)
            for t in range(length)
        ]
        self.listing = [
            {"episode_index": e, "length": length, "data/chunk_index": 0, "data/file_index": 0}
            for e in range(episodes)
        ]

    def path(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def add(self, name, value):
        """A feature, from a function of the episode and the frame."""
        for row in self.rows:
            row[name] = value(row["episode_index"], row["frame_index"])
        return self

    def table(self, name, rows):
        pq.write_table(pa.Table.from_pylist(rows), self.path(name))

    def lines(self, name, rows):
        self.path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    def film(self, file, shades, rate=FPS, ticks=None, name=None):
        """A grey picture for each shade, 0 to 49, at `ticks` of 1 / `rate` s."""
        self.info["features"][CAMERA] = {"dtype": "video", "shape": [16, 16, 3]}
        with av.open(self.path(name or VIDEO.format(CAMERA, file)), "w") as container:
            stream = container.add_stream("libx264", rate, {"crf": "1", "g": "5"})
            stream.width = stream.height = 16
            for tick, shade in zip(ticks or range(len(shades)), shades, strict=True):
                frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), 5 * shade, np.uint8))
                frame.pts = tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())

    def film_depth(self, camera, codes, scale, pixel_format="gray12le"):
        """`codes` is (N, 32, 32), and the episodes share one file."""
        info = {"is_depth_map": True, "video.pix_fmt": pixel_format, **scale}
        self.info["features"][camera] = {"dtype": "video", "shape": [32, 32, 1], "info": info}
        with av.open(self.path(VIDEO.format(camera, 0)), "w") as container:
            stream = container.add_stream("ffv1", FPS)
            stream.width, stream.height, stream.pix_fmt = 32, 32, pixel_format
            for picture in codes:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, pixel_format)))
            container.mux(stream.encode())
        self.point([(0, e * 0.8, (e + 1) * 0.8) for e in range(len(self.listing))], camera)

    def point(self, windows, camera=CAMERA):
        """Each episode's file, start and stop."""
        names = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
        for row, (file, start, stop) in zip(self.listing, windows, strict=True):
            values = (0, file, float(start), float(stop))
            row |= {f"videos/{camera}/{k}": v for k, v in zip(names, values, strict=True)}

    def write(self, file_of=lambda episode: DATA.format(0)):
        for name, value in self.rows[0].items():
            shape = [len(value) if isinstance(value, list) else 1]
            self.info["features"].setdefault(name, {"dtype": _DTYPES[type(value)], "shape": shape})
        self.path("meta/info.json").write_text(json.dumps(self.info))
        files = {}
        for row in self.rows:
            files.setdefault(file_of(row["episode_index"]), []).append(row)
        for name, rows in files.items():
            self.table(name, rows)
        if self.info["codebase_version"] == "v3.0":
            self.table("meta/episodes/chunk-000/file-000.parquet", self.listing)
        else:
            plain = [{k: v for k, v in row.items() if "/" not in k} for row in self.listing]
            self.lines("meta/episodes.jsonl", plain)
        return self.folder

    def as_version_2(self, version="v2.1"):
        """Returns the `file_of` that goes with it."""
        self.info |= {
            "codebase_version": version,
            "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
            "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/{episode_index}.mp4",
        }
        return "data/chunk-000/episode_{:06d}.parquet".format

    def read(self, *file_of, mapping=None):
        """Its sound episodes. What was found goes to `findings`, as kind to messages."""
        recording = open_recording(self.write(*file_of), mapping)
        episodes, self.channels, self.findings = list(recording.episodes()), recording.channels, {}
        for finding in recording.findings:
            self.findings[finding.kind] = [*self.findings.get(finding.kind, ()), finding.message]
        return episodes


def shades(folder, episode):
    """What `Foreign.film` was given, for each of the episode's frames."""
    pictures = read_frames(LocalStore(folder), episode.videos[CAMERA], len(episode))
    return [round(picture.mean() / 5) for picture in pictures]
