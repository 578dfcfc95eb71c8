"""HDF5 as ALOHA's recorder and robomimic's scripts write it."""

import json

import h5py
import numpy as np
import pytest

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.state.lease import hold
from tests.episodes.test_stills import compressed, numbers, picture
from tests.support import in_process

FRAMES, AT_50 = 6, TableMapping(fps=50)
HIGH, WRIST = "observation.images.cam_high", "observation.images.cam_left_wrist"


def aloha(folder, number, compress=False):
    folder.mkdir(exist_ok=True)
    chance = np.random.default_rng(number)
    with h5py.File(path := folder / f"episode_{number}.hdf5", "w") as file:
        file.attrs.update(sim=False, compress=compress)
        for name in ("observations/qpos", "observations/qvel", "observations/effort", "action"):
            file[name] = chance.random((FRAMES, 14), np.float32)
        file["base_action"] = np.full((FRAMES, 2), number, np.float32)
        lengths = []
        for camera, start in (("cam_left_wrist", 20), ("cam_high", number)):
            pictures = np.array([picture(start + t) for t in range(FRAMES)])
            if compress:  # as cv2.imencode does, which takes its input for BGR
                each = [compressed(one[..., ::-1], "JPEG") for one in pictures]
                lengths.append(list(map(len, each)))
                pictures = np.array([list(one.ljust(2000, b"\0")) for one in each], np.uint8)
            file[f"observations/images/{camera}"] = pictures
        if compress:
            file["compress_len"] = np.array(lengths, np.float32)
    return path


def robomimic(path, dense=False):
    chance = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps(
            {"env_name": "Lift", "env_kwargs": {"control_freq": 20}}
        )
        modes = {0: [-1] * 6, 2: [0, 0, 1, 1, 0, 0], 10: [0] * 6}
        for number, own in modes.items():
            demo = data.create_group(f"demo_{number}")
            widths = {
                "robot0_eef_pos": 3,
                "robot0_eef_quat": 4,
                "robot0_gripper_qpos": 2,
                "object": 5,
            }
            for group in ("obs", "next_obs"):
                for name, width in widths.items():
                    demo[f"{group}/{name}"] = chance.random((FRAMES, width))
                demo[f"{group}/agentview_image"] = [picture(number + t) for t in range(FRAMES)]
            demo["actions"], demo["states"] = chance.random((FRAMES, 7)), chance.random((FRAMES, 9))
            demo["rewards"] = chance.random(6) if dense else [0, 0, 0, 0, *[float(number < 10)] * 2]
            demo["dones"], demo["action_modes"] = [0, 0, 0, 0, 0, 1], own
        data["demo_2"].attrs["ep_meta"] = json.dumps({"lang": "lift the cube"})
        file["mask/valid"] = np.array(["demo_10"], "S")
    return path


@pytest.mark.parametrize("compress", [False, True])
def test_a_folder_of_aloha_episodes_is_one_recording(tmp_path, compress):
    paths = [aloha(tmp_path, number, compress) for number in (2, 10)]
    with pytest.raises(InputError, match="--fps 50"):
        open_recording(tmp_path)
    recording = open_recording(tmp_path, AT_50)
    first, second = recording.episodes()
    assert (first.index, second.index, recording.channels.fps, recording.findings) == (
        2,
        10,
        50,
        [],
    )
    with h5py.File(paths[1]) as file:
        assert np.array_equal(second.action, np.hstack([file["action"], file["base_action"]]))
        for key, name in {"state": "qpos", "velocity": "qvel", "effort": "effort"}.items():
            found = second.observations[f"observation.{key}"]
            assert np.array_equal(found, file[f"observations/{name}"])
    assert numbers(tmp_path, second, HIGH) == [*range(10, 16)]
    assert numbers(tmp_path, second.part(4, 6), WRIST) == [24, 25]


