"""Which evidence a clip shows. Episodes are recast in memory as trials and canary runs."""

import pytest

from robot_flywheel.evaluation.plans import StagedScene, plan_trials
from robot_flywheel.evaluation.trials import TrialRow
from robot_flywheel.gate.simulation import SIMULATION, SimulationReport
from robot_flywheel.report import rerun
from robot_flywheel.report.past import as_known, stored
from robot_flywheel.report.rerun import from_the_check, reruns
from robot_flywheel.report.sections.clips import before_and_after, in_the_trials


@pytest.fixture
def context(quick_demo):
    project = quick_demo.demo.project
    return as_known(project, project.record(), 1, None)


def slipped(context):
    return [name for name, one in context.data.consensus.items() if one.failure_mode == "slipped"]


@pytest.mark.parametrize(("success", "title"), [(True, "v2 succeeds"), (False, "v2 fails too")])
def test_recordings_of_the_regression_suite_come_first(context, success, title):
    table, failed = context.data.catalogue.table, slipped(context)
    old, new = table.index[-2:]
    table.loc[[old, new], ["purpose", "scene"]] = ["trial", "suite-1"]
    table.loc[[old, new], "release"] = ["v1", "v2"]
    plan = plan_trials(
        "suite", "v2", "v1", [StagedScene("suite-1", "", ("past failures: slipped",))], 0
    )
    rows = [TrialRow("suite-1", "v1", False), TrialRow("suite-1", "v2", success)]
    context.data.plans_of, context.data.trial_rows = lambda *_: [plan], lambda _: rows
    before, after = before_and_after(context, "slipped", failed, {})
    assert (before.episode.id, after.episode.id, after.title) == (old, new, title)


def test_a_rerun_is_shown_as_it_ended_and_only_if_the_incumbent_fails_in_it(context):
    failed = slipped(context)
    ran, _ = reruns(context, failed)
    lost = {name: one._replace(candidate=one.incumbent) for name, one in ran.items()}
    assert before_and_after(context, "slipped", failed, lost)[1].title == "v2 fails too"
    easy = {n: one._replace(incumbent=one.incumbent._replace(mode=None)) for n, one in ran.items()}
    before, after = before_and_after(context, "slipped", failed, easy)
    assert after.caption.startswith("Not v2: an operator's correction")
    assert after.episode.origin.scene == before.episode.origin.scene


def test_a_canary_episode_is_called_another_scene_and_else_there_is_no_clip(context):
    table, failed = context.data.catalogue.table, slipped(context)[:1]
    table["takeover_frames"] = 0
    assert before_and_after(context, "slipped", failed, {})[1] is None
    table.loc[table["robot"].eq(table["robot"][failed[0]]), ["canary", "release"]] = [True, "v2"]
    _, after = before_and_after(context, "slipped", failed, {})
    assert after.episode.id == failed[0]  # nothing is more alike than itself
    assert after.title == "v2 fails elsewhere" and after.caption.startswith("Another scene")


def test_filmed_trials_show_the_weaker_releases_failure_once_they_end(context, monkeypatch):
    table, (plan,) = context.data.catalogue.table, context.data.plans_of(context.cycle, "trials")
    assert in_the_trials(context) is None
    rows = context.data.trial_rows(plan.name)
    lost = next(row.scene for row in rows if row.policy == "v1" and row.success is False)
    old, new = table.index[-2:]
    table.loc[[old, new], ["purpose", "scene", "videos"]] = ["trial", lost, '{"top": {}}']
    table.loc[[old, new], "release"] = ["v1", "v2"]
    shown = context.data.catalogue.episodes(table.index[:1])
    monkeypatch.setattr(type(context.data.catalogue), "episodes", lambda *_: shown)
    before, after = in_the_trials(context)
    assert before.title == "v1 fails" and after.title.startswith("v2 ")
    running = context.cycle.stages["trials"].but(wait=context.wait("trials", None, 1))
    context.cycle = context.cycle.but(stages={"trials": running})
    assert in_the_trials(context) is None


def test_the_simulation_check_gives_a_scene_that_its_weaker_release_fails_again(
    context, monkeypatch
):
    report = stored(context, "simulation", SIMULATION, SimulationReport)
    context.simulator = context.simulator.with_ranges({"pad_friction": (0.1, 0.1)})
    monkeypatch.setattr(rerun, "simulator_for", lambda _: context.simulator)

    def shown(**failed):
        monkeypatch.setattr(rerun, "stored", lambda *_: report.but(failed=failed))
        return from_the_check(context)

    found = shown(v1=(0, 1), v2=(1,))
    assert "that v1 failed" in found.caption and found.incumbent is not None
    assert shown(v1=(), v2=()).startswith("Neither release failed")
