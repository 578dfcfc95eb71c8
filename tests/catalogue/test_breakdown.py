"""Success by task and week, from whatever outcomes there are."""

import json
from datetime import date

import pytest
from mlflow import MlflowClient
from scipy.stats import binomtest
from typer.testing import CliRunner

from robot_flywheel.catalogue.breakdown import success_by
from robot_flywheel.catalogue.project_data import PICK_LIST, PICKS
from robot_flywheel.cli.main import app
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.preview import with_deliveries
from robot_flywheel.state.transitions import Result
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.tracking.mirror import mirror
from robot_flywheel.triage.select import Pick
from tests.inbox.line import Line, log, results


@pytest.fixture
def line(tmp_path):
    made = Line(tmp_path)
    made.register()
    return made


def logged(numbers, failed=(), **options):
    head, *rows = log(numbers, **options).splitlines()
    rows = [f"{row},{int(int(row.split(',')[1]) not in failed)}" for row in rows]
    return "\n".join([f"{head},next.success", *rows, ""])


def by(line, *keys):
    found = success_by(*with_deliveries(line.project, line.project.record()), keys)
    return {tuple(one.of.values()): one.success for one in found.groups}, found


def audit(line, drawn, picked, failures):
    """Triage's picks, and two annotators' labels of them all. Episodes are by their numbers."""
    ids = {int(name): one for one, name in line.production()["name"].items()}
    picks = [Pick(episode=ids[n], kind="audit", reason="", inclusion=0.2) for n in drawn]
    line.stage("triage", lambda _: Result("done", "", outputs={PICKS: PICK_LIST.dump_json(picks)}))
    rows = [
        f"{ids[n]},{who},{'failure' if n in failures else 'success'}\n"
        for n in (*drawn, *picked)
        for who in ("ana", "ben")
    ]
    line.put("labels/batch.csv", "episode,annotator,outcome\n" + "".join(rows))


def test_what_was_just_delivered_counts_and_nothing_is_stored(line):
    line.ingest("a.csv", logged(range(30), range(9)), task="Stack [b]", day=date(2027, 1, 6))
    line.ingest("b.csv", logged(range(30, 50), taken_over=[30]), task="Pour", day=date(2027, 1, 10))
    line.put("recordings/rollout_pour_20270111_093000.csv", log(range(50, 55)))
    line.put("recordings/broken.csv", "timestamp,action.y\n0,1\n")
    line.ingest("mended.csv", logged(range(60, 63), taken_over=[60]), purpose="correction")
    line.ingest("sim.csv", logged(range(70, 73)), purpose="production", world="simulated")
    before = line.project.store.list()
    command = ["status", "--by", "Task, week", "--project", str(line.project.folder)]
    said = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["success"]
    groups = {tuple(one["of"].values()): one for one in said["groups"]}
    exact = binomtest(21, 30).proportion_ci()
    assert groups["Stack [b]", "2027-01-04"]["rate"] == pytest.approx(
        {"value": 0.7, "low": exact.low, "high": exact.high, "n": 30}
    )
    assert groups["Pour", "2027-01-04"]["rate"]["value"] == pytest.approx(0.95)
    assert (groups[None, "2027-01-11"]["rate"], groups[None, "2027-01-11"]["no_outcome"]) == (
        None,
        5,
    )
    assert (said["total"]["attempts"], said["total"]["source"]) == (55, "the robot's own log")
    text = CliRunner().invoke(app, command).stdout
    assert "Stack [b]" in text and "70.0%" in text and "Not counted" in text
    assert line.project.store.list() == before


def test_the_cycle_counts_the_log_and_grants_no_level_for_it(line):
    line.put("recordings/a.csv", logged(range(126), range(3)))
    line.read()
    summary = line.stage("collect", collect_episodes.fn).summary
    assert "97.6%" in summary and "n = 126), from the robot's own log" in summary
    assert line.record.cycles[-1].metrics["production_success_n"] == 126
    assert line.record.release("v1").grade.level == "shadow"


def test_labels_that_triage_picked_change_nothing(line):
    line.put("recordings/a.csv", logged(range(60), range(6)))
    line.collect()
    audit(line, drawn=range(0, 60, 6), picked=range(7, 12), failures={0, *range(7, 12)})
    total = by(line, "task")[1].total
    assert (total.rate.value, total.rate.n, total.checked, total.contradicted) == (0.9, 60, 10, 0)


