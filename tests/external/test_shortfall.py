"""What a candidate is given, and when it must not be made."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.config.overrides import Overrides
from robot_flywheel.config.settings import SplitSettings
from robot_flywheel.episodes.episode import SIGHT
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.errors import InputError
from robot_flywheel.flows.open_cycle import open_cycle
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.models.trainers.built_in import BuiltInTrainer
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.register import register
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import opened
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.tasks.finetune import train_candidate
from robot_flywheel.tasks.promote import promote_or_keep
from robot_flywheel.tasks.triage import pick_batch
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.cameras import CameraCoverage
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.shortfall import DataMissing
from tests.external.linear import save
from tests.external.made_up import CAMERA, CHANNELS, TRUE, episode, mix_in, run
from tests.support import edit_settings, refreeze


def deliver(folder, episodes, name="unfilmed"):
    with hold(folder) as lease:
        write_lerobot(lease.project.store, f"inbox/recordings/{name}", CHANNELS, episodes, "Job")
        lease.commit(ingest_recordings(lease.project, lease.record).record)


def corrections(count, frames=12, driven=slice(6, None)):
    takeover = np.zeros(frames, bool)
    takeover[driven] = True
    made = (episode(500 + n, frames, purpose="correction", robot="arm-1") for n in range(count))
    return [replace(one, takeover=takeover) for one in made]


def next_cycle(folder):
    run(folder, "promote", promote_or_keep)
    with hold(folder) as lease:
        frozen = lease.project.objects.put(lease.project.settings.model_dump_json().encode())
        lease.commit(opened(lease.record, frozen, datetime.now(UTC)))


def stopped(folder, code="data missing"):
    result = run(folder, "finetune", train_candidate)
    assert (result.status, result.code, result.release) == ("failed", code, None)
    assert result.ends
    return result.summary


def test_corrections_without_video_stop_the_candidate_until_that_is_mended(folder):
    edit_settings(folder, outside={"cameras": None})
    deliver(folder, corrections(2))
    summary = stopped(folder)
    assert "2 of " in summary and f"in unfilmed, have no video from {CAMERA}" in summary

    edit_settings(folder, outside={"cameras": [CAMERA]})
    next_cycle(folder)
    deliver(folder, [episode(900, purpose="production", release="v1")], "meanwhile")
    assert run(folder, "collect", collect_episodes).status == "skipped"
    assert run(folder, "triage", pick_batch).status == "skipped"
    trained = run(folder, "finetune", train_candidate)
    assert trained.release and f"with video from {CAMERA}" in trained.summary


def test_a_listed_camera_that_no_episode_has_is_named(folder):
    edit_settings(folder, outside={"cameras": ["observation.images.tpo"]})
    assert f"Did you mean {CAMERA!r}?" in stopped(folder)


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        ("observation.images.wrist", "no video from observation.images.wrist, which v2 takes"),
        (CAMERA, f"does not take {CAMERA}, as v2 does"),
    ],
)
def test_a_camera_that_the_incumbent_takes_is_never_lost(folder, tmp_path, camera, cause):
    edit_settings(folder, outside={"cameras": None})
    with hold(folder) as lease:
        record = lease.record
        lease.commit(record.but(cycles=()))
        register(lease, save(tmp_path / "seeing", TRUE, [camera]), "", None)
        lease.commit(lease.record.but(cycles=[record.cycles[0].but(incumbent="v2")]))
    assert cause in stopped(folder, "training failed" if camera == CAMERA else "data missing")


@pytest.mark.parametrize("trainer", [{}, {"trainer": []}])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"robots": ["arm-1", "arm1"]}, "'arm1', which no recording names. Did you mean 'arm-1'?"),
        ({"robots": ["arm-1"], "purposes": ["demonstration"]}, "purposes is ['demonstration'] and"),
        ({"since_cycle": 2}, "since_cycle is 2"),
    ],
)
def test_a_choice_of_data_that_misses_stops_either_trainer(folder, trainer, data, cause):
    deliver(folder, corrections(1))
    refreeze(Project(folder), finetune={"data": data}, outside=trainer)
    assert cause in stopped(folder)


def test_a_form_with_a_misspelt_robot_is_refused_at_once(folder, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    project = Project(folder)
    write_lerobot(project.store, "inbox/recordings/unread", CHANNELS, corrections(1), "Job")
    with pytest.raises(InputError, match=r"No cycle was opened.*Did you mean 'arm-1'"):
        open_cycle(str(folder), Overrides(data={"robots": ["arm1"]}))
    assert (len(project.record().cycles), project.record().queued) == (1, None)


@pytest.mark.parametrize("weighting", ["labels", "hg-dagger", "iwr", "sirius"])
def test_an_external_trainer_gets_the_built_in_trainers_weights(folder, weighting, monkeypatch):
    shown = corrections(6, frames=40, driven=slice(25, 29))
    shown[0] = replace(shown[0], reported_success=False)
    deliver(folder, shown)
    shortest = {} if weighting == "labels" else {"shortest_segment_s": 1}
    refreeze(Project(folder), finetune={"weighting": weighting}, outside=shortest)

    def once(real, simulated, *_):
        """So that rounding hides no segment."""
        return np.ones(len(real), int), np.ones(len(simulated), int)

    monkeypatch.setattr("robot_flywheel.training_set.lerobot_export.copies", once)
    (mix, context, _), found = mix_in(folder), {}
    given = TrainingData.of(context.data, None)
    for one in mix.segments:
        frames = found.setdefault(one.episode.id, np.zeros(len(one.episode)))
        frames[one.start : one.stop] += one.weight
    built_in = build_training_set(context.settings, 1, given, None, None).real
    expected = {one.id: pytest.approx(weights) for one, weights, _ in built_in}
    assert found == expected
    assert shown[0].id not in found and shown[1].id in found
    if weighting == "sirius":
        assert 0 < found[shown[1].id][24] < found[shown[1].id][0] / 100


def test_listed_cameras_may_not_leave_out_all_that_is_new():
    table = pd.DataFrame({"cycle": [1, 2], "recording": ["old", "new"]}, ["a", "b"])
    filming = CameraCoverage(("a", "b"), {CAMERA: {"a"}})
    assert "in new, have no video" in filming.lost_episodes([CAMERA], table, cycle=2)
    assert filming.lost_episodes([CAMERA], table, cycle=3) is None


@pytest.mark.parametrize(("filmed", "stops"), [("", False), ("p", True), ("pc", False)])
def test_the_built_in_policy_is_not_trained_blind_when_there_is_video(tmp_path, filmed, stops):
    def seen(one):
        flag = np.full((len(one), 2), one.origin.purpose[0] in filmed, np.float32)
        return replace(one, observations=one.observations | {SIGHT: flag})

    project = create_project(tmp_path, job="a", channels=CHANNELS)
    made = map(seen, [*corrections(2), episode(0, purpose="production")])
    catalogue = Catalogue.load(project.objects, None).add(
        [("r", made)], cycle=1, purpose="production", splits=SplitSettings()
    )
    channels = SimpleNamespace(sighted=(CAMERA,))
    settings = SimpleNamespace(channels=channels, finetune=project.settings.finetune)
    training_set = SimpleNamespace(data=TrainingData(catalogue, {}))
    with pytest.raises(DataMissing, match="None of the 2 episodes") if stops else nullcontext():
        assert BuiltInTrainer(project, None, settings, 1).select(training_set, None) is training_set
