import shutil

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import SIGHT, Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.deliver import deliver
from robot_flywheel.inbox.intake import ingest_labels, ingest_recordings
from robot_flywheel.operations.create import create_from, create_project
from robot_flywheel.robot.frozen_encoder import FrozenEncoder
from robot_flywheel.stage.policies import Replayer
from robot_flywheel.state.lease import hold
from robot_flywheel.store.local import LocalStore
from tests.robot.cameras import CAMERA, FILMED, STATE, encoder, filmed, seeing, triggered

EPISODES = [filmed(0, [40, 80]), filmed(1, []), filmed(2, [100])]
PLAIN = FILMED.but(camera=None)


def taken(project, record=None):
    record, summary = ingest_recordings(project, record or project.record())
    return ProjectData(project, record).catalogue, record, summary


def column(episodes, key, index=0):
    return np.array([one.observations[key][:, index] for one in episodes])


@pytest.mark.parametrize(("channels", "later"), [(FILMED, 80), (triggered(), 40)])
def test_each_encoder_sees_the_video_for_itself(tmp_path, channels, later):
    project = create_project(tmp_path, job="Job", channels=channels)
    write_lerobot(project.store, "inbox/recordings/a", channels, EPISODES, "Job")
    catalogue, arm = taken(project)[0], np.arange(4)
    ids, doubling = list(catalogue.table.index), seeing(2, gain=2, channels=channels)
    view = catalogue.through(doubling.image_encoder(), project.store).view(
        "training", "validation", "holdout"
    )
    wanted = np.array([2 * np.array([40, later, later, later]) - arm, [-1] * 4, 200 - arm])
    for episodes in (view.episodes(ids), list(view.stream(ids))):
        assert [one.id for one in episodes] == ids
        assert column(episodes, STATE) == pytest.approx(wanted, abs=4)
    logged = catalogue.episodes(ids)
    assert (column(logged, STATE) == -1).all()

    policies = {"old": seeing(1, channels=channels).policy(), "new": doubling.policy()}
    old, new = (Replayer(project.store, policies).replay(name, logged) for name in policies)
    assert np.array([one.action[:, 0] for one in new]) == pytest.approx(wanted + 2, abs=4)
    assert old[2].action[:, 0] == pytest.approx(101 - arm, abs=2)
    assert [one.confidence[0] for one in new] == [0.25, 1, 0.25]


def test_a_keypoint_outside_the_picture_is_refused_on_delivery(tmp_path):
    taxonomy = {"keypoints": {"top": ""}}
    project = create_project(tmp_path, job="Job", channels=FILMED, taxonomy=taxonomy)
    write_lerobot(project.store, "inbox/recordings/a", FILMED, EPISODES, "Job")
    with hold(tmp_path) as lease:
        lease.commit(taken(project)[1])
    sheets = [tmp_path / "inbox/labels" / name for name in ("inside.csv", "outside.csv")]
    for sheet, point in zip(sheets, ("31 15", "15 31"), strict=True):
        sheet.write_text(f"episode,outcome,keypoints\n{EPISODES[0].id},success,top {point}\n")

    with pytest.raises(InputError, match="outside the picture"):
        deliver(project, sheets[1:], Origin(), kind="labels")
    record = ingest_labels(project, project.record()).record
    ((name, reason),) = record.intake["inbox/labels"].refused.items()
    assert name == "inbox/labels/outside.csv" and "outside the picture" in reason
    assert [one.keypoints for one in ProjectData(project, record).labels] == [(("top", 31, 15),)]


def sight(name="bright"):
    return FrozenEncoder.of(encoder(flagged=True), {CAMERA: (16, 32)}, ("filmed", name))


def test_intake_fills_a_frozen_encoders_channel_and_says_what_had_no_video(tmp_path):
    write_lerobot(LocalStore(tmp_path / "set"), "", PLAIN, EPISODES, "Job")
    project, _ = create_from(tmp_path / "project", tmp_path / "set", Origin(), make_sight=sight)
    (videos,) = project.folder.glob("inbox/recordings/*/videos")
    shutil.move(videos, tmp_path / "late")
    catalogue, record, summary = taken(project)
    ids, splits = list(catalogue.table.index), list(catalogue.table["split"])
    assert f"3 of 3 episodes have no readable video from {CAMERA}" in summary
    assert not any(one.observations[SIGHT].any() for one in catalogue.episodes(ids))

    shutil.move(tmp_path / "late", videos)
    catalogue, record, summary = taken(project, record)
    episodes = catalogue.episodes(ids)
    assert "0 new episodes" in summary
    assert [one.id for one in episodes] == ids == [one.id for one in EPISODES]
    assert list(catalogue.table["split"]) == splits
    assert column(episodes, SIGHT)[:, 0].tolist() == [1, 0, 1]
    assert column(episodes, SIGHT, 1)[:, -1] == pytest.approx([80, 0, 100], abs=2)

    write_lerobot(LocalStore(tmp_path / "other"), "", sight("dim").added_to(PLAIN), episodes, "Job")
    with pytest.raises(InputError, match=rf"its {SIGHT} is \[filmed, dim\]"):
        deliver(project, [tmp_path / "other"], Origin())
