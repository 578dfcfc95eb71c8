"""What exploring and known outcomes add to the training set."""

from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.lineage import Sources, sources_of
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.settings import SplitSettings
from robot_flywheel.demo.demo import Demo, Setup
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.models.calibrated import choose
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.models.validation import Exemplars
from robot_flywheel.operations.create import create_project
from robot_flywheel.sim_site.description import site_around
from robot_flywheel.training_set.build import TrainingSet, build_training_set, real_samples
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.lerobot_export import mix_of
from robot_flywheel.training_set.samples import Sample, Samples
from tests.envs.support import named
from tests.external.made_up import ADAPTER, CAMERA, CHANNELS, STATE, TRAINER

OWN = np.linspace([-0.5, -0.5], [0.5, 0.5], 6)
"""The policy's actions. On the right they succeed only with about 0.1 added to the first."""


def attempt(number, purpose, release="v2", side=None):
    rng = np.random.default_rng(number)
    start = rng.uniform(-1, 1, 2) if side is None else np.array([side, rng.random()])
    offset = rng.normal(0, 0.1, 2) * (purpose == "exploration")
    origin = Origin(
        purpose=purpose,
        release=release,
        day=date(2027, 1, 1) + timedelta(number % 20),
        perturbation=tuple(offset) if purpose == "exploration" else (),
    )
    episode = Episode(
        index=number,
        timestamps=np.arange(6) / CHANNELS.fps,
        observations={STATE: np.tile(start, (6, 1)).astype(np.float32)},
        action=(OWN + offset).astype(np.float32),
        takeover=np.full(6, purpose == "correction"),
        origin=origin,
    )
    return episode, bool(abs(offset[0] - 0.1 * (start[0] > 0)) < 0.07)


@pytest.fixture
def samples_of(tmp_path):
    project = create_project(tmp_path / "project", job="Reach.", channels=CHANNELS)

    def samples(attempts, split="training", **finetune):
        empty, recordings = Catalogue.load(project.objects, None), [("a", dict(attempts))]
        catalogue = empty.add(recordings, cycle=1, purpose="production", splits=SplitSettings())
        data = TrainingData(catalogue, {}, outcomes={one.id: good for one, good in attempts})
        settings = project.settings.but(finetune=project.settings.finetune.but(**finetune))
        return list(real_samples(data, split, settings)), catalogue

    return samples


def quarter(explored=150):
    plain = [attempt(number, "production") for number in range(150)]
    return plain + [attempt(number, "exploration") for number in range(150, 150 + explored)]


def test_successes_train_with_the_best_offset_and_held_out_ones_never_do(samples_of):
    samples, catalogue = samples_of(attempts := quarter())
    trains = set(catalogue.view("training").table.index)
    assert len(trains) < len(attempts)
    assert {one.episode.id for one in samples} == {e.id for e, good in attempts if good} & trains
    for episode, _, reason in samples:
        start, added = episode.observations[STATE][0, 0], (episode.action - OWN)[2, 0]
        assert reason == "improved"
        assert abs(start) < 0.2 or abs(added - 0.1 * (start > 0)) < 0.07
    sent = np.concatenate([one.action for one, _ in attempts])
    taught = np.concatenate([one.episode.action for one in samples])
    assert (taught.max(axis=0) <= sent.max(axis=0)).all()


def test_nothing_is_added_with_little_exploration_or_to_a_published_method(samples_of):
    assert not samples_of(quarter(explored=25))[0]
    assert not samples_of(quarter(), weighting="sirius")[0]


def test_episodes_that_name_no_release_add_nothing(samples_of):
    assert not samples_of([attempt(number, "exploration", None) for number in range(60)])[0]


def test_validation_is_of_the_release_that_trains(samples_of):
    attempts = quarter(60) + [attempt(number, "exploration", "v3") for number in range(400, 436)]
    for split in ("training", "validation"):
        samples, catalogue = samples_of(attempts, split)
        assert {one.episode.origin.release for one in samples} == {"v2"}
    assert catalogue.view("training", "validation").table["release"].eq("v3").sum() >= 30


def test_a_person_who_took_over_is_not_copied_and_does_not_widen_the_actions(samples_of):
    saturated = [(replace(one, action=one.action.clip(-0.3, 0.3)), good) for one, good in quarter()]
    wild = [attempt(number, "exploration")[0] for number in range(500, 520)]
    wild = [replace(one, action=9 * one.action, takeover=np.ones(6, bool)) for one in wild]
    samples, _ = samples_of(saturated + [(one, False) for one in wild])
    assert np.abs([one.episode.action for one in samples]).max() == np.float32(0.3)


