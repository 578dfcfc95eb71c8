"""An external policy through the checks. Labels and trial outcomes are made up."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from mlflow import MlflowClient

from robot_flywheel.annotation.followups import _contradicted
from robot_flywheel.annotation.operators import biased_corrections
from robot_flywheel.annotation.triage_pool import _rows, _with_confidence
from robot_flywheel.errors import InputError
from robot_flywheel.models.experiment import Experiment
from robot_flywheel.operations.create import create_with_cell
from robot_flywheel.operations.decisions import cancel
from robot_flywheel.operations.register import register
from robot_flywheel.robot.adapter import AdapterError
from robot_flywheel.robot.release import load_release
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import opened
from robot_flywheel.tasks.control import check_against_control
from robot_flywheel.tasks.finetune import train_candidate
from robot_flywheel.tasks.holdout import check_on_holdout
from robot_flywheel.tasks.promote import promote_or_keep
from robot_flywheel.tasks.shadow import check_in_shadow
from robot_flywheel.tasks.simulation import check_in_simulation
from robot_flywheel.tasks.stress import check_under_stress
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData
from tests.external.linear import save
from tests.external.made_up import ADAPTER, CAMERA, FRAMES, STATE, TRAINER, TRUE, python, run
from tests.support import contents, edit_settings, fill_in, flywheel


def context_of(folder):
    return Context(project := Project(folder), project.record(), "holdout", None)


def test_a_candidate_is_judged_promoted_and_mirrored(folder):
    waiting = advance_project(folder)
    stages = {line.stage: line for line in waiting.stages}
    assert (waiting.waiting_for, waiting.production, waiting.candidate) == ("trials", "v1", "v2")
    holdout = stages["holdout"].metrics
    assert holdout["candidate_error"] < 1e-4 < 0.5 < holdout["incumbent_error"]
    assert (stages["shadow"].status, stages["control"].status) == ("done", "skipped")

    arms = json.loads((folder / "releases/trials/cycle-1/arms.json").read_text())["arms"]
    assert sorted(contents(Path(waiting.request))) == ["README.md", "trials.csv"]
    fill_in(
        Path(waiting.request, "trials.csv"),
        folder / "inbox/outcomes/made-up.csv",
        lambda _, row: {"outcome": "success" if arms[row["policy"]] == "v2" else "failure"},
    )
    closed = advance_project(folder)
    assert (closed.conclusion, closed.production) == ("promoted", "v2")
    assert [one.action for one in closed.decisions] == ["register", "promote"]
    current = json.loads((folder / "releases/current.json").read_text())
    assert current["levels"]["v2"] in ("supervised", "autonomous")
    release = load_release(Project(folder).store, "v2", current["digests"]["v2"])
    assert (release.manifest.kind, release.manifest.lineage.parent) == ("outside", "v1")

    client = MlflowClient(*[f"sqlite:///{folder}/.flywheel/mlflow.db"] * 2)
    version = client.get_model_version_by_alias("made-up", "production")
    assert Path(version.tags["checkpoint"], "model/linear.json").is_file()
    attached = {one.path for one in client.list_artifacts(version.run_id)}
    assert attached == {"trainer.log", "mix.json", "release", "summary.txt"}
    assert "**Trained** elsewhere" in client.get_model_version("made-up", "1").description


def test_without_an_adapter_checks_are_skipped_and_a_broken_one_loses_nothing(folder):
    run(folder, "finetune", train_candidate)
    edit_settings(folder, outside={"adapter": python("raise SystemExit('no torch')")})
    with pytest.raises(AdapterError, match="no torch"):
        run(folder, "holdout", check_on_holdout)
    assert Project(folder).record().open_cycle.candidate == "v2"

    edit_settings(folder, outside={"adapter": [], "control": True})
    context, notes = context_of(folder), {}
    for check in (check_on_holdout, check_against_control, check_in_shadow):
        result = check.fn(context)
        assert (result.status, result.code, result.ends) == ("skipped", "unsupported", None)
        assert "no adapter is set" in result.summary
    assert all(one.confidence is None for one in _with_confidence(context, _rows(context), notes))
    assert "no adapter is set" in notes["confidence"]


def test_triage_replays_the_confidence_that_production_did_not_log(folder):
    context = context_of(folder)
    found = list(_with_confidence(context, _rows(context), {}))
    lowest = [one.confidence.min() for one in found if one.origin.purpose == "production"]
    assert lowest == pytest.approx([1 / FRAMES] * 10)


def test_demonstrations_that_may_have_trained_a_registered_checkpoint_do_not_judge(folder):
    run(folder, "finetune", train_candidate)
    project = Project(folder)
    (registered,) = (now := project.record()).decisions
    later = now.but(decisions=[registered.but(at=registered.at + timedelta(5))])
    assert check_on_holdout.fn(context_of(folder)).metrics["episodes"] == 6
    result = check_on_holdout.fn(Context(project, later, "holdout", None))
    assert result.status == "skipped" and "may have trained" in result.summary


def test_a_policy_that_takes_pictures_gets_the_recorded_ones_or_is_not_run(folder):
    edit_settings(folder, outside={"trainer": [*TRAINER, CAMERA]})
    run(folder, "finetune", train_candidate)
    context = context_of(folder)
    whole = check_on_holdout.fn(context)
    assert 1e-4 < whole.metrics["candidate_error"] < 0.05  # the video's rounding

    view = context.data.catalogue.view("holdout")
    first, *_ = view.episodes(view.table.index[view.table["purpose"].eq("demonstration")])
    (folder / first.videos[CAMERA].key).unlink()
    partly = check_on_holdout.fn(context)
    assert partly.metrics["episodes"] == whole.metrics["episodes"] - 1
    assert (list(whole.warnings), list(partly.warnings)) == ([], ["not_replayed"])
    shutil.rmtree(folder / "inbox/recordings")
    result = check_in_shadow.fn(context)
    assert result.code == "unsupported" and CAMERA in result.summary


def test_the_control_is_trained_without_the_cycles_data_and_thrown_away(folder, monkeypatch):
    edit_settings(folder, outside={"control": True})
    trained, before = run(folder, "finetune", train_candidate), contents(folder)
    context = context_of(folder)
    view = context.data.catalogue.view("training")
    earlier = replace(view, table=view.table[view.table["purpose"].eq("demonstration")].iloc[:5])
    monkeypatch.setattr(TrainingData, "before_cycle", lambda _: TrainingData(earlier, {}))

    def with_a_simulator(*given):
        """Which the candidate did without, so the control must too."""
        built = build_training_set(*given)
        return replace(built, simulated=built.real)

    monkeypatch.setattr("robot_flywheel.gate.control.build_training_set", with_a_simulator)
    result = check_against_control.fn(context)
    assert not result.metrics["simulated_frames"]
    assert result.metrics["real_frames"] == 5 * FRAMES < trained.metrics["real_frames"]
    assert result.metrics["control_error"] < 1e-4
    assert {key for key in contents(folder).keys() - before if not key.startswith("seen")} == set()


def test_the_simulator_runs_a_state_policy_and_skips_one_with_a_camera(tmp_path):
    project, _ = create_with_cell(tmp_path / "cell", "pick-place")
    folder, channels = project.folder, project.settings.channels
    still = [[0] * len(channels.action.names)] * len(channels.observations[STATE].names)
    edit_settings(folder, outside={"adapter": ADAPTER}, evaluation={"sim_episodes": 2})
    with hold(folder) as lease:
        register(lease, save(tmp_path / "blind", still), "", None)
        register(lease, save(tmp_path / "seeing", still, [CAMERA]), "", None)
        frozen = project.objects.put(lease.project.settings.model_dump_json().encode())
        record = opened(lease.record, frozen, lease.record.decisions[0].at)

    def judged(check, version):
        cycle = record.cycles[0].but(candidate=version, incumbent=None)
        return check.fn(Context(lease.project, record.with_cycle(cycle), "simulation", None))

    result = judged(check_in_simulation, "v1")
    assert (result.status, result.metrics["sim_success_n"]) == ("failed", 2)
    for check in (check_in_simulation, check_under_stress):
        result = judged(check, "v2")
        assert result.code == "unsupported" and CAMERA in result.summary


def test_the_built_in_trainer_leaves_an_external_incumbent_alone(folder):
    edit_settings(folder, outside={"trainer": []})
    with pytest.raises(InputError, match="external checkpoint"):
        Experiment(Project(folder), None, None)
    assert "set outside.trainer" in run(folder, "finetune", train_candidate).summary


def test_register_checks_before_it_changes_anything(folder, tmp_path):
    better = save(tmp_path / "better", TRUE)
    with hold(folder) as lease:
        with pytest.raises(InputError, match="at work on v1"):
            register(lease, better, "", None)
        cancel(lease, "", None)
    run(folder, "promote", promote_or_keep)
    (tmp_path / "empty").mkdir()
    stranger = save(tmp_path / "stranger", TRUE, inputs=["observation.force"])
    before = contents(folder / "releases")
    for checkpoint, message in {
        better / "README": "is not a folder",
        tmp_path / "empty": "holds nothing",
        tmp_path: "holds the project",
        stranger: "needs observation.force",
    }.items():
        with hold(folder) as lease, pytest.raises(InputError, match=message):
            register(lease, checkpoint, "", None)
    assert contents(folder / "releases") == before

    done = flywheel("register", better, "--who", "Ada", "--json", cwd=folder).json
    assert contents(Path(done["release"], "checkpoint")) == contents(better)
    with hold(folder) as lease:
        assert "in production already, as v2" in register(lease, better, "", None)
    record = lease.record
    assert (record.deployment.production, record.replaced) == ("v2", ("v1",))
    assert (record.decisions[-1].action, record.decisions[-1].who) == ("register", "Ada")


def test_checks_on_labels_do_without_an_incumbent_that_cannot_run(folder):
    edit_settings(folder, outside={"adapter": []})
    context = context_of(folder)
    context.cycle = context.cycle.but(number=2)
    assert _contradicted(context) == []
    table = context.data.catalogue.table
    table["purpose"], table["operator"], table["cycle"] = "correction", "Ada", 2
    assert biased_corrections(context) == ([], [])
