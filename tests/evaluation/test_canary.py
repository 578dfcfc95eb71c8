from datetime import date

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.evaluation.canary import pair_up


def catalogue(releases, minutes=None, **columns):
    start = pd.Timestamp("2027-01-04", tz="UTC")
    started_at = None if minutes is None else start + pd.to_timedelta(minutes, "min")
    usual = {"canary": True, "purpose": "production", "robot": "arm-1", "day": date(2027, 1, 4)}
    usual["task"] = "Pick"
    return pd.DataFrame(
        usual | {"conditions": "{}", "release": list(releases), "started_at": started_at} | columns,
        index=[str(row) for row in range(len(releases))],
    )


def pairs(table, used=(), without=()):
    return pair_up(table, dict.fromkeys(table.index.difference(without), True), "c", "i", used)


def test_each_candidate_gets_the_nearest_free_incumbent_in_time_order():
    table = catalogue("ciici", minutes=[12, 0, 11, 10, 20])
    assert pairs(table) == [("3", "2"), ("0", "4")]


def test_arrival_stands_in_for_time_and_unknown_robots_pair():
    assert pairs(catalogue("iiccic", robot=None, day=None)) == [("2", "1"), ("3", "4"), ("5", "0")]


@pytest.mark.parametrize(
    "columns",
    [
        {"robot": ["a", "b", "a"]},
        {"day": [date(2027, 1, 4), date(2027, 1, 5), date(2027, 1, 4)]},
        {"conditions": ['{"Shift": "day"}', '{"Shift": "night"}', '{"Shift": "Day"}']},
        {"canary": [True, False, True]},
        {"purpose": ["production", "trial", "production"]},
        {"release": ["c", "older", "i"]},
    ],
)
def test_only_comparable_episodes_pair(columns):
    assert pairs(catalogue("cii", **columns)) == [("0", "2")]


def test_a_pair_shares_its_task_where_tasks_are_slices():
    table = catalogue("cii", task=["Pick", "Wipe", "pick "])
    assert pair_up(table, table.index, "c", "i", (), ["task"]) == [("0", "2")]


def test_used_episodes_are_left_out():
    assert pairs(catalogue("ciii"), used=["1", "2"]) == [("0", "3")]
    assert pairs(catalogue("ci"), used=["0", "1"]) == pairs(catalogue("")) == []


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_pairs_are_disjoint_and_blind_to_outcomes(share):
    rng = np.random.default_rng(0)
    releases = np.where(rng.random(2000) < share, "c", "i")
    table = catalogue(releases, minutes=rng.random(2000) * 600)
    success = dict(zip(table.index, rng.random(2000) < 0.5, strict=True))
    found = pair_up(table, success, "c", "i", ())
    assert found == pairs(table)
    assert len(set(np.ravel(found))) == 2 * len(found) == 2 * table["release"].value_counts().min()


def test_a_part_that_went_missing_is_paired_and_one_on_its_way_is_not():
    assert pairs(catalogue("cici"), without=["0"]) == [("0", "1"), ("2", "3")]
    assert pairs(catalogue("cici"), without=["2", "3"]) == [("0", "1")]
    assert pairs(catalogue("cici", robot=list("aabb")), without=["0", "1"]) == [("2", "3")]
