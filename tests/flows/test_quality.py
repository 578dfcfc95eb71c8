"""Simulated annotators and operators who cannot be trusted, and labels that go out of date."""

from pathlib import Path

import pytest

from robot_flywheel.catalogue.lineage import uses
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import InputError
from robot_flywheel.operations.withdraw import withdraw
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.sim_site.description import Annotator
from robot_flywheel.sim_site.operators import Operator
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from tests.support import UNCALIBRATED, UNTRAINED, edit_settings, flywheel, refreeze, rows_of

pytestmark = pytest.mark.usefixtures("without_mlflow")


def data_of(demo):
    project = Project(demo.folder)
    return ProjectData(project, project.record())


def staffed(demo, **people):
    refreeze(demo.project, **UNTRAINED, **UNCALIBRATED)
    demo.setup = demo.setup.but(site=demo.setup.site.but(**people))
    return demo


def answered(demo):
    demo.answer(advance_project(demo.folder))
    return advance_project(demo.folder)


def trained_on(demo):
    return [use.source for use in uses(demo.project, demo.project.record())]


def next_batch(demo):
    advance_project(demo.folder, open_next=True)
    return Path(answered(demo).request)


def test_a_careless_annotator_is_named_paused_held_out_and_recalibrated(demo_at):
    crew = [Annotator(name="careful", error_rate=0), Annotator(name="careless", error_rate=0.9)]
    demo = staffed(demo_at("labels"), annotators=crew)
    edit_settings(demo.folder, labels={"watch_gold_share": 0.6})
    status = answered(demo)
    assert (status.waiting_for, Path(status.request).name) == ("adjudication", "cycle-1-gold")
    status = answered(demo)
    assert Path(status.request).name == "cycle-1-recalibration"
    assert status.stages[-1].code == "needs recalibration"
    assert all(word in status.message for word in ("careless", "success", "failure"))
    assert "careful" not in status.message

    assert answered(demo).candidate == "v2"
    assert {source.annotator for source in trained_on(demo)} == {None, "careful", "adjudicator"}


def test_an_experts_answer_settles_a_label_that_the_line_contradicts(demo_at):
    demo = staffed(demo_at("labels"), annotators=[Annotator(name="hasty", error_rate=0.15)])

    def wrong():
        data = data_of(demo)
        checked, labels = data.end_of_line.success, data.review.consensus
        return {one for one in labels if (labels[one].outcome == "success") != checked[one]}

    answered(demo)
    request = answered(demo).request
    assert set() < wrong() <= {row["episode"] for row in rows_of(f"{request}/labels.csv")}
    answered(demo)
    assert wrong() == set()


@pytest.mark.slow
def test_an_operator_who_grips_too_hard_is_held_out(demo_at):
    crew = [
        Operator(name=name, reaction_s=(0.15, 0.25), effort_noise=0.05, effort_bias=bias)
        for name, bias in (("first", 0), ("second", 0), ("heavy", 1.5))
    ]
    demo = staffed(demo_at("recordings"), operators=crew)
    refreeze(demo.project, triage={"label_budget": 80, "correction_budget": 45})
    while not answered(demo).candidate:
        pass
    operator = data_of(demo).catalogue.table["operator"]
    corrections = [one.episode for one in trained_on(demo) if one.purpose == "correction"]
    assert set(operator[corrections]) == {"first", "second"}
    assert "heavy" in demo.project.record().cycles[0].stages["quality"].warnings["operators"]


def test_gold_is_hidden_among_the_audit_within_the_budget(demo_at, monkeypatch):
    # A good release leaves few failures to label.
    monkeypatch.setattr("robot_flywheel.annotation.batch_plan.CHECKED_FROM", 0)
    demo = demo_at("nothing")
    gold = {label.episode for label in data_of(demo).labels if label.annotator == "adjudicator"}
    folder = next_batch(demo)
    rows = rows_of(folder / "labels.csv")
    hidden = [row for row in rows if row["episode"] in gold]
    audits = [row for row in rows if row["reason"] == "A spot check." and row not in hidden]
    asked = len({row["episode"] for row in rows})
    assert asked <= 40 and asked < len(rows)  # some are asked for twice
    assert len({row["episode"] for row in hidden}) == pytest.approx(0.15 * asked, abs=1.7)

    key = {row["episode"]: row for row in rows_of(folder.with_name("cycle-2-key.csv"))}
    assert all(key[row["episode"]]["recording"].startswith("arm-") for row in rows)

    def filled(some):
        return {column for row in some for column, text in row.items() if text}

    assert filled(hidden) == filled(audits) < filled(rows)
    for file in set(folder.rglob("*.*")) - {folder / "corrections.csv"}:
        assert b"operator-" not in file.read_bytes() and b"adjudicator" not in file.read_bytes()