def test_an_audit_that_contradicts_the_log_corrects_that_task_in_later_weeks_too(line):
    line.ingest("a.csv", logged(range(40)), task="Pour", day=date(2027, 1, 4))
    line.collect()
    audit(line, drawn=range(20), picked=(), failures=range(10))
    for seed, task in enumerate(("Pour", "Stack"), 1):
        line.ingest(f"{task}.csv", logged(range(40), seed=seed), task=task, day=date(2027, 1, 11))
    groups, found = by(line, "task", "week")
    for week in ("2027-01-04", "2027-01-11"):
        rate = groups["Pour", week].rate
        assert rate.low < 0.5 < rate.high < 0.85 and rate.n == 40
    assert groups["Stack", "2027-01-11"].rate.value == 1
    assert "in 10 of 20" in found.notes[0] and "corrected" in found.total.source


def test_the_line_corrects_the_log_of_attempts_that_it_has_not_checked(line):
    line.put("recordings/a.csv", logged(range(60)))
    line.put("outcomes/line.csv", results(range(40), failed=range(10)))
    total = by(line, "day")[1].total
    assert (total.results, total.logged, total.contradicted) == (40, 20, 10)
    assert total.rate.value == pytest.approx(0.75, abs=0.02)


def test_with_no_log_an_audit_speaks_only_for_its_own_group(line):
    line.ingest("a.csv", log(range(20)), robot="left")
    line.ingest("b.csv", log(range(20, 40)), robot="right")
    line.collect()
    audit(line, drawn=range(10), picked=range(20, 30), failures=range(20, 30))
    groups, _ = by(line, "robot", "release")
    assert groups["left", "v1"].rate.value > 0.85 and groups["left", "v1"].rate.n == 10
    assert (groups["right", "v1"].rate, groups["right", "v1"].no_outcome) == (None, 20)


def test_a_task_is_one_row_however_it_is_spelt(line):
    line.ingest("a.csv", logged(range(2), [0]), task="pour  the tea")
    line.ingest("b.csv", logged(range(2, 5)), task="Pour the tea")
    assert {key: one.attempts for key, one in by(line, "task")[0].items()} == {("Pour the tea",): 5}


def test_a_running_canary_stays_blind(line):
    line.put("recordings/a.csv", logged(range(20)))
    line.collect()
    line.stage("triage", lambda _: Result("done", "", cycle={"candidate": "v2"}))
    line.ingest("b.csv", logged(range(20, 30), range(30)), canary=True, release="v2")
    groups, found = by(line, "release")
    assert list(groups) == [("v1",)] and "10 episodes in a running canary" in found.notes[-1]


def test_conditions_and_the_day_of_delivery(line):
    line.ingest("a.csv", logged(range(4), [0]), conditions={"lighting": "Dim", "product": "jar"})
    line.ingest("b.csv", logged(range(4, 6)))
    groups, _ = by(line, "condition")
    assert {key: one.attempts for (key,), one in groups.items()} == {
        None: 2,
        "lighting=dim": 4,
        "product=jar": 4,
    }
    groups, found = by(line, "lighting", "day")
    assert groups["dim", str(date.today())].rate.value == 0.75 and "--set day=" in found.notes[-1]
    with pytest.raises(InputError, match="lighting"):
        by(line, "lightning")


def test_mlflow_follows_a_week_as_it_fills(line, tmp_path):
    uri, origin = f"sqlite:///{tmp_path}/mlflow.db", {"task": "Pour", "day": date(2027, 1, 4)}
    line.ingest("a.csv", logged(range(10)), **origin)
    line.collect()
    mirror(line.project, line.record, uri)
    line.ingest("b.csv", logged(range(10, 20), range(15)), **origin)
    line.read()
    mirror(line.project, line.record, uri)
    client = MlflowClient(uri, uri)
    (run,) = client.search_runs(["1"], "tags.level = 'weeks'")
    assert (run.data.metrics["pour/success_rate"], run.data.metrics["pour/success_n"]) == (0.75, 20)
    assert "success-by-week.png" in [one.path for one in client.list_artifacts(run.info.run_id)]
