"""Two cameras of different sizes, from a dataset to the inbox, a robot, MLflow and a clip."""

import io
import json
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pytest
from onnx import parser

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import SIGHT, Origin
from robot_flywheel.episodes.find_cameras import find_cameras
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.labels.mosaic import Mosaic
from robot_flywheel.operations.create import create_from
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.frozen_encoder import FrozenEncoder, Viewer
from robot_flywheel.schema import validate
from robot_flywheel.store.local import LocalStore
from tests.robot.bench import STATE, delivered, deploy, release
from tests.robot.cameras import ARM, FILMED, encoder, filmed
from tests.robot.manual import snippet_with
from tests.tracking.test_pyfunc import loaded

FRONT, WRIST = "observation.images.front", "observation.images.wrist"
SIZES = {FRONT: (16, 32), WRIST: (24, 24)}
PLAIN = FILMED.but(camera=None)
ENCODER = FrozenEncoder.of(encoder(flagged=True), SIZES, ("filmed", "bright"))
BOTH = ENCODER.added_to(PLAIN)
SENSED = {STATE: [0], ARM: [0]}


def grey(camera, shade):
    return np.full((*SIZES[camera], 3), shade, np.uint8)


def watching(weights=None):
    plain = release(1, weights, BOTH)
    return replace(plain, manifest=plain.manifest.but(encoder=BOTH.frozen), encoder=ENCODER.encoder)


@pytest.fixture
def dataset(tmp_path):
    """Its second episode has no video from the front."""
    shades = {FRONT: [40, 60, 80, 100], WRIST: [200, 180, 160, 140]}
    pictures = {key: np.array([grey(key, one) for one in shades[key]]) for key in shades}
    episodes = [
        replace(filmed(0, []), pictures=pictures),
        replace(filmed(1, []), pictures={WRIST: pictures[WRIST]}),
    ]
    write_lerobot(store := LocalStore(tmp_path / "set"), "", PLAIN, episodes, "Job")
    return store, list(open_recording(store.root).episodes())


@pytest.fixture
def store(tmp_path):
    deploy(store := LocalStore(tmp_path / "store"), watching())
    return store


def test_every_camera_is_found_unless_some_are_named(dataset):
    assert find_cameras(*dataset, [], "here") == SIZES
    assert find_cameras(*dataset, ["wrist", WRIST], "here") == {WRIST: (24, 24)}
    store, episodes = dataset
    (store.root / episodes[0].videos[FRONT].key).write_bytes(b"cut short")
    with pytest.raises(InputError, match=f"no readable video from {FRONT}"):
        find_cameras(store, episodes, [], "here")


def test_the_inbox_fills_a_block_for_each_camera_and_names_the_one_that_is_missing(
    dataset, tmp_path
):
    project, _ = create_from(tmp_path / "p", dataset[0].root, Origin(), make_sight=lambda: ENCODER)
    record, summary = ingest_recordings(project, project.record())
    catalogue = ProjectData(project, record).catalogue
    first, second = (one.observations[SIGHT] for one in catalogue.episodes(catalogue.table.index))
    assert project.settings.channels == BOTH
    assert first[-1] == pytest.approx([1, 100, 1, 140], rel=0.03)
    assert second[0] == pytest.approx([0, 0, 1, 200], rel=0.03)
    assert f"1 of 2 episodes have no readable video from {FRONT}" in summary
    assert WRIST not in summary


def test_a_block_that_a_robot_filled_is_kept_beside_one_from_video(dataset):
    store, (episode, _) = dataset
    logged = {SIGHT: np.tile(np.float32([1, 7, 0, 0]), (4, 1))}
    episode = replace(episode, observations=episode.observations | logged)
    seen = Viewer(ENCODER.encoder, BOTH, store).see(episode).observations[SIGHT]
    assert seen[0] == pytest.approx([1, 7, 1, 200], rel=0.03)


