"""Which evidence a clip shows. Episodes are recast in memory as trials and canary runs."""

import pytest

from robot_flywheel.evaluation.plans import StagedScene, plan_trials
from robot_flywheel.evaluation.trials import TrialRow
from robot_flywheel.report.past import as_known
from robot_flywheel.report.rerun import reruns
from robot_flywheel.report.sections.clips import before_and_after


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
