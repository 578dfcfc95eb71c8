import json

import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.record import STAGES
from tests.support import UNCALIBRATED, UNTRAINED, contents, edit_settings, fill_in, refreeze

pytestmark = pytest.mark.usefixtures("without_mlflow")


def test_one_cycle_narrows_the_gap(quick_demo):
    result, (cycle,) = quick_demo.result, quick_demo.demo.project.record().cycles
    before, after = result.releases
    assert tuple(cycle.stages) == STAGES
    assert result.sim_success > 0.9 > before.true_success
    assert (before.version, after.version) == ("v1", "v2")
    assert after.true_success > before.true_success + 0.1


def test_production_success_is_the_lines_own_count(quick_demo):
    sheet = (quick_demo.demo.folder / "inbox/outcomes/end-of-line-q1.csv").read_text()
    figures = quick_demo.result.releases[0].figures
    assert figures["production_success_n"] == 250
    assert figures["production_success_rate"] == sheet.count("success") / 250
    corrections, trials = figures["corrected_episodes"], figures["supervised_trials"]
    assert corrections >= 20
    assert figures["human_minutes"] == figures["labels"] + 2 * corrections + trials / 2


def test_with_no_end_of_line_check_only_the_audit_corrects_the_log(demo_at):
    demo = demo_at("recordings")
    refreeze(demo.project, **UNTRAINED, **UNCALIBRATED)
    refreeze(demo.project, triage={"correction_budget": 0}, labels={"experts": []})
    demo.site(1).produce()
    (demo.folder / "inbox/outcomes/end-of-line-q1.csv").unlink()
    status = advance_project(demo.folder)
    assert status.metrics["production_success_n"] == 250
    assert status.metrics["production_success_rate"] < 0.7

    def made_up(_, row):
        return {"outcome": "success" if "spot check" in row["reason"] else "failure"}

    fill_in(f"{status.request}/labels.csv", demo.folder / "inbox/labels/made-up.csv", made_up)
    metrics = advance_project(demo.folder).metrics
    assert metrics["production_success_n"] == 250
    assert metrics["production_success_rate"] > 0.8  # though three labels in four say failure


def test_the_batch_keeps_to_its_budget_and_away_from_the_holdout(quick_demo):
    project = quick_demo.demo.project
    record = project.record()
    picks = json.loads(project.objects.get(record.cycles[0].stages["triage"].outputs["picks.json"]))
    split = ProjectData(project, record).catalogue.table["split"]
    assert (len(picks), sum(pick["correct"] for pick in picks)) == (40, 20)
    assert all(pick["reason"] for pick in picks)
    ranked = [pick["episode"] for pick in picks if pick["kind"] != "audit" or pick["correct"]]
    assert "holdout" not in set(split[ranked])


@pytest.mark.parametrize("awaited", ["recordings", "labels", "trials", "nothing"])
def test_advancing_again_changes_nothing(demo_at, awaited):
    folder = demo_at(awaited).folder
    advance_project(folder)
    before = contents(folder)
    assert (advance_project(folder).waiting_for or "nothing") == awaited
    assert contents(folder) == before


@pytest.mark.slow
def test_a_resumed_demo_makes_the_same_release(demo_at, quick_demo):
    demo = demo_at("labels")
    # An open cycle keeps the settings that it opened with.
    edit_settings(demo.folder, finetune={"steps": 5})
    assert demo.run(1).releases == quick_demo.result.releases
    assert demo.project.record().releases == quick_demo.demo.project.record().releases