def test_a_robot_takes_short_names_and_records_in_step_until_a_frame_is_wrong(store):
    wrong = pytest.raises(InputError, match=rf"{WRIST} is uint8 of shape \(16, 32, 3\)")
    with Robot(store, "arm") as robot, wrong, robot.episode() as live:
        live.act(SENSED | {"front": grey(FRONT, 40), WRIST: grey(WRIST, 200)})
        live.act(SENSED | {"wrist": grey(WRIST, 150)})
        live.act(SENSED | {"front": grey(FRONT, 90), "wrist": None})
        live.act(SENSED | {"front": grey(FRONT, 9), "wrist": grey(FRONT, 9)})
    (episode,) = delivered(store)
    right = [[40, 40, 90], [200, 150, 150]]
    assert episode.observations[SIGHT][:, 1::2].T.tolist() == right
    videos = [list(read_frames(store, episode.videos[key], 3)) for key in SIZES]
    assert [one[0].shape[:2] for one in videos] == list(SIZES.values())
    assert np.allclose([np.mean(one, axis=(1, 2, 3)) for one in videos], right, atol=2)
    assert episode.reported_success is False


def test_a_camera_that_the_first_step_lacks_is_named(store):
    with Robot(store, "arm") as robot, robot.episode() as live:
        with pytest.raises(InputError, match=f"{WRIST} is missing from the episode's first step"):
            live.act(SENSED | {"front": grey(FRONT, 40)})
        assert live.act(SENSED | {"front": grey(FRONT, 1), "wrist": grey(WRIST, 2)})[0] == [1]


def test_mlflow_and_the_documented_snippet_give_the_policy_both(tmp_path):
    summing = f"""<ir_version: 8, opset_import: ["": 13]>
    step (float[B, 1] memory, bool[B] fresh, float[B] real, float[B, 4] "{SIGHT}")
      => (float[B, 1] action, float[B] confidence, float[B, 1] next_memory) {{
        weights = Constant<value = float[4, 1] {{0, 1, 0, 100}}>()
        action = MatMul("{SIGHT}", weights)
        next_memory = Identity(memory)
        confidence = Identity(real)
    }}"""
    model = loaded(watching(parser.parse_model(summing).SerializeToString()), tmp_path)
    data = {STATE: [[0]], ARM: [[0]], FRONT: [grey(FRONT, 2)], WRIST: [grey(WRIST, 3)]}
    assert model.predict(data)["action"].tolist() == [[302]]
    with pytest.raises(InputError, match=f"{WRIST} is missing"):
        model.predict({key: data[key] for key in (STATE, ARM, FRONT)})

    program = f"""{snippet_with("def looker")}
seen = {{key: np.full((*size, 3), size[0], np.uint8) for key, size in {SIZES}.items()}}
print(looker("releases/v1")(seen)["{SIGHT}"].tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert json.loads(printed) == [1, 16, 1, 24]


def test_a_clip_shows_every_camera_that_is_there_in_step(dataset):
    store, episodes = dataset
    both, one = (Mosaic(store, episode, list(SIZES)) for episode in episodes)
    with av.open(io.BytesIO(both.clip(1, 3, fps=10))) as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    assert frames.shape[2] == 48 + 24
    assert frames[:, -12, 24, 0] == pytest.approx([60, 80, 100], abs=5)
    assert frames[:, -12, 60, 0] == pytest.approx([180, 160, 140], abs=5)
    assert one.cameras == [WRIST] and next(one.pictures(0, 1)).shape == (24, 24, 3)


def test_one_camera_is_stored_alike_in_a_list_or_alone():
    assert FILMED.but(camera=[FILMED.camera]).model_dump_json() == FILMED.model_dump_json()
    assert PLAIN.but(camera=[]) == PLAIN


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"key": FRONT}, "twice"),
        ({"frozen": "0" * 64}, "the same `frozen` encoder"),
        ({"height": 0}, r"camera\.1\.height is '0'"),
    ],
)
def test_a_bad_list_of_cameras_is_refused(change, cause):
    plain = BOTH.model_dump(mode="json")
    plain["camera"][1] |= change
    with pytest.raises(InputError, match=cause):
        validate(Channels, plain, "flywheel.yaml")
