"""What stages say: one line at the terminal, and the rest for programs and the report."""

from html import unescape
from pathlib import Path

from mlflow import MlflowClient

from robot_flywheel.operations.status import project_status
from robot_flywheel.state.message import findings, one_line
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import STAGES
from robot_flywheel.state.transitions import Result
from robot_flywheel.tracking.sync import local_uri
from tests.support import in_process, rows_of


def test_every_stage_gives_a_code_and_one_short_line(quick_demo):
    for folder in quick_demo.copies.values():
        for result in Project(folder).record().cycles[0].stages.values():
            assert result.code and len(one_line(result)) <= 180, result


def test_details_are_in_the_json_and_in_mlflow_but_not_at_the_terminal(quick_demo):
    project = quick_demo.demo.project
    shown = in_process("status", "--json", cwd=project.folder).json["stages"]
    stages, trials = project.record().cycles[0].stages, shown[STAGES.index("trials")]
    assert [one["details"] for one in shown] == [one.details for one in stages.values()]
    assert (trials["code"], trials["action"]) == ("better", "")
    printed = " ".join(in_process("status", cwd=project.folder).stdout.split())
    assert trials["summary"] in printed and trials["details"]["guards"] not in printed

    client = MlflowClient(*[local_uri(project)] * 2)
    experiment = client.get_experiment_by_name("project").experiment_id
    (run,) = client.search_runs([experiment], "tags.stage = 'trials'")
    assert unescape(run.data.tags["mlflow.note.content"]).split("\n\n") == findings(
        stages["trials"]
    )


def test_the_status_says_how_much_is_missing(quick_demo):
    status = project_status(Project(quick_demo.copies["labels"]), look_in_inboxes=False)
    asked = len({row["episode"] for row in rows_of(Path(status.request, "labels.csv"))})
    assert (status.stages[-1].code, status.stages[-1].missing) == ("needs labels", asked)
    assert status.message.startswith(f"Cycle 1 is waiting for {asked} more labels, until ")


def test_a_part_keeps_its_warnings_and_its_line_becomes_a_detail():
    part = Result("done", "Made 9.", {"made": 9}, action="Look.", warnings={"a": "Odd.", "b": ""})
    whole = Result("done", "Trained.", {"loss": 1}).including("making", part)
    assert (whole.warnings, whole.details) == ({"a": "Odd."}, {"making": "Made 9. Look."})
    assert (one_line(whole), whole.metrics) == ("Trained.", {"loss": 1, "made": 9})
