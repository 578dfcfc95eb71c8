"""The weight of corrections, and recordings from the user's own simulator."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from robot_flywheel.catalogue.production import effort_figures, measured_rows
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.sidecar import origin_from_pairs
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.deliver import deliver
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.operations.create import create_from
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import opened
from robot_flywheel.store.local import LocalStore
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.training_set.correction_weights import (
    MOST_RAISED,
    share_of_corrections,
    with_corrections_raised,
)
from robot_flywheel.training_set.samples import Sample
from tests.external.made_up import CAMERA, CHANNELS, FRAMES, TRAINER, episode, mix_in, record
from tests.support import edit_settings

SIMULATED = origin_from_pairs(["world=Simulated"])


def driven(number, purpose, start=0):
    return replace(episode(number, purpose=purpose), takeover=np.arange(FRAMES) >= start)


def samples(shown, corrected):
    return [
        *(Sample.whole(driven(n, "demonstration"), "demonstration") for n in range(shown)),
        *(Sample.whole(driven(n, "correction", 6), "correction") for n in range(corrected)),
    ]


def test_corrections_get_their_share_and_the_policys_own_frames_stay():
    raised = with_corrections_raised(samples(40, 10), 0.5)
    assert share_of_corrections(raised) == pytest.approx(0.5)
    assert raised[-1].weights.tolist() == [1] * 6 + [8] * 6
    assert (raised[0].weights == 1).all()


@pytest.mark.parametrize(("shown", "corrected", "most"), [(0, 5, 1), (2, 30, 1), (200, 1, None)])
def test_they_are_never_lowered_and_one_is_not_raised_without_bound(shown, corrected, most):
    weights = with_corrections_raised(samples(shown, corrected), 0.5)[-1].weights
    assert (weights.min(), weights.max()) == (1, most or MOST_RAISED)


@pytest.fixture
def folder(tmp_path):
    create_from(tmp_path / "p", record(tmp_path / "shown", [*map(episode, range(8))]), Origin())
    splits = {"holdout": 0, "validation": 0}
    edit_settings(tmp_path / "p", outside={"trainer": TRAINER}, collect={"splits": splits})
    edit_settings(tmp_path / "p", finetune={"correction_share": 0.5})
    return tmp_path / "p"


def take(folder, recording, origin):
    deliver(project := Project(folder), [recording], origin)
    with hold(folder) as lease:
        now = ingest_recordings(project, lease.record).record
        if not now.cycles:
            settings = project.objects.put(project.settings.model_dump_json().encode())
            now = opened(now, settings, datetime.now(UTC))
        lease.commit(now)
    return ProjectData(project, now)


def test_an_external_trainer_gets_the_corrections_as_repeats(folder, tmp_path):
    mended = [driven(50 + n, "correction") for n in range(2)]
    take(folder, record(tmp_path / "mended", mended), Origin())
    copies = {one.episode: one.copies for one in mix_in(folder)[0].contents.parts}
    assert [copies.pop(one.id) for one in mended] == [4, 4]
    assert set(copies.values()) == {1}


def test_simulated_recordings_take_the_simulated_share_with_their_video(folder, tmp_path):
    made = [replace(episode(100 + n), reported_success=n > 0) for n in range(7)]
    take(folder, record(tmp_path / "sim", made), SIMULATED)
    write_lerobot(LocalStore(tmp_path / "blind"), "", CHANNELS, [episode(200)], "Job", {})
    take(folder, tmp_path / "blind", SIMULATED)
    mix, context, chosen = mix_in(folder)
    simulated = {one.episode for one in mix.contents.parts if one.world == "simulated"}
    assert simulated == {one.id for one in made[1:]} < set(chosen.episodes())
    assert (mix.contents.frames("real"), mix.contents.frames("simulated")) == (96, 144)
    assert chosen.cameras == (CAMERA,) and "1 of 7 recorded simulated" in chosen.notes[0]
    mix.write(tmp_path / "out", context.project.store, context.settings)
    assert list((tmp_path / "out").rglob("*.mp4"))


def test_what_a_simulated_policy_did_before_its_takeover_is_not_exported(folder, tmp_path):
    take(folder, record(tmp_path / "sim", [driven(100, None, 6)]), SIMULATED)
    parts = mix_in(folder)[0].contents.parts
    assert [(one.start, one.stop) for one in parts if one.world == "simulated"] == [(6, FRAMES)]


def test_they_judge_nothing_until_their_world_is_corrected(folder, tmp_path):
    edit_settings(folder, collect={"splits": {"holdout": 0.3, "validation": 0.2}})
    purposes = ["production", "correction", "demonstration", "trial", "excitation"] * 3
    made = [driven(100 + n, purpose, 6) for n, purpose in enumerate(purposes)]
    data = take(folder, record(tmp_path / "sim", made), SIMULATED)
    catalogue, now = data.catalogue, Project(folder).record()
    assert len(catalogue.view("training", "validation", "holdout").table) == 8
    assert measured_rows(catalogue.table, now.cycles[0].but(rows=(0, 99))).empty
    assert effort_figures(data, now.cycles[0], now.data)["human_minutes"] == 0
    ids = [one.id for one in made]
    back = catalogue.withdraw(ids).restore(ids).view("simulated").episodes(ids)
    assert [one.origin.purpose for one in back] == purposes
    real = take(folder, tmp_path / "sim", Origin(world="real")).catalogue
    assert real.table["purpose"][ids].tolist() == purposes
    assert real.view("simulated").table.empty


def test_they_alone_are_enough_for_a_cycle_to_collect(folder, tmp_path):
    take(folder, record(tmp_path / "sim", [episode(100)]), SIMULATED)
    project = Project(folder)
    now = project.record()
    later = now.with_cycle(now.cycles[0].but(rows=(8, 8)))
    result = collect_episodes.fn(Context(project, later, "collect", datetime.now(UTC)))
    assert (result.status, result.metrics["episodes"]) == ("done", 1)


def test_a_takeover_in_production_costs_a_corrections_minutes(folder, tmp_path):
    ran = [driven(100, "production", 6), episode(101, purpose="production")]
    data, now = take(folder, record(tmp_path / "line", ran), Origin()), Project(folder).record()
    figures = effort_figures(data, now.cycles[0], now.data)
    assert (figures["corrected_episodes"], figures["human_minutes"]) == (1, 2)


def test_a_world_that_is_neither_is_refused():
    with pytest.raises(InputError, match="simulated"):
        origin_from_pairs(["world=sim"])
