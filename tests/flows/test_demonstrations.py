"""A cycle with demonstrations in place of an expert. Stages run here without Prefect."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from robot_flywheel.annotation.demonstrations import YIELDS
from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.lineage import uses
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.inbox.intake import ingest_labels, ingest_recordings
from robot_flywheel.labels.answers import segment_cells
from robot_flywheel.labels.label import Segment
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.operations.create import cell_settings, create_project, create_with_cell
from robot_flywheel.services.checking import check_project
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell
from robot_flywheel.stage.context import Context
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import after_stage, opened
from robot_flywheel.store import folders
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.tasks.pretrain import pretrain_in_simulation
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.multiply import Yields
from tests.sim.unscripted import UNSCRIPTED, Unscripted, as_in_the_docs, part_of, teleoperated
from tests.support import fill_in

NOW = datetime(2027, 1, 4, tzinfo=UTC)
SMALL = {
    "pretrain": {"episodes": 6, "steps": 3},
    "finetune": {"correction_attempts": 6},
    "evaluation": {"sim_episodes": 2, "min_sim_success": 0},
}


class Line:
    def __init__(self, folder, cell=UNSCRIPTED, **sections):
        (folder / "cell.py").write_text(cell)
        own = {"simulation": {"cell": "cell.py"}}
        create_project(folder, **cell_settings("pick-place") | own | SMALL | sections)
        self.project = project = Project(folder)
        settings = project.objects.put(project.settings.model_dump_json().encode())
        self.record = opened(project.record(), settings, NOW)

    def deliver(self, episodes):
        deliver(self.project, episodes)
        self.record = ingest_recordings(self.project, self.record).record

    def context(self, stage="pretrain", days=0):
        return Context(self.project, self.record, stage, NOW + timedelta(days))

    def run(self, stage="pretrain", task=pretrain_in_simulation, days=0):
        result = task.fn(self.context(stage, days))
        self.record = after_stage(self.record, stage, result, self.project.objects, (NOW, NOW))
        for key, content in result.files.items():
            self.project.store.put(key, content)
        return result


def deliver(project, episodes):
    root = f"{folders.RECORDINGS}/{episodes[0].id}"
    write_lerobot(project.store, root, project.settings.channels, episodes, "job")


@pytest.fixture(scope="module")
def shown():
    return teleoperated(10)


def test_it_waits_for_demonstrations_and_multiplies_those_that_train(tmp_path, shown):
    line = Line(tmp_path)
    first = line.run()
    assert (first.wait.awaited, first.wait.deadline) == ("recordings", NOW + timedelta(14))
    line.deliver(shown[:3])
    assert line.run(days=1).wait == first.wait
    line.deliver([replace(shown[3], reported_success=False), *shown[4:]])
    result = line.run(days=2)
    assert result.deployment.production == "v1"

    training = line.context().data.catalogue.view("training").table.index
    sources = Yields.model_validate_json(result.outputs[YIELDS]).sources
    assert shown[3].id in training
    assert len(training) < 10
    assert [one.episode for one in sources] == [one for one in training if one != shown[3].id]
    assert sum(one.successes for one in sources) == result.metrics["multiplied_episodes"] > 10
    assert line.run("collect", collect_episodes).wait.awaited == "recordings"


@pytest.mark.parametrize(
    ("count", "status", "ends"), [(0, "skipped", "no data"), (1, "done", None)]
)
def test_at_the_deadline_it_goes_on_with_what_came(tmp_path, shown, count, status, ends):
    line = Line(tmp_path)
    line.run()
    if count:
        line.deliver(shown[:count])
    result = line.run(days=15)
    assert (result.status, result.ends) == (status, ends)


def test_phases_are_asked_for_if_the_cell_cannot_tell(tmp_path, shown):
    line = Line(tmp_path, UNSCRIPTED + "    segments = Cell.segments\n")
    line.deliver(shown[:6])
    wait = line.run().wait
    assert (wait.awaited, wait.request) == ("labels", "outbox/batches/cycle-1-phases")
    unanswered = line.record
    assert line.run(days=22).code == "data missing"

    line.record = unanswered
    line.deliver(shown[6:])  # too late for the batch
    marks = {one.id: list(map(Segment._make, Unscripted().segments(one))) for one in shown}
    (tmp_path / folders.LABELS).mkdir(parents=True, exist_ok=True)
    fill_in(
        tmp_path / wait.request / "labels.csv",
        tmp_path / folders.LABELS / "phases.csv",
        lambda number, row: (
            {"annotator": "a", "outcome": "success" if number else "failure"}
            | segment_cells(marks[row["episode"]])
        ),
    )
    line.record = ingest_labels(line.project, line.record).record
    result = line.run()
    assert result.metrics["demonstrations"] == line.record.data.judgements - 1
    assert result.metrics["yield"] > 0.7
    assert {use.source.batch for use in uses(line.project, line.record)} == {None, "cycle-1-phases"}


def test_no_yield_and_no_interface_say_what_to_do(tmp_path, shown):
    for name in "ab":
        (tmp_path / name).mkdir()
    line = Line(tmp_path / "a")
    line.deliver([replace(one, action=one.action * [1, 1, 1, 1, 1, 3]) for one in shown])
    result = line.run()
    assert (result.status, result.code, result.ends) == ("failed", "no yield", "rejected")
    assert Yields.model_validate_json(result.outputs[YIELDS]).failures == {"crushed": 18}
    assert "`flywheel check`" in result.action
    result = Line(tmp_path / "b", UNSCRIPTED + "    pose = Cell.pose\n").run()
    assert result.code == "unsupported" and "`pose`" in result.action


@pytest.fixture(scope="module")
def corrected(tmp_path_factory, shown):
    line = Line(tmp_path_factory.mktemp("line"))
    parts = [part_of(one, 15, 40) for one in teleoperated(11, seed=101)]
    line.deliver([*shown, *parts[1:], replace(parts[0], origin=Origin(purpose="trial"))])
    return line.context("finetune")


def simulated(settings, simulator, catalogue, labels):
    data = TrainingData(catalogue, labels)
    return [
        one.episode.id for one in build_training_set(settings, 1, data, simulator, None).simulated
    ]


def test_fine_tuning_multiplies_sound_corrections_and_loads_nothing_held_out(
    corrected, monkeypatch
):
    catalogue, settings, loaded = corrected.data.catalogue, corrected.settings, set()
    load = Catalogue.episodes
    monkeypatch.setattr(
        Catalogue, "episodes", lambda self, ids: loaded.update(ids := list(ids)) or load(self, ids)
    )
    both = simulated(settings, corrected.simulator, catalogue, {})
    assert loaded == set(catalogue.view("training").table.index)
    assert len(loaded) == 18

    names = catalogue.table.index[catalogue.table["purpose"].eq("correction")]
    barred = dict.fromkeys(names, Consensus("unknown", None, None, True))
    alone = simulated(settings, corrected.simulator, catalogue, barred)
    assert 10 < len(alone) < len(both)


def test_with_an_expert_corrections_are_multiplied_only_when_asked(corrected):
    class Scripted(Unscripted):
        expert = Unscripted.__base__.expert

    catalogue, settings = corrected.data.catalogue, corrected.settings
    asked = settings.but(finetune=settings.finetune.but(multiply_corrections=True))
    usual, more = (simulated(s, MujocoCell(Scripted()), catalogue, {}) for s in (settings, asked))
    assert len(usual) == 6 < len(more)


def test_the_control_is_not_given_what_was_multiplied_for_the_candidate(corrected):
    catalogue, given = corrected.data.catalogue, (corrected.settings, corrected.simulator)
    candidate = simulated(*given, catalogue, {})
    control = simulated(*given, replace(catalogue, table=catalogue.table.iloc[:10]), {})
    assert len(control) < len(candidate)
    assert control == candidate[: len(control)]


def test_check_runs_demonstrations_that_are_still_in_the_inbox(tmp_path):
    project, (file, *_) = create_with_cell(tmp_path, "cell.py")
    episodes = teleoperated(5, str(file))
    as_in_the_docs(file)
    deliver(project, episodes)
    found = {one.check: one for one in check_project(tmp_path)}
    assert {one.status for one in found.values()} == {"passed"}
    assert "Moving the demonstrations" in found["success rule"].message
