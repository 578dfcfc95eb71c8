"""One very small cycle of the vision cell on the simulated site, as far as its candidate."""

import io
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np
import pytest
from matplotlib.image import imread

from robot_flywheel.annotation import triage_pool
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.demo.ungated import UngatedDemo
from robot_flywheel.episodes.video import first_pictures
from robot_flywheel.evaluation.holdout import replay
from robot_flywheel.models.encoders.cycle import SHEET
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.release import ENCODER, load_release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim_site.line import Line
from robot_flywheel.stage.context import Context
from robot_flywheel.store.local import LocalStore
from robot_flywheel.tasks.control import check_against_control
from tests.robot.bench import deploy
from tests.support import copy_project

pytestmark = pytest.mark.camera


@pytest.fixture(scope="module")
def played(begun, tmp_path_factory):
    """With the pool that triage chose from, its episodes, and their frames before compression."""
    folder = tmp_path_factory.mktemp("cycle")
    rehearsal = UngatedDemo(copy_project(begun.folder, folder / "project"), begun.setup)
    with (
        pytest.MonkeyPatch.context() as patch,
        mock.patch.object(triage_pool, "select", wraps=triage_pool.select) as select,
    ):
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        while (current := rehearsal.advance(up_to="finetune")).waiting_for:
            rehearsal.answer(current)
    project, triaged = rehearsal.project, select.call_args.args[0]
    context = Context(project, project.record(), "control", datetime.now(UTC))
    episodes = ProjectData(project, project.record()).catalogue.episodes(triaged.ids)
    line = Line(begun.setup.site, 1, begun.setup.seed, project.store, LocalStore(folder / "notes"))
    again = line.run(context.data.release("v1"), [one.origin.scene for one in episodes])
    camera = project.settings.channels.camera
    raw = np.array([one.episode.pictures[camera.key][0] for one in again])
    return SimpleNamespace(context=context, pool=triaged, episodes=episodes, raw=raw, camera=camera)


def test_the_sites_footage_arrives_compressed(played):
    store = played.context.project.store
    with av.open(io.BytesIO(store.get(played.episodes[0].videos[played.camera.key].key))) as video:
        assert video.streams.video[0].codec_context.name == "h264"
    delivered, _ = first_pictures(store, played.episodes, played.camera)
    lost = np.abs(delivered - played.raw.astype(int)).mean(axis=(1, 2, 3))
    assert 0.5 < lost.min() <= lost.max() < 8


def test_the_encoders_doubt_reaches_triage(played):
    release = played.context.data.release("v1")
    _, seeing = release.image_encoder().look(played.raw)
    acting = [one.confidence.min() for one in replay(OnnxPolicy(release.weights), played.episodes)]
    assert (seeing < np.array(acting) - 0.05).any()
    assert played.pool.signals.confidence == pytest.approx(np.minimum(seeing, acting), abs=0.01)


def test_perceive_learns_from_marks_and_draws_a_contact_sheet(played):
    context = played.context
    stage = context.cycle.stages["perceive"]
    assert stage.status == "done" and stage.metrics["marked_frames"] >= 10
    assert stage.metrics["landmark_error_px"] < stage.metrics["nominal_error_px"] / 2
    first, tuned = (
        imread(io.BytesIO(context.output(one, SHEET))) for one in ("pretrain", "perceive")
    )
    assert len(tuned) > 1.5 * len(first)  # translated and site frames join the other two rows


def test_the_control_check_compares_the_encoder_with_a_plain_one(played):
    result = check_against_control.fn(played.context)
    own, plain = (result.metrics[f"{who}keypoint_error_px"] for who in ("", "plain_"))
    assert own != plain and max(own, plain) < 5


def test_the_candidate_holds_the_new_encoder_and_a_robot_acts_from_raw_frames(played, tmp_path):
    context, camera, site = played.context, played.camera, LocalStore(tmp_path / "site")
    first, candidate = (load_release(context.project.store, one) for one in ("v1", "v2"))
    assert first.encoder != candidate.encoder == context.output("perceive", ENCODER)

    def first_actions(release):
        deploy(site, release)
        with Robot(site, release.manifest.version) as robot:
            for episode, frame in zip(played.episodes[:8], played.raw, strict=False):
                sensed = {k: v[0] for k, v in episode.observations.items() if k != camera.feeds}
                with robot.episode() as live:
                    action, _ = live.act(sensed | {camera.key: frame})
                yield action

    logged = np.array([one.action[0] for one in played.episodes[:8]])
    assert np.array(list(first_actions(first))) == pytest.approx(logged, abs=1e-3)
    # Both set off across the belt towards the object, which only the frame shows.
    assert np.corrcoef(np.array(list(first_actions(candidate)))[:, 0], logged[:, 0])[0, 1] > 0.8
