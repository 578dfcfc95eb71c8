"""A made-up robot with a camera, and a way to run one stage without Prefect."""

import io
import sys
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import av
import numpy as np
import psutil

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.lerobot.videos import Footage, video_key
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from robot_flywheel.state.transitions import after_stage
from robot_flywheel.store.local import LocalStore
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.lerobot_export import mix_of

STATE, CAMERA, FRAMES = "observation.state", "observation.images.top", 12
CHANNELS = Channels(
    fps=10, observations={STATE: Channel(names=("x", "y"))}, action=Channel(names=("a", "b"))
)
TRUE = np.array([[1.0, 0.5], [0.0, -1.0]])
"""From state to action. The first action is also the brightness of the picture."""

FEW = {"label_budget": 6, "correction_budget": 0}
UNSEEN = Origin(day=date.today() + timedelta(2))
"""For demonstrations that are to judge a registered checkpoint, so must be later than it."""
LINEAR = str(Path(__file__).with_name("linear.py"))
TRAINER = [sys.executable, LINEAR, "{dataset}", "{incumbent}", "{output}"]
ADAPTER = [sys.executable, "{adapters}/serve.py", LINEAR]


def episode(number, frames=FRAMES, **origin):
    state = np.random.default_rng(number).uniform(0.1, 0.9, (frames, 2)).astype(np.float32)
    return Episode(
        index=number,
        timestamps=np.arange(frames) / CHANNELS.fps,
        observations={STATE: state},
        action=(state @ TRUE).astype(np.float32),
        takeover=np.zeros(frames, bool),
        origin=Origin(**origin),
    )


def record(folder, episodes):
    store = LocalStore(folder)
    for index, one in enumerate(episodes):
        store.put(video_key(CAMERA, index), _video(one.action[:, 0]))
    write_lerobot(store, "", CHANNELS, episodes, "Job", {CAMERA: Footage(16, 16, np.eye(3))})
    return folder


def _video(brightness):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=10, options={"crf": "1", "threads": "1"})
        stream.width = stream.height = 16
        for value in brightness:
            picture = np.full((16, 16, 3), round(255 * value), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return buffer.getvalue()


def run(folder, stage, task):
    from robot_flywheel.stage.context import Context

    with hold(folder) as lease:
        project, now = lease.project, datetime.now(UTC)
        result = task.fn(Context(project, lease.record, stage, now))
        lease.commit(after_stage(lease.record, stage, result, project.objects, (now, now)))
        publish(lease)
    return result


def python(code, *arguments):
    return [sys.executable, "-S", "-c", code, *arguments]


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def mix_in(folder, labels=None, **parts):
    """What the trainer would be given, with the training set that it comes from."""
    context = Context(project := Project(folder), project.record(), "finetune", None)
    data = TrainingData(context.data.catalogue, labels or context.data.consensus)
    built = replace(build_training_set(context.settings, 1, data, None, None), **parts)
    chosen = open_trainer(project, context.record, context.settings, 1).select(built, None)
    return mix_of(chosen, context.settings, project.settings.outside, 0), context, chosen
