"""Tables of counts and LeRobot's eval_info.json, against the same trials in rows of their own."""

import json

import pytest
from scipy.stats import fisher_exact

from robot_flywheel.compare.compare import compare_sheets
from robot_flywheel.compare.reading import Layout
from robot_flywheel.compare.scores import Scale
from robot_flywheel.errors import InputError

ARMS = ("old", "new")


def read(text, **layout):
    return compare_sheets({"a.csv": text.replace("|", "\n").encode()}, Layout(**layout), ARMS)


def counts(findings):
    return [(rate.successes, rate.n) for rate in findings.rates]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("policy,num_successes,num_rollouts,success_rate|old,20,50,0.4|new,40,50,0.8", {}),
        ("policy,wins,n,success_rate|old,20,50,0.4|new,40,50,0.8", {"outcome": "success_rate"}),
        ("policy,wins,n|old,20,50|new,40,50", {"outcome": "wins", "scale": Scale(out_of=50)}),
        ("policy,successes|old,20|new,40", {"scale": Scale(out_of=50)}),
        ("Model,# Successful,No. of trials|old,20,50|new,40,50", {"policy": "model"}),
        ("policy,success,attempts|old,20,50|new,40,50", {}),
        ("policy,success,failure|old,20,30|new,40,10", {}),
        ("policy,successes,failures,aborted|old,20,28,2|new,40,10,", {}),
        ("policy,success,n|old,0.4,50|new,0.8,50", {}),
        ("policy,pc_success,n_episodes|old,40.0,50|new,80.0,50", {}),
        ("policy;Success (%);Episodes|old;0,4;50|new;0,8;50", {}),
        ("policy,result,trials|old,40%,50|new,80%,50", {}),
        ("policy,grasp_rate,n,loop_rate|old,.4,50,30|new,.8,50,30", {"outcome": "grasp_rate"}),
        ("policy,success|old,20/50|new,40 of 50", {}),
        ("policy,success_rate|old,20/50 (40%)|new,40/50 (80%)", {}),
        ("task,old,new|a,5/25,20/25|b,15/25,20/25|Total,20/50,40/50", {}),
        ("task,n,old,new|a,50,20,40", {}),
        ("task,n,old,new|a,20,.25,1|b,30,.5,.67|Average,25,.375,.83", {}),
        ("policy,outcome,count|old,success,20|old,failure,30|new,success,40|new,timeout,10", {}),
        ("task,policy,wins,n|a,old,5,25|b,old,15,25|,old,20,50|a,new,20,25|b,new,20,25", {}),
        ("task,policy,wins,n|all,old,20,50|all,new,40,50", {}),
        ("policy,wins,n|old,20,50|new,40,50|Total,60,100", {}),
    ],
)
def test_counts_are_read_as_counts(text, layout):
    found = read(text, **layout)
    (comparison,) = found.comparisons
    assert (counts(found), found.graded) == ([(20, 50), (40, 50)], False)
    assert comparison.verdict == "better"
    assert comparison.p_value == pytest.approx(fisher_exact([[40, 10], [20, 30]], "greater")[1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("policy,successes,n|old,0,50|new,1,50", [(0, 50), (1, 50)]),
        ("policy,success_rate,n|old,0,50|new,1,50", [(0, 50), (50, 50)]),
        ("policy,success_rate,n|old,0.66,3|new,33.3%,3", [(2, 3), (1, 3)]),
        ("trial,policy,wins,n|1,old,2,5|1,new,3,5", [(2, 5), (3, 5)]),
        ("policy,passed,attempts|old,1,3|old,0,2|new,1,2", [(1, 2), (1, 1)]),
        ("policy,success,n_attempts|old,1,3|old,0,2|new,1,2", [(1, 2), (1, 1)]),
        ("policy,success,n|old,1,1|old,0,2|new,1,1|new,0,2", [(1, 2), (1, 2)]),
        ("policy,success,n_episodes|old,1,3|old,1,3|old,0,3|new,1,3", [(2, 3), (1, 1)]),
        ("policy,scene,outcome,count|old,a,ok,3|old,b,fail,4|new,a,ok,3", [(1, 2), (1, 1)]),
        ("policy,trial,score,total|old,1,0.5,9|new,1,1,9", [(0, 1), (1, 1)]),
    ],
)
def test_small_counts_and_trials_that_look_like_counts(text, expected):
    assert counts(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task,policy,success_rate|a,old,.4|b,old,.5|a,new,.8", "no column says how many"),
        ("task,old,new|a,40%,80%|b,30%,70%", "no column says how many"),
        ("task,policy,success|a,old,.4|b,old,.5|a,new,.8", "no column says how many"),
        ("policy,success|old,40%|new,80%", "no column says how many"),
        ("policy,successes|old,20|new,40", "no column says how many"),
        ("policy,success_rate,n|old,0.45,10|new,0.8,10", "line 2.*no whole number"),
        ("policy,wins,n,rate|old,20,50,.4|new,40,50,.7", "line 3.*is not 40 of 50"),
        ("policy,success,n|old,40,50|new,80,50", "line 3.*out of 50 trials.*percentage"),
        ("policy,wins,episodes,trials|old,20,200,50|new,40,200,50", "episodes or trials"),
        ("policy,pc_success,n|old,0.4,1000|new,0.8,1000", "shares of 1 or percentages"),
        ("policy,score,n|old,0.4,50|new,0.8,50", "could be one trial"),
        ("policy,success,trials|old,0,50|new,1,50", "could be one trial"),
        ("policy,score|old,3/5|new,4/5", "count of successes or one trial's score"),
        ("policy,success|old,20/50|new,0.8", "line 3.*not a count like the others"),
        ("policy,wins,n|old,20,50|new,40,", "line 3, column n"),
        ("policy,wins,n|old,20,50|new,40,999999999999", "limit of 100,000"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_totals_over_different_mixes_of_tasks_get_no_verdict():
    """The candidate is better at both tasks, and worse in total."""
    text = "task,old,new|easy,80/100,10/10|hard,1/10,30/100"
    (comparison,) = read(text).comparisons
    assert (comparison.verdict, comparison.gap) == ("inconclusive", None)
    assert "--by task" in comparison.warnings[0]
    assert all(one.gap.value > 0 for one in read(text, by="task").comparisons)


def eval_info(wins, layout, first_seed=1000):
    """Twenty episodes, in which the seeds below 1000 + `wins` succeed."""
    seeds = range(first_seed, first_seed + 20)
    episodes = [{"seed": seed, "success": seed % 1000 < wins} for seed in seeds]
    if layout == "per_episode":
        return json.dumps(
            {"per_episode": episodes, "aggregated": {"eval_s": float("nan")}}
        ).encode()
    metrics = {"successes": [one["success"] for one in episodes], "video_paths": []}
    metrics |= {"per_episode": episodes[::-1]} if layout == "per_task with seeds" else {}
    tasks = [{"task_group": "shelf", "task_id": task, "metrics": metrics} for task in (0, 1)]
    return json.dumps({"per_task": tasks}).encode()


@pytest.mark.parametrize(
    ("layout", "first_seed", "tasks", "pairs"),
    [
        ("per_episode", 1000, 1, 20),
        ("per_episode", 2000, 1, 0),
        ("per_task", 1000, 2, 0),
        ("per_task with seeds", 1000, 2, 40),
    ],
)
def test_eval_info_is_paired_only_by_seeds_that_both_files_record(layout, first_seed, tasks, pairs):
    files = {
        "out/old/eval/eval_info.json": eval_info(4, layout),
        "out/new/eval/eval_info.json": eval_info(18, layout, first_seed),
    }
    found = compare_sheets(files, Layout(), ARMS)
    (comparison,) = found.comparisons
    assert counts(found) == [(4 * tasks, 20 * tasks), (18 * tasks, 20 * tasks)]
    assert (comparison.verdict, comparison.pairs, comparison.losses) == ("better", pairs, 0)
    assert [one.policy for one in compare_sheets(files, Layout()).rates] == ["new/eval", "old/eval"]


def test_eval_info_by_task_and_json_of_other_kinds():
    files = {"old/eval_info.json": eval_info(4, "per_task")}
    rates = compare_sheets(files, Layout(by="task")).rates
    assert [(one.policy, one.group) for one in rates] == [("old", "shelf_0"), ("old", "shelf_1")]
    for data, cause in {b'{"a": 1}': "lists no episode", b'{"per_task": [': "not valid"}.items():
        with pytest.raises(InputError, match=cause):
            compare_sheets({"a.json": data}, Layout())