def test_a_split_failure_mode_is_asked_for_again_and_a_renamed_one_is_not(demo_at):
    demo = demo_at("nothing")
    before = data_of(demo).consensus
    modes = dict(demo.project.settings.taxonomy.failure_modes)
    modes |= {"dented": modes.pop("crushed"), "never lifted": modes.pop("slipped"), "fell": "Fell."}
    changes = {2: {"failure_modes": {"crushed": ["dented"], "slipped": ["never lifted", "fell"]}}}
    edit_settings(demo.folder, taxonomy={"version": 2, "failure_modes": modes, "changes": changes})
    after = data_of(demo).consensus
    assert {(before[one].failure_mode, after[one].failure_mode) for one in before} >= {
        ("crushed", "dented"),
        ("slipped", None),
    }
    again = [row for row in rows_of(next_batch(demo) / "labels.csv") if "taxonomy" in row["reason"]]
    assert again
    assert set(data_of(demo).migrated.ask_again) >= {row["episode"] for row in again}


def test_lineage_runs_both_ways_and_a_batch_can_be_withdrawn(demo_at):
    demo = demo_at("nothing")
    forward = flywheel("lineage", "v2", "--json", cwd=demo.folder).json["sources"]
    assert {one["split"] for one in forward} == {"training", "validation"}
    labelled = next(one for one in forward if one["annotator"])
    assert labelled["taxonomy_version"] == 1
    back = flywheel("lineage", labelled["episode"], "--json", cwd=demo.folder).json
    assert back["releases"] == ["v2"]

    told = flywheel("withdraw", "cycle-1", "--corrections", cwd=demo.folder).stdout
    assert "Releases that used it: v2" in told and "flywheel rollback" in told
    data = data_of(demo)
    assert {label.batch for label in data.labels} <= {"cycle-1-gold", "cycle-1-adjudication"}
    assert "cycle-1" in {label.batch for label in data.ledger.labels}
    table = data.catalogue.table
    assert all(data.consensus[one].exclude for one in table.index[table["purpose"] == "correction"])


def test_withdrawing_a_candidates_batch_cancels_its_cycle(demo_at):
    demo = demo_at("trials")
    with hold(demo.folder) as lease:
        with pytest.raises(InputError, match="Did you mean 'cycle-1'"):
            withdraw(lease, "cycle1", False, "", "owner")
        assert withdraw(lease, "cycle-1", False, "", "owner").releases == ["v2"]
    status = advance_project(demo.folder)
    assert (status.conclusion, status.production) == ("cancelled", "v1")


def test_a_withdrawn_batch_can_be_done_again_on_a_plain_sheet(demo_at):
    demo = staffed(demo_at("adjudication"))
    asked = rows_of(demo.folder / "outbox/batches/cycle-1-gold/labels.csv")
    with hold(demo.folder) as lease:
        withdraw(lease, "cycle-1", False, "", "owner")
    assert not data_of(demo).labels

    def deliver(who):
        lines = [f"{row['episode']},{who},success" for row in asked]
        sheet = demo.folder / f"inbox/labels/made-up-{who}.csv"
        sheet.write_text("\n".join(["episode,annotator,outcome", *lines]))
        return advance_project(demo.folder)

    assert deliver("nobody").request.endswith("cycle-1-gold")  # only an expert can answer it
    assert deliver("Adjudicator").candidate == "v2"
    again = demo.folder / "inbox/labels/made-up-again.csv"
    again.write_text(f"episode,outcome,batch\n{asked[0]['episode']},unsure,cycle-1")
    advance_project(demo.folder)
    assert [label.outcome for label in data_of(demo).labels if label.batch == "cycle-1"] == [
        "unknown"
    ]