def test_a_recording_with_another_channel_is_learnt_from(samples_of):
    def wider(one):
        return replace(one, observations=one.observations | {"observation.force": one.action})

    attempts = [(wider(one) if one.index % 2 else one, good) for one, good in quarter(60)]
    samples, _ = samples_of([*attempts, attempt(900, "correction", "v1", 0.8)])
    assert {one.episode.index % 2 for one in samples if one.reason == "improved"} == {0, 1}


def test_successes_balance_the_corrections_and_failures_never_train(samples_of):
    attempts = [attempt(number, "production") for number in range(300)]
    attempts += [attempt(900 + at, "correction", side=0.8) for at in range(5)]
    samples, catalogue = samples_of(attempts)
    own = [one for one in samples if one.reason == "successful"]
    assert sum(one.weights.sum() for one in own) == pytest.approx(5 * 6, abs=0.7)
    good = {one.id for one, success in attempts if success}
    assert {one.episode.id for one in own} <= good & set(catalogue.view("training").table.index)
    assert not samples_of(attempts[:300])[0]


def test_an_old_correction_weighs_little_where_the_policy_now_succeeds(samples_of):
    cases = [("v1", -0.8), ("v1", 0.8), ("v2", -0.8), ("v10", -0.8)]
    corrections = [attempt(900 + at, "correction", *case) for at, case in enumerate(cases)]
    weights = {one.episode.id: one.weights.mean() for one in samples_of(quarter() + corrections)[0]}
    mended, still_failing, *fresh = (weights.get(one.id, 0) for one, _ in corrections)
    assert mended < 0.2 and still_failing > 0.8 and fresh == [1, 1]
    unweighed, _ = samples_of(quarter() + corrections, autonomous_weight=0)
    assert [one.weights.mean() for one in unweighed] == [1] * 4


def explored_project(folder, filmed=0, **outside):
    """The first `filmed` of every three episodes have video. The robot's flag is the outcome."""
    outside = {"trainer": TRAINER, "adapter": ADAPTER, **outside}
    project = create_project(folder, job="Reach.", channels=CHANNELS, outside=outside)
    attempts = [replace(one, reported_success=good) for one, good in quarter(90)[120:]]
    if filmed:
        shown = [one for one in attempts if one.index % 3 < filmed]
        shown = [replace(one, pictures={CAMERA: np.zeros((6, 16, 16, 3), "u1")}) for one in shown]
        write_lerobot(project.store, "inbox/recordings/filmed", CHANNELS, shown, "Reach.")
    blind = [one for one in attempts if one.index % 3 >= filmed]
    write_lerobot(project.store, "inbox/recordings/blind", CHANNELS, blind, "Reach.")
    record = ingest_recordings(project, project.record()).record
    data = ProjectData(project, record)
    built = build_training_set(project.settings, 1, TrainingData.of(data, None), None, None)
    return project, data, built, open_trainer(project, record, project.settings, 1)


def test_an_external_trainers_dataset_has_the_better_actions_and_lineage_names_them(tmp_path):
    project, data, built, trainer = explored_project(tmp_path / "project")
    mix = mix_of(trainer.select(built, None), project.settings, project.settings.outside, 0)
    mix.write(tmp_path / "dataset", project.store, project.settings)
    names = [part.episode for part in mix.contents.parts for _ in range(part.copies)]
    written = np.array([e.action for e in open_recording(tmp_path / "dataset", None).episodes()])
    better = {one.episode.id: one.episode.action for one in built.real}
    assert np.array_equal(written, [better[name] for name in names])
    assert np.abs(written - [one.action for one in data.catalogue.episodes(names)]).max() > 0.05
    listed = Sources.model_validate_json(sources_of(data, built.episodes())).sources
    assert {one.episode for one in listed} == set(names)


def test_successes_with_no_video_are_left_out_and_still_show_the_best_offset(tmp_path):
    _, _, built, trainer = explored_project(tmp_path / "project", filmed=1, cameras=[CAMERA])
    filmed = [one.episode for one in built.real if one.episode.videos]
    chosen = [one.episode for one in trainer.select(built, None).real]
    assert 0 < len(filmed) < len(built.real)
    assert np.array_equal([one.action for one in chosen], [one.action for one in filmed])


