import json
from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_flywheel.errors import InputError
from robot_flywheel.project.splits import SplitSettings, assign_splits
from robot_flywheel.schema import validate

SPLITS = ("training", "validation", "holdout")


def rows(count, day=None, purpose="production", operator=None, canary=False, **conditions):
    row = {
        "purpose": purpose,
        "day": None if day is None else date(2026, 1, 1) + timedelta(day),
        "operator": operator,
        "canary": canary,
        "conditions": json.dumps(conditions),
        "split": None,
        "split_by": None,
    }
    return [row] * count


def days(numbers, count, **fields):
    return [row for day in numbers for row in rows(count, day, **fields)]


def deliver(*deliveries, **shares):
    table = pd.DataFrame()
    for delivery in deliveries:
        table = pd.DataFrame(table.to_dict("records") + delivery)
        table = assign_splits(table, SplitSettings(**shares))
    return table


def counts(table):
    return [int((table["split"] == split).sum()) for split in SPLITS]


@pytest.mark.parametrize(
    ("count", "expected"), [(3, [4, 4, 4]), (10, [32, 4, 4]), (30, [96, 12, 12])]
)
def test_whole_days(count, expected):
    table = deliver(days(range(count), 4, purpose="correction"))
    assert counts(table) == expected
    assert table.groupby("day")["split"].nunique().max() == 1
    assert set(table["split_by"]) == {"day"}


@pytest.mark.parametrize(
    ("delivery", "by"),
    [
        ([row for name in "abc" for row in rows(10, 0, operator=name)], "operator"),
        ([row for name in "abc" for row in rows(10, 0, product=name)], "conditions"),
        (days(range(2), 15), "block"),
        (rows(30, 0, operator="a"), "block"),
        (rows(3), "block"),
    ],
)
def test_too_few_days_still_give_every_split(delivery, by):
    table = deliver(delivery)
    assert set(table["split_by"]) == {by}
    assert all(counts(table))


def test_a_fleet_that_delivers_daily_gets_whole_days_after_its_first():
    table = deliver(*(rows(20, day) for day in range(30)))
    assert counts(table[:20]) == [16, 2, 2]
    assert set(table[20:]["split_by"]) == {"day"}
    assert counts(table) == pytest.approx([480, 60, 60], abs=10)


def test_purposes_share_their_days_and_the_scarce_one_meets_its_shares():
    table = deliver(days(range(30), 20) + days(range(10), 4, purpose="correction"))
    assert table.groupby("day")["split"].nunique().max() == 1
    assert counts(table[:600]) == [480, 60, 60]
    assert counts(table[600:]) == [32, 4, 4]


@pytest.mark.parametrize("first", range(8))
def test_a_new_condition_reaches_every_split(first):
    new = range(first, first + 3)
    table = deliver(days(range(10), 3, product="can") + days(new, 1, product="jar"))
    assert counts(table[30:]) == [1, 1, 1]


@pytest.mark.parametrize("day", range(10))
def test_the_only_day_of_a_condition_trains(day):
    table = deliver(days(range(10), 3, product="can") + rows(1, day, product="jar"))
    assert table["split"].iloc[-1] == "training"


def test_a_new_condition_that_arrives_alone_is_cut():
    assert counts(deliver(rows(100, product="can"), rows(10, product="jar"))[100:]) == [8, 1, 1]


def test_shares_are_settings():
    assert counts(deliver(rows(20), validation=0, holdout=0.25)) == [15, 0, 5]
    with pytest.raises(InputError, match="nothing for training"):
        validate(SplitSettings, {"validation": 0.5, "holdout": 0.5}, "splits")


GROUPS = st.builds(
    rows,
    st.integers(1, 8),
    st.none() | st.integers(0, 6),
    st.sampled_from(["production", "correction", "trial"]),
    st.sampled_from([None, "ana", "bo", "cy"]),
    product=st.sampled_from(["can", "box", "jar"]),
)
DELIVERIES = st.lists(GROUPS, min_size=1, max_size=10).map(lambda g: [r for x in g for r in x])


@given(DELIVERIES, DELIVERIES)
def test_nothing_moves_and_no_whole_group_leaks(first, second):
    table = deliver(first, second)
    before = deliver(first)
    for column in ("split", "split_by"):
        assert table[column][: len(first)].tolist() == before[column].tolist()
    assert sum(counts(table)) == len(table)
    trial = table["purpose"] == "trial"
    assert set(table["split"][trial]) <= {"holdout"}
    for _, day in table[~trial].groupby("day"):
        assert day["split"].nunique() == 1 or "day" not in set(day["split_by"])
    for grouping in ("operator", "conditions"):
        whole = table[table["split_by"] == grouping]
        assert (whole.groupby(grouping)["split"].nunique() == 1).all()


def test_a_canarys_large_days_leave_the_next_quarter_its_training_share():
    table = deliver(
        days(range(20), 20), days([40, 41], 1000, canary=True), days(range(91, 111), 20)
    )
    assert table["split"][-400:].value_counts()["training"] == 320
