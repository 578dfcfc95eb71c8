"""Stores that release 0.1.0 wrote, from made-up data. Mend the code, never a store.

Each folder in stores.tar.xz has a `project`, what the release said of it in `said.json`, and
perhaps a `robot`'s own folder. The commit that added the archive has the script that wrote it.
Its open cycles become overdue at the end of 2036.
"""

from pathlib import Path

import pytest
from mlflow import MlflowClient
from scipy.stats import binomtest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.inbox.intake import ingest_labels, ingest_outcomes, ingest_recordings
from robot_flywheel.state.lease import hold
from robot_flywheel.state.message import in_the_past
from robot_flywheel.state.project import Project
from robot_flywheel.tracking.sync import local_uri
from tests.released import facts
from tests.released.site import finish, write_log
from tests.report.pages import drawn
from tests.support import edit_settings

LINE = ("recordings", "labels", "corrections", "adjudication", "trials", "canary", "review")
OPEN = (*LINE, "approval", "cell", "external", "camera")
CLOSED = ("promoted", "withdrawn", "rolled-back")
_INTERVAL = binomtest(19, 26).proportion_ci()
AMENDED = {
    "production_success_rate": 19 / 26,
    "production_success_low": _INTERVAL.low,
    "production_success_high": _INTERVAL.high,
    "production_success_n": 26,
}


@pytest.fixture
def flows(prefect_server, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})


def held_in(folder):
    return ProjectData(project := Project(folder), project.record())


def read_every_inbox(folder):
    with hold(folder) as lease:
        for take in (ingest_recordings, ingest_labels, ingest_outcomes):
            lease.commit(take(lease.project, lease.record).record)


@pytest.mark.parametrize("name", OPEN + CLOSED)
def test_it_opens_whole_with_no_work_due(released):
    released.check(released.run("status"))


@pytest.mark.parametrize("name", ["review", "cell", "rolled-back"])
def test_its_reports_show_all_that_its_stages_said(released):
    for cycle in Project(released.folder).record().cycles:
        page = drawn(released.folder, cycle.number)
        shown = "".join(f"{page['checks']} {page['stages']}".split())
        for result in cycle.stages.values():
            assert result.code is None
            said = in_the_past(result.summary).replace("`", "")
            assert not result.round or "".join(said.split()) in shown


@pytest.mark.parametrize("name", OPEN + CLOSED)
def test_a_copy_gives_the_same_results(released, name, flows):
    released.as_if_copied()
    assert released.run("status")["next_step"] == "read recordings"
    status = released.run("advance")
    # Until the labels were checked, the release showed the rate from before amended.csv.
    is_outdated = name in ("labels", "corrections", "adjudication")
    released.check(status, AMENDED if is_outdated else None)
    assert status["unfinished"] == status["unmatched"] == []


@pytest.mark.parametrize("name", ["trials", "withdrawn", "camera"])
def test_reading_again_in_place_and_then_in_a_copy_changes_nothing(released):
    for _ in range(2):
        read_every_inbox(released.folder)
        assert facts.data_of(released.folder) == released.said["data"]
        assert len(Project(released.folder).record().decisions) == len(
            released.said["status"]["decisions"]
        )
        released.as_if_copied()


@pytest.mark.parametrize("name", ["trials"])
def test_in_a_copy_corrections_stand_and_what_left_the_inbox_is_kept(released):
    released.as_if_copied()
    read_every_inbox(released.folder)
    data = held_in(released.folder)
    names = data.catalogue.table["name"]
    results = {names[episode]: good for episode, good in data.end_of_line.success.items()}
    assert (results["201"], results["204"]) == (False, True)  # amended.csv, over line-200.csv
    assert (results["230"], results["231"]) == (False, True)  # of a log that was archived
    assert sum(label.exclude for label in data.labels) == 1
    assert [row.success for row in data.trial_rows("cycle-2")].count(False) == 1


@pytest.mark.parametrize("name", ["withdrawn", "cell", "external", "camera"])
def test_an_export_has_every_episode(released, tmp_path):
    released.run("export", tmp_path / "export")
    exported = map(facts.episode_facts, open_recording(tmp_path / "export").episodes())

    def kept(episodes):
        return sorted((one["arrays"], one["purpose"], one["cameras"]) for one in episodes)

    assert kept(exported) == kept(released.said["data"]["episodes"].values())


@pytest.mark.parametrize("name", OPEN)
def test_its_open_cycle_finishes(released, name, flows):
    before = released.said
    if name == "external":  # on the same frames, its least squares would give v2 back
        edit_settings(released.folder, outside={"cameras": []})
        attempts = {number: {"takeover": 1, "next.success": 1} for number in range(900, 910)}
        write_log(released.folder / "inbox/recordings/more.csv", attempts, purpose="correction")
    status = finish(released.folder, released.run("status"))
    assert (status["cycle"], status["conclusion"]) == (before["status"]["cycle"], "promoted")
    assert status["production"] == status["candidate"] != before["status"]["production"]
    assert Path(status["report"]).is_file()
    assert status["refused"] == status["unmatched"] == []
    assert {one["action"] for one in status["decisions"]}.isdisjoint({"withdraw", "correct"})
    episodes = facts.data_of(released.folder)["episodes"]
    assert {name: episodes[name] for name in before["data"]["episodes"]} == before["data"][
        "episodes"
    ]


@pytest.mark.parametrize("name", ["withdrawn"])
def test_the_next_cycle_learns_nothing_from_a_withdrawn_batch(released, flows):
    status = finish(released.folder, released.run("advance", "--open"))
    assert (status["cycle"], status["conclusion"], status["production"]) == (3, "promoted", "v3")

    def taught(version):
        sources = released.run("lineage", version)["sources"]
        return {one["annotator"] or one["purpose"] for one in sources if one["batch"] == "cycle-2"}

    assert {"annotator-1", "correction"} <= taught("v2")
    assert taught("v3").isdisjoint({"annotator-1", "correction"})


@pytest.mark.parametrize("name", ["rolled-back"])
def test_a_release_that_was_rolled_back_can_be_restored_and_all_is_mirrored(
    released, prefect_server
):
    assert (
        released.run("restore", "v2", "--reason", "The gripper was at fault.")["production"] == "v2"
    )
    project = Project(released.folder)
    client = MlflowClient(*[local_uri(project)] * 2)
    assert int(client.get_model_version_by_alias("line", "production").version) == 2
    runs = client.search_runs([client.get_experiment_by_name("line").experiment_id])
    assert {"cycle 1", "cycle 2", "cycle 3"} <= {run.info.run_name for run in runs}


@pytest.mark.parametrize("name", ["cell"])
def test_a_calibration_still_holds(released):
    cell = load_cell("carriage.py", folder=released.folder)
    found = held_in(released.folder).calibration(cell.shape)
    assert found.model_dump(mode="json")["ranges"] == released.said["calibration"]
    gaps = {gap["name"]: gap for gap in released.run("gaps")["gaps"]}
    assert gaps["mass_kg"]["covered"] is False
