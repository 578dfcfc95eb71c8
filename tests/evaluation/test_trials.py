from itertools import combinations, groupby

import numpy as np
import pytest

from robot_flywheel.episodes.episode import PLANNED_SCENE
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.plans import (
    TRIAL_SHEET,
    StagedScene,
    TrialPlan,
    key_file,
    plan_files,
    plan_trials,
    read_key,
)
from robot_flywheel.evaluation.trials import merge, read_trials, tally
from robot_flywheel.sheets.sheet import read_sheet, write_sheet
from robot_flywheel.stats.order import looks_sorted
from robot_flywheel.stats.sequential import e_value_paths, first_crossing
from robot_flywheel.store.local import LocalStore

FIRST = plan_trials("cycle-1", "v1", None, 50, seed=0)
PAIRED = plan_trials("cycle-2", "v2", "v1", 20, seed=0)
PLANS = [FIRST, PAIRED, plan_trials("cycle-3", "v3", "v1", 20, seed=0)]


def filled(plan):
    """The plan's rows, with the candidate always winning."""
    sheet = read_sheet(plan_files(plan)[TRIAL_SHEET], TRIAL_SHEET, ["policy"])
    word = {code: "success" if v == plan.candidate else "failure" for code, v in plan.arms.items()}
    return [{**row.cells, "outcome": word[row.text("policy")]} for row in sheet.rows]


def read(rows):
    return read_trials(write_sheet(list(rows[0]), rows), "back.csv", PLANS)


def counted(plan, rows):
    """The candidate's outcomes, the incumbent's, and the rest of the tally."""
    pairs, *rest = tally(plan, rows)[:4]
    arms = [[run.success for pair in pairs for run in pair.runs[arm : arm + 1]] for arm in (0, 1)]
    return (*arms, *rest)


def own(outcomes):
    return [{"policy": "v1", "outcome": int(good)} for good in outcomes]


def test_a_plan_is_reproducible_and_only_the_robot_learns_the_releases():
    assert plan_trials("cycle-2", "v2", "v1", 20, seed=0) == PAIRED
    assert TrialPlan.model_validate_json(PAIRED.model_dump_json()) == PAIRED
    files = plan_files(PAIRED)
    assert not any(b"v1" in data or b"v2" in data for data in files.values())
    assert len({code for plan in PLANS for code in plan.arms}) == 5


def test_neither_code_nor_order_gives_the_candidate_away():
    plans = [plan_trials(f"cycle-{n}", "v2", "v1", 1, seed=0) for n in range(400)]
    assert 160 < sum(plan.arms[min(plan.arms)] == "v2" for plan in plans) < 240
    assert 160 < sum(plan.arms[plan.scenes[0].order[0]] == "v2" for plan in plans) < 240


def test_without_the_secret_the_seed_tells_neither_code_nor_order():
    def first(plan):
        return plan.arms[plan.scenes[0].order[0]]

    plans = [plan_trials("cycle-2", "v2", "v1", 20, 0, secret=str(n)) for n in range(200)]
    assert not any(plan.arms.keys() & PAIRED.arms.keys() for plan in plans)
    assert 75 < sum(first(plan) == first(PAIRED) for plan in plans) < 125


def test_the_key_lies_with_the_releases_and_an_older_one_is_still_read(tmp_path):
    store = LocalStore(tmp_path)
    ((key, data),) = key_file(PAIRED).items()
    assert key == "releases/trials/cycle-2/arms.json"
    store.put(key, data)
    store.put("outbox/trials/cycle-1/arms.json", *key_file(FIRST).values())
    assert [read_key(store, name) for name in ("cycle-1", "cycle-2")] == [FIRST.arms, PAIRED.arms]


def test_a_mistyped_code_is_refused_without_giving_the_key_away():
    (one, other), messages = PAIRED.arms, set()
    rows = [{"scene": PAIRED.scenes[0].name, "policy": "mistyped", "outcome": "success"}]
    for arms in ({one: "v1", other: "v2"}, {one: "v2", other: "v1"}):
        with pytest.raises(InputError, match="is not known") as refused:
            read_trials(write_sheet(list(rows[0]), rows), "back.csv", [PAIRED.but(arms=arms)])
        messages.add(str(refused.value))
    assert len(messages) == 1


def test_a_stale_resorted_sheet_finds_its_plan_and_order():
    rows = filled(PAIRED)
    for row in rows[:2]:
        row["outcome"] = "Recovered"
    for row in rows[2:4]:
        row["outcome"] = "aborted"
    name, trials = read([row | {"scene": row["scene"].upper()} for row in reversed(rows)])
    assert name == "cycle-2"
    assert counted(PAIRED, trials) == ([False] * 2 + [True] * 18, [False] * 20, 40, True, [])


def test_versions_stand_for_codes():
    rows = filled(PAIRED)
    assert read([row | {"policy": PAIRED.arms[row["policy"]]} for row in rows]) == read(rows)


def test_half_a_scene_waits_for_its_other_half():
    assert counted(PAIRED, read(filled(PAIRED)[:5])[1]) == ([True] * 2, [False] * 2, 5, False, [])


@pytest.mark.parametrize("gap", ["", "unknown"])
def test_nothing_after_a_gap_counts_until_it_is_filled(gap):
    rows = filled(PAIRED)
    gapped = read([row | {"outcome": gap} if row["trial"] == "6" else row for row in rows])[1]
    assert counted(PAIRED, gapped) == ([True] * 2, [False] * 2, 39, False, [6])
    assert counted(PAIRED, merge(gapped, read(rows[5:6])[1]))[3]


