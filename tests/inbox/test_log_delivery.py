"""Tables and bags by each way into a project, and the line's results for them."""

import json

import pytest
from typer.testing import CliRunner

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cli.main import app
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_outcomes, ingest_recordings
from robot_flywheel.state.project import Project
from tests.episodes.test_bag import write_bag

FLAGS = ["--time", "t", "--episode", "cycle", "--observation", "pos", "--action", "cmd"]


def flywheel(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def write_log(path, seed, hand=0):
    """Two attempts of five seconds, from 08:00:00."""
    rows = [f"2027-01-04T08:00:0{t}Z,{t // 5},{seed + t},{t},{hand}" for t in range(10)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["t,cycle,pos,cmd,takeover", *rows]))
    return path


def taken(folder):
    project = Project(folder)
    record = ingest_recordings(project, project.record()).record
    return ProjectData(project, ingest_outcomes(project, record).record), record


@pytest.fixture
def folder(tmp_path):
    flywheel("init", tmp_path / "p", "--from", write_log(tmp_path / "demos.csv", 0), *FLAGS)
    return tmp_path / "p"


def test_logs_arrive_by_init_ingest_and_the_inbox(folder, tmp_path):
    inbox = folder / "inbox/recordings"
    flywheel("ingest", write_log(tmp_path / "a.csv", 10), "--set", "robot=a", "--project", folder)
    write_log(inbox / "b/monday.csv", 20)
    (inbox / "b/origin.yaml").write_text("robot: b")
    (inbox / "b/broken.csv").write_text("t,cycle,position,cmd\n0,1,1,1\n")
    (tmp_path / "line.csv").write_text(
        "robot,time,outcome\na,2027-01-04T09:00:06+01:00,ok\nb,2027-01-04T08:00:04Z,failed\n"
    )
    flywheel("ingest", tmp_path / "line.csv", "--project", folder)
    data, record = taken(folder)
    table = data.catalogue.table
    assert table["purpose"].value_counts().to_dict() == {"production": 4, "demonstration": 2}
    assert {
        (table["robot"][id_], table["name"][id_]): good
        for id_, good in data.end_of_line.success.items()
    } == {("a", "1"): True, ("b", "0"): False}
    (refusal,) = record.intake["inbox/recordings"].refused.values()
    assert "broken.csv has no column 'pos'" in refusal
    assert not record.intake["inbox/recordings"].unfinished


def test_unsplit_and_correction_only_recordings_get_no_outcome(folder):
    inbox = folder / "inbox/recordings"
    write_log(inbox / "shift.csv", 10)
    (inbox / "shift.origin.yaml").write_text("unsplit: yes\nrobot: a")
    write_log(inbox / "dagger.csv", 20, hand=1)
    (inbox / "dagger.origin.yaml").write_text("purpose: production\nrobot: b")
    (folder / "inbox/outcomes/line.csv").write_text("episode,robot,outcome\n0,a,ok\n0,b,ok\n")
    data, _ = taken(folder)
    assert len(data.catalogue.table) == 6
    assert data.end_of_line.success == {}
    assert list(data.end_of_line.left_out.values()) == ["no attempt"] * 2


def test_a_bag_starts_a_project(tmp_path):
    flags = "--fps 10 --observation /joint_states.position --action /commands --unit state=rad"
    flywheel("init", tmp_path / "p", "--from", write_bag(tmp_path / "a.mcap"), *flags.split())
    data, _ = taken(tmp_path / "p")
    assert data.catalogue.table[["frames", "unsplit"]].to_numpy().tolist() == [[40, True]]
    state = Project(tmp_path / "p").settings.channels.observations["observation.state"]
    assert state.units == ("rad", "rad")


def test_a_log_with_no_commands_is_inspected_and_starts_no_project(tmp_path):
    log = write_log(tmp_path / "a.csv", 0)
    found = flywheel("inspect", log, *FLAGS[:-2])
    assert [found[key] for key in ("episodes", "frames", "fps", "findings")] == [2, 10, 1, []]
    assert found["coverage"]["day"]["episodes"] == {"2027-01-04": 2}
    with pytest.raises(InputError, match="no commands"):
        flywheel("init", tmp_path / "p", "--from", log, *FLAGS[:-2])
