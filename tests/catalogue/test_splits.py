import json
from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_flywheel.catalogue.splits import SplitSettings, assign_splits
from robot_flywheel.errors import InputError
from robot_flywheel.schema import validate

SPLITS = ("training", "validation", "holdout")


def rows(
    count, day=None, purpose="production", operator=None, canary=False, text=None, **conditions
):
    row = {
        "task": text,
        "purpose": purpose,
        "day": None if day is None else date(2026, 1, 1) + timedelta(day),
        "operator": operator,
        "canary": canary,
        "conditions": json.dumps(conditions),
        "takeover_frames": 0,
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
    table = deliver(days(range(count), 4, purpose="demonstration"))
    assert counts(table) == expected
    assert table.groupby("day")["split"].nunique().max() == 1
    assert set(table["split_by"]) == {"day"}


@pytest.mark.parametrize(
    ("delivery", "by"),
    [
        ([row for name in "abc" for row in rows(10, 0, operator=name)], "operator"),
        ([row for name in "abc" for row in rows(10, 0, product=name)], "block"),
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


TAGGED = {
    "text": lambda name, _: {"text": name},
    "condition": lambda name, _: {"task": name},
    "a day each": lambda name, number: {"text": name, "day": number},
    "an operator each": lambda name, _: {"product": name, "operator": name},
}


@pytest.mark.parametrize("tag", TAGGED.values(), ids=TAGGED)
@pytest.mark.parametrize("tasks", [3, 20])
@pytest.mark.parametrize("together", [True, False])
def test_each_task_has_its_share_of_every_split(tag, tasks, together):
    each = [rows(20, **tag(chr(ord("a") + number), number)) for number in range(tasks)]
    table = deliver([row for one in each for row in one]) if together else deliver(*each)
    assert [counts(table[20 * n : 20 * n + 20]) for n in range(tasks)] == [[16, 2, 2]] * tasks


def test_a_task_that_comes_late_to_a_held_out_day_or_operator_trains():
    for first in (days(range(10), 5), [r for name in "abc" for r in rows(5, operator=name)]):
        held = first[deliver(first)["split"].eq("holdout").idxmax()]
        table = deliver(first, [held | {"task": "wipe"}] * 10)
        assert counts(table[-10:]) == [8, 1, 1]


def test_a_scarce_task_trains():
    table = deliver(rows(50, text="a") + rows(1, text="b") + rows(2, text="c") + rows(3, text="d"))
    assert [counts(table[table["task"] == one]) for one in "bcd"] == [
        [1, 0, 0],
        [2, 0, 0],
        [1, 1, 1],
    ]


@pytest.mark.parametrize(
    "tag",
    [
        lambda day, n: {"serial": f"SN-{day}-{n}"},
        lambda day, n: {"lot": f"L{day}"},
        lambda day, n: {"lot": f"L{day // 2}"},
        lambda day, n: {"text": f"wording {day} {n}"},
    ],
)
def test_a_serial_number_leaves_days_whole(tag):
    facts = [(day, n, ("can", "box")[n % 2]) for day in range(30) for n in range(10)]
    table = deliver([rows(1, day, product=one, **tag(day, n))[0] for day, n, one in facts])
    assert (counts(table), set(table["split_by"])) == ([240, 30, 30], {"day"})


def test_with_no_days_serial_numbers_leave_blocks_whole_and_every_lot_trains():
    table = deliver([row for n in range(50) for row in rows(1, serial=f"SN-{n}")])
    assert table["split"].tolist() == ["training"] * 40 + ["validation"] * 5 + ["holdout"] * 5
    table = deliver([row for n in range(20) for row in rows(10, product=f"P{n}")])
    assert [counts(lot) for _, lot in table.groupby("conditions")] == [[8, 1, 1]] * 20


def test_a_store_that_withholds_whole_tasks_is_mended_without_a_leak():
    stored = [
        row | {"split": split, "split_by": "conditions"}
        for split in SPLITS
        for row in rows(20, task=split)
    ] + rows(5, purpose="trial", task="tried")
    table = deliver(stored)
    by_task = [counts(table[start : start + 20]) for start in range(0, 80, 20)]
    assert by_task == [[20, 0, 0], [18, 2, 0], [16, 2, 2], [0, 0, 5]]
    later = deliver(stored, [row for split in SPLITS for row in rows(10, task=split)])
    assert later["split"][:65].tolist() == table["split"].tolist()
    assert all(
        all(counts(one)) for _, one in later[later["purpose"] != "trial"].groupby("conditions")
    )


GROUPS = st.builds(
    rows,
    st.integers(1, 8),
    st.none() | st.integers(0, 6),
    st.sampled_from(["production", "correction", "trial"]),
    st.sampled_from([None, "ana", "bo", "cy"]),
    text=st.sampled_from([None, "pick", "place", "wipe"]),
    product=st.sampled_from(["can", "box", "jar"]),
)
DELIVERIES = st.lists(GROUPS, min_size=1, max_size=10).map(lambda g: [r for x in g for r in x])


@given(DELIVERIES, DELIVERIES)
def test_nothing_moves_and_no_whole_group_leaks(first, second):
    table = deliver(first, second)
    assert table["split"][: len(first)].tolist() == deliver(first)["split"].tolist()
    assert sum(counts(table)) == len(table)
    trial = table["purpose"] == "trial"
    assert set(table["split"][trial]) <= {"holdout"}
    for _, day in table[~trial].groupby("day"):
        assert day["split"].nunique() == 1 or "day" not in set(day["split_by"])
    whole = table[table["split_by"] == "operator"]
    assert (whole.groupby("operator")["split"].nunique() == 1).all()


@given(st.lists(DELIVERIES, min_size=1, max_size=3))
def test_training_has_a_third_of_every_kind_however_it_arrives(deliveries):
    table = deliver(*deliveries)
    for column in ("task", "conditions"):
        for _, kind in table[table["purpose"] != "trial"].groupby(["purpose", column]):
            assert 3 * counts(kind)[0] >= len(kind)


@given(DELIVERIES)
def test_a_kind_with_three_episodes_is_in_every_split(delivery):
    plain = {"task": None, "purpose": "production"}
    table = deliver([row | plain if row["purpose"] != "trial" else row for row in delivery])
    for _, kind in table[table["purpose"] != "trial"].groupby(["purpose", "conditions"]):
        assert all(counts(kind)) if len(kind) >= 3 else counts(kind) == [len(kind), 0, 0]


def test_a_canarys_large_days_leave_the_next_quarter_its_training_share():
    table = deliver(
        days(range(20), 20), days([40, 41], 1000, canary=True), days(range(91, 111), 20)
    )
    assert table["split"][-400:].value_counts()["training"] == 320


def test_scarce_corrections_all_train_and_later_ones_fill_the_other_splits():
    taken_over = [row | {"takeover_frames": 3} for row in days(range(7), 1)]
    first = days(range(12), 10) + taken_over + days(range(12), 1, purpose="correction")
    assert counts(deliver(first)[120:]) == [19, 0, 0]
    assert min(counts(deliver(first)[:120])) > 0
    table = deliver(first, days(range(20, 40), 1, purpose="correction"))
    assert counts(table[120:139]) == [19, 0, 0] and min(counts(table[139:])) > 0