@pytest.mark.parametrize(
    "rows",
    [filled(FIRST)[:3], own([1, 1, 1]), [{"scene": s, **own([1])[0]} for s in "cab"]],
    ids=["planned", "no scenes", "own scenes"],
)
def test_a_later_sheet_corrects_and_a_repeat_adds_nothing(rows):
    name, trials = read(rows)
    assert name == "cycle-1"
    assert merge(merge([], trials), trials) == trials
    corrected = merge(trials, read([rows[0] | {"outcome": "failure"}])[1])
    assert counted(FIRST, corrected) == ([False, True, True], [], 3, False, [])


def test_sorting_a_sheet_by_outcome_wins_no_promotion():
    def promoted(outcomes):
        return first_crossing(e_value_paths(outcomes, 0.8), 0.05).verdict == "better"

    sheets = [sorted(s, reverse=True) for s in np.random.default_rng(0).random((200, 50)) < 0.8]
    tallies = [counted(FIRST, read(own(sheet))[1])[0] for sheet in sheets]
    assert [sum(outcomes) for outcomes in tallies] == [sum(sheet) for sheet in sheets]
    assert np.mean([promoted(sheet) for sheet in sheets]) > 0.9
    assert np.mean([promoted(outcomes) for outcomes in tallies]) <= 0.05


def test_the_runs_test_matches_enumeration():
    orders = [[k in bad for k in range(16)] for bad in combinations(range(16), 5)]
    runs = np.array([len(list(groupby(order))) for order in orders])
    assert [looks_sorted(order) for order in orders] == [np.mean(runs <= r) < 0.01 for r in runs]


ROW = filled(PAIRED)[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROW | {"policy": "v9"}], "line 2, column policy: 'v9' is not known"),
        ([ROW | {"policy": ""}], "column policy: it is blank"),
        ([ROW | {"scene": "table"}], "'table' is not in the plan"),
        ([ROW | {"outcome": ""}], "no outcome filled in"),
        ([ROW | {"outcome": "yes"}, ROW | {"outcome": "no"}], "line 3.*line 2 gives"),
        ([{"policy": "v2", "outcome": 1}], "column scene: it is blank or absent"),
        ([{"policy": "v1", "outcome": ""}, *own([1])], "line 2, column outcome: it is blank"),
        ([{"scene": "a", **own([1])[0]}] * 2, "'a' is on line 2 too"),
    ],
)
def test_a_bad_sheet_names_its_fault(rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


@pytest.mark.parametrize(
    ("cells", "incidents"),
    [
        ({"collision": "X", "near_miss": "", "damage": "no"}, (True, False, False)),
        ({"Collisions": "2", "Near-Miss": "-"}, (True, False, None)),
        ({"damaged": "TRUE"}, (None, None, True)),
        ({}, (None, None, None)),
    ],
)
def test_a_blank_is_no_incident_and_an_absent_column_is_unknown(cells, incidents):
    plain = {column: ROW[column] for column in ("scene", "policy", "outcome")}
    (trial,) = read([plain | cells])[1]
    assert trial.incidents == incidents


def test_a_copy_without_the_column_keeps_a_collision_and_a_blank_corrects_it():
    marked = read([ROW | {"collision": "x"}])[1]
    bare = read([{column: ROW[column] for column in ("scene", "policy", "outcome")}])[1]
    assert merge(marked, bare)[0].incidents.collision is True
    assert merge(marked, read([ROW])[1])[0].incidents.collision is False


def test_an_incident_with_no_outcome_is_refused():
    with pytest.raises(
        InputError, match="line 3, column outcome: it is blank or unknown beside an incident"
    ):
        read([ROW, filled(PAIRED)[1] | {"outcome": "", "collision": "x"}])


def test_a_suites_scenes_recur_and_its_sheet_still_finds_its_own_plan():
    scenes = [StagedScene(f"suite-abcdef-00{n}", "dented", ("dented",)) for n in (1, 2)]
    old, new = (
        plan_trials(
            f"cycle-{n}-regression", f"v{n + 1}", "v1", scenes, 0, ["product=can", "product=2"]
        )
        for n in (1, 2)
    )
    rows = filled(old)
    rows[0]["product"] = " Can"
    name, trials = read_trials(write_sheet(list(rows[0]), rows), "back.csv", [old, new])
    first, second = tally(old, trials).pairs
    assert (name, first.fresh) == (old.name, False)
    assert (first.slices, second.slices) == ({"dented", "product=can"}, {"dented"})
    typo = write_sheet(list(rows[0]), [rows[0] | {"product": "Cans"}])
    with pytest.raises(InputError, match="'Cans' is not known"):
        read_trials(typo, "back.csv", [old])
    respelt = write_sheet(list(rows[0]), [rows[0] | {"product": "2.0"}])
    assert read_trials(respelt, "back.csv", [old])[1][0].slices == ("product=2",)
    assert all(PLANNED_SCENE.fullmatch(scene.name) for scene in (*old.scenes, *PAIRED.scenes))


def test_a_sheet_of_ones_own_is_not_counted_twice_after_an_extension():
    more = plan_trials("cycle-1-more-1", "v1", None, 10, seed=0)
    sheet = write_sheet(["policy", "outcome"], own([1, 0, 1]))
    assert read_trials(sheet, "own.csv", [FIRST, more])[0] == FIRST.name
