"""What the cycle after a rejection asks for. The outcomes are made up."""

import csv
import io

import pytest

from robot_flywheel.catalogue.rejections import past_rejections
from robot_flywheel.episodes.episode import PLANNED_SCENE
from robot_flywheel.evaluation.plans import original_scene
from robot_flywheel.tasks.regression import judge_regression
from robot_flywheel.tasks.triage import pick_batch
from tests.triage.history import History

WIN, LOSS = ("can", True, False, False), ("can", False, True, False)
JAR, CRASH = ("jar", False, True, False), ("can", True, True, True)
LOSES_JARS = [LOSS, *[WIN, JAR] * 12]


def after(folder, pairs, **settings):
    """The next cycle is open, and has the rejected candidate's canary among its episodes."""
    history = History(folder, **settings)
    history.produce("can", 5, 15)
    history.produce("jar", 1, 9)
    history.open()
    conclusion = history.tried("v2", pairs)
    history.correct(["scene-cycle-1-003"], [True], purpose="trial")
    history.produce("jar", 6, 2, release="v2", canary=True)
    history.produce("can", 2, 6, release="v2", canary=True)
    history.close(conclusion)
    history.produce("can", 40, 20)
    history.produce("jar", 0, 20)
    history.open()
    return history


@pytest.fixture(scope="module")
def vetoed(tmp_path_factory):
    return after(tmp_path_factory.mktemp("vetoed"), LOSES_JARS)


def rejections(history):
    return past_rejections(history.context("triage").data, history.record)


def test_a_rejection_names_its_slice_its_trials_and_its_canary(vetoed):
    (found,), data = rejections(vetoed), vetoed.context("triage").data
    assert (found.slices, found.incidents, found.worse) == (("product=jar",), (), False)
    # A person drove in trial 3, so that scene judges candidates. The can comes last.
    assert [one.number for one in found.trials] == [*range(5, 26, 2), 1]
    canary = data.catalogue.table.loc[list(found.canary)]
    assert set(canary["release"]) == {"v2"} and "holdout" not in set(canary["split"])
    jars = canary.index[canary["conditions"].str.contains("jar") & ~canary["reported_success"]]
    assert found.canary_faults == tuple(jars) != ()


def test_half_of_the_next_corrections_answer_it_and_none_is_held_out(vetoed):
    context, (found,) = vetoed.context("triage"), rejections(vetoed)
    result, table = pick_batch.fn(context), context.data.catalogue.table
    sheet = result.files["outbox/batches/cycle-2/corrections.csv"].decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert (len(rows), result.metrics["to_correct"]) == (40, 40)
    assert result.metrics["after_rejection"] == 20
    assert result.details["rejection"].startswith("v2 was vetoed for failures in 'product=jar'")
    redone = [row["scene"] for row in rows if not row["episode"]]
    assert list(map(original_scene, redone)) == [one.scene for one in found.trials[:10]]
    assert not any(map(PLANNED_SCENE.fullmatch, redone))
    asked = table.loc[[row["episode"] for row in rows if row["episode"]]]
    assert set(found.canary_faults) <= set(asked.index) and "holdout" not in set(asked["split"])
    assert asked["conditions"].str.contains("jar").sum() >= 10


def protected(history):
    result = judge_regression.fn(history.context("regression"))
    sheet = result.files.get("outbox/trials/cycle-2-regression/trials.csv", b"")
    return b"product=jar" in sheet, "since it vetoed v2" in result.summary


def test_the_slice_is_protected_unless_that_is_turned_off(tmp_path):
    for name, expected in (("on", True), ("off", False)):
        gate = {"regression": {"protect_vetoed": expected}}
        history = after(tmp_path / name, LOSES_JARS, evaluation=gate)
        history.record = history.record.with_cycle(history.record.cycles[-1].but(candidate="v3"))
        assert protected(history) == (expected, expected)


def test_an_incident_teaches_too_and_an_undecided_cycle_does_not(tmp_path):
    (found,) = rejections(after(tmp_path / "crash", [CRASH] * 14))
    assert (found.incidents, len(found.trials), found.canary_faults) == (("collision",), 13, ())
    assert not rejections(after(tmp_path / "level", [WIN, LOSS] * 5))