def test_robomimic_gives_its_rate_tasks_outcomes_takeovers_and_masks(tmp_path):
    recording = open_recording(path := robomimic(tmp_path / "image.hdf5"))
    shown, rescued, failed = episodes = list(recording.episodes())
    assert (recording.channels.fps, recording.findings) == (20, [])
    widths = {key: len(one.names) for key, one in recording.channels.named.items()}
    assert widths == {"observation.state": 9, "observation.environment_state": 5, "action": 7}
    assert [one.origin.task for one in episodes] == ["Lift", "lift the cube", "Lift"]
    assert [one.reported_success for one in episodes] == [True, True, False]
    assert [one.takeover.sum() for one in episodes] == [6, 2, 0]
    assert (shown.origin.purpose, rescued.origin.purpose) == ("demonstration", None)
    assert (failed.index, failed.origin.conditions) == (10, {"mask_valid": "yes"})
    assert numbers(path, failed, "observation.images.agentview") == [*range(10, 16)]
    with pytest.raises(InputError, match="20 and 50 Hz"):
        open_recording(path, AT_50)


def test_a_dense_reward_is_no_outcome_and_datasets_can_be_chosen(tmp_path):
    chosen = TableMapping(observations={"state": "obs/object", "images.top": "agentview_image"})
    recording = open_recording(robomimic(tmp_path / "a.h5", dense=True), chosen)
    episode, *_ = recording.episodes()
    assert episode.reported_success is None
    assert list(episode.videos) == ["observation.images.top"]
    assert {"rewards", "robot0_eef_pos"} <= {one.channel for one in recording.findings}


def test_a_damaged_episode_costs_only_itself(tmp_path):
    paths = [aloha(tmp_path, number) for number in range(4)]
    with h5py.File(paths[1], "a") as one, h5py.File(paths[2], "a") as other:
        del one["action"], other["observations/qvel"]
        one["action"] = np.ones((FRAMES - 1, 14), np.float32)
    recording = open_recording(tmp_path, AT_50)
    assert [one.index for one in recording.episodes()] == [0, 3]
    assert [one.kind for one in recording.findings] == ["truncated", "unreadable"]


@pytest.mark.parametrize("kept", [0, 5, 3000, -10])
def test_a_half_copied_file_is_not_ready(tmp_path, kept):
    path = aloha(tmp_path, 0)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(NotReady, match=r"episode_0\.hdf5"):
        open_recording(tmp_path, AT_50)


@pytest.mark.parametrize("kind", ["link", "virtual", "storage"])
def test_data_in_another_file_is_refused(tmp_path, kind):
    other = str(aloha(tmp_path / "other", 1))
    with h5py.File(aloha(tmp_path / "set", 0), "a") as file:
        del file["action"]
        if kind == "link":
            file["action"] = h5py.ExternalLink(other, "action")
        elif kind == "virtual":
            layout = h5py.VirtualLayout((FRAMES, 14), "f4")
            layout[:] = h5py.VirtualSource(other, "action", (FRAMES, 14))
            file.create_virtual_dataset("action", layout)
        else:
            file.create_dataset("action", (FRAMES, 14), "f4", external=[(other, 0, 336)])
    with pytest.raises(InputError, match=r"action is .* another file"):
        open_recording(tmp_path / "set", AT_50)


def test_folders_and_single_files_go_through_a_project_to_an_export(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    aloha(tmp_path / "shown", 0, compress=True), aloha(tmp_path / "shown", 1)
    in_process("init", project, "--from", tmp_path / "shown", "--fps", 50)
    late = aloha(tmp_path / "late", 2)
    in_process("ingest", late, "--fps", 50, "--set", "robot=b", "--project", project)
    with hold(project) as lease:
        lease.commit(ingest_recordings(lease.project, lease.record).record)
    in_process("export", out, "--where", "robot=b", "--project", project)
    (episode,) = open_recording(out).episodes()
    assert episode.action[:, 14:].tolist() == [[2, 2]] * FRAMES
    np.testing.assert_allclose(numbers(out, episode, HIGH), range(2, 8), atol=1)
