"""Which instructions count as tasks, and what the plan and the gate make of them."""

from collections import Counter

import numpy as np
from mlflow.utils.validation import _validate_metric_name

from robot_flywheel.episodes.tasks import metric_name, usual_tasks
from robot_flywheel.evaluation.gate import rule
from robot_flywheel.evaluation.pairs import Outcomes, Pair, Run
from robot_flywheel.evaluation.plans import TrialPlan, plan_trials, trial_sheet
from robot_flywheel.evaluation.regression_suite import Failure, suite_scenes
from robot_flywheel.evaluation.settings import EvaluationSettings, RegressionSettings
from robot_flywheel.evaluation.trials import read_trials, tally

FREE_TEXT = [f"move it {n} cm" for n in range(100)]


def planned(tasks, scenes=60):
    return [one.task for one in plan_trials("cycle-2", "v2", "v1", scenes, 0, tasks=tasks).scenes]


def test_strays_and_free_text_are_no_tasks():
    three = ["Pick"] * 80 + ["wipe"] * 30 + ["open"] * 10 + [" pick", None, ""]
    assert usual_tasks(three) == usual_tasks(three + FREE_TEXT[:15]) == ["Pick", "wipe", "open"]
    assert usual_tasks(FREE_TEXT + FREE_TEXT[:9]) == usual_tasks(FREE_TEXT[:8]) == []


def test_other_instructions_keep_their_share_of_a_plan():
    assert len(set(planned(FREE_TEXT))) == 60
    counts = Counter(planned(["a"] * 80 + ["b"] * 20 + FREE_TEXT))
    assert (counts["a"], counts["b"], len(counts)) == (15, 15, 32)
    assert set(planned(["a"] * 150 + ["b"] * 50 + ["typo"])) == {"a", "b"}


def test_metric_names_survive_any_text_and_stay_apart():
    texts = ["a b", "a_b", "a/b", "../a", "..", "$", "%", "x" * 300, "x" * 301, "é\n²", "🙂"]
    names = [f"task/{metric_name(text)}/candidate_success_rate" for text in texts]
    for name in names:
        _validate_metric_name(name)
    assert len(set(names)) == len(texts) and max(map(len, names)) <= 250


def test_the_regression_suite_keeps_a_failures_task_and_gives_others_one():
    failures = [Failure("ep", 1, "s", "", None, "no longer run")]
    scenes = suite_scenes(failures, RegressionSettings(protected=["dented"], slice_scenes=4))
    plan = plan_trials("suite", "v2", "v1", scenes, 0, tasks=["a", "b"] * 5)
    assert plan.scenes[0].task == "no longer run"
    assert sorted(scene.task for scene in plan.scenes[1:]) == list("aabb")


def test_a_plan_without_tasks_is_stored_and_counted_as_before():
    plan = plan_trials("cycle-2", "v2", "v1", 1, 0, ["task=a", "task=b"])
    assert TrialPlan.model_validate_json(stored := plan.model_dump_json()) == plan
    assert '"task"' not in stored
    sheet = trial_sheet(plan, {n: {"outcome": "success", "task": "A"} for n in (1, 2)})
    (pair,) = tally(plan, read_trials(sheet, "back.csv", [plan])[1]).pairs
    assert (pair.slices, pair.fresh) == ({"task=a"}, True)


def test_a_task_that_an_editor_respelt_is_still_the_planned_one():
    plan = plan_trials("cycle-2", "v2", "v1", 1, 0, tasks=["Öffne Ann's Tür"] * 3)
    typed = {"outcome": "success", "task": "O\u0308ffne  ann\u2019s Tür"}
    sheet = trial_sheet(plan, {1: typed, 2: typed | {"task": "Schließe sie"}})
    assert tally(plan, read_trials(sheet, "back.csv", [plan])[1]).other_task == [2]


def verdict(rounds, last, **settings):
    """Five tasks gain. `last` has the candidate's and the incumbent's outcomes in the sixth."""
    names, runs = list("abcdef"), [[(1, 0)] * 5 + [last[n % len(last)]] for n in range(rounds)]
    pairs = [
        Pair((Run(bool(new)), Run(bool(old))), frozenset(name))
        for (new, old), name in zip(np.concatenate(runs), names * rounds, strict=True)
    ]
    ruling = rule(Outcomes.of(pairs, 2, names, names), EvaluationSettings(**settings))
    assert ruling.success.verdict == "better"
    return ruling.verdict


def test_a_gain_elsewhere_promotes_only_once_no_task_is_in_doubt():
    broken, same = [(0, 1)], [(1, 1)]
    assert [verdict(rounds, broken) for rounds in (3, 20)] == ["open", "reject"]
    assert [verdict(rounds, same) for rounds in (3, 20)] == ["open", "promote"]


def test_at_the_end_of_a_short_plan_a_large_fall_still_holds_a_promotion():
    assert verdict(4, [(1, 1)], max_trial_pairs=24) == "promote"
    assert verdict(4, [(1, 1), (0, 1)], max_trial_pairs=24) == "open"