@pytest.mark.parametrize(
    ("makes", "real", "cycle", "plain", "calibrated"),
    [
        ("onnx", "correction", 1, True, "calibrated"),
        ("onnx", "improved", 1, True, None),
        ("onnx", "improved", 2, True, "calibrated"),
        ("outside", "correction", 1, False, "calibrated"),
        ("outside", "improved", 1, False, None),
    ],
)
def test_which_simulators_train(makes, real, cycle, plain, calibrated, monkeypatch):
    monkeypatch.setattr(Exemplars, "of", lambda *_: None)
    reasons = {"real": real, "simulated": "expert", "calibrated": "expert"}
    episode = attempt(0, "exploration" if real == "improved" else real)[0]
    data = TrainingData(SimpleNamespace(table=pd.DataFrame({"cycle": 1}, [episode.id])), {})
    parts = {k: Samples([Sample.whole(episode, why)].copy) for k, why in reasons.items()}
    given = TrainingSet(
        data, validation=Samples(), real_fraction=0.4, calibrated_share=0.6, **parts
    )
    project = SimpleNamespace(settings=SimpleNamespace(outside=SimpleNamespace(control=False)))
    trainer = SimpleNamespace(makes=makes, project=project, settings=None, cycle=cycle)
    chosen = choose(trainer, replace(given, is_adapted=True), None, None).training_set
    assert bool(chosen.simulated) == plain
    assert chosen.calibrated is parts[calibrated] if calibrated else not chosen.calibrated
    if makes == "outside":
        assert choose(trainer, replace(given, real_fraction=0), None, None).training_set.calibrated


@pytest.mark.slow
def test_outcomes_alone_take_a_policy_through_the_gate(tmp_path, prefect_server):
    site = site_around(named()).but(
        episodes_per_quarter=250, faults={"observation_bias": {2: 0.07}}
    )
    setup = Setup(seed=100, quick=True, site=site, outcomes_only=True)
    first, second = Demo(tmp_path / "demo", setup).run(1).releases
    assert first.conclusion == "promoted" and not first.figures["corrected_episodes"]
    assert 1 - second.true_success < (1 - first.true_success) / 2


@pytest.mark.parametrize(("is_adapted", "kept"), [(False, set()), (True, {"improved"})])
def test_a_latency_that_matters_keeps_the_calibrated_simulator(is_adapted, kept):
    reasons = {"correction": "correction", "successful": "production", "improved": "exploration"}
    real = [Sample.whole(attempt(0, purpose)[0], why) for why, purpose in reasons.items()]
    table = pd.DataFrame({"cycle": 1}, [real[-1].episode.id])
    expert = Samples([Sample.whole(real[0].episode, "expert")].copy)
    data = TrainingData(SimpleNamespace(table=table), {})
    given = TrainingSet(data, Samples(real.copy), Samples(), expert, expert, 0.4, 0.6)
    given = replace(given, is_adapted=is_adapted, latency_matters=lambda: True)
    choice = choose(SimpleNamespace(makes="onnx", settings=None, cycle=1), given, None, None)
    assert choice.training_set.calibrated and "latency" in choice.reason
    assert {one.reason for one in choice.training_set.real} == {"correction", "successful", *kept}


def test_a_lucky_success_does_not_train(samples_of):
    attempts = [attempt(number, "production") for number in range(400)]
    attempts = [(one, good or one.index % 3 == 0) for one, good in attempts]
    attempts += [attempt(900 + at, "correction", side=0.8) for at in range(20)]
    own = [one.episode for one in samples_of(attempts)[0] if one.reason == "successful"]
    lucky = [one.observations[STATE][0, 0] > 0 for one in own]
    assert len(own) > 100 and np.mean(lucky) < 0.1  # of all successes, a quarter are


@pytest.mark.parametrize("task", ["Reach.", "Reach for order {}."])
@pytest.mark.parametrize(("every", "copied"), [(3, {"v2"}), (50, {"v1", "v2"})])
def test_where_the_start_tells_nothing_a_release_must_be_reliable(samples_of, every, copied, task):
    def alike(number, release):
        one = attempt(number, "production", release)[0]
        one = replace(one, origin=one.origin.but(task=task.format(number)))
        return replace(one, observations={STATE: one.observations[STATE] * np.c_[:6].astype("f")})

    attempts = [(alike(n, "v1"), n % every > 0) for n in range(100)]
    attempts += [(alike(n, "v2"), n % 50 > 0) for n in range(100, 200)]
    attempts += [attempt(900 + at, "correction") for at in range(5)]
    own = [one.episode for one in samples_of(attempts)[0] if one.reason == "successful"]
    assert {one.origin.release for one in own} == copied
