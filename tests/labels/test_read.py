import json

import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import NEW_FAILURE_MODE, Label
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.taxonomy import Taxonomy

FRAMES = {f"ep{number}": 60 for number in range(4)}
HEADER = "episode,annotator,outcome,failure_mode,onset,exclude,note\n"


def read(text, name="labels.csv"):
    return read_labels(text.encode(), name, Taxonomy(version=3), FRAMES)


def annotation(user=1, hour=8, **values):
    result = [{"from_name": name, "value": value} for name, value in values.items()]
    return {"completed_by": user, "updated_at": f"2026-01-05T{hour:02}:00:00Z", "result": result}


def export(*annotations):
    tasks = [{"id": 9, "data": {"episode": "ep0"}, "annotations": [one]} for one in annotations]
    return read(json.dumps(tasks), "export")


def test_a_partly_filled_sheet():
    rows = "EP0,Ana,FAIL,Missed grasp,59.0,no,late\nep1,Ana,,,,no,\nep2,,ok,n/a,-,,\nep3,,,,,x,\n"
    failure, success, excluded = read(HEADER + rows)
    assert failure == Label(
        episode="ep0",
        annotator="Ana",
        taxonomy_version=3,
        outcome="failure",
        failure_mode="missed_grasp",
        onset=59,
        note="late",
    )
    assert (success.annotator, success.outcome, success.onset) == ("unnamed", "success", None)
    assert (excluded.outcome, excluded.exclude) == ("unknown", True)


@pytest.mark.parametrize(
    "typed", ["reach 0-39; grasp 59", "Grasp: 59, REACH (0 to 39);", "reach 0 \u2013 39\ngrasp@59"]
)
def test_segments_as_people_type_them(typed):
    (label,) = read(f'episode,outcome,phase,material,lighting\nep0,,"{typed}",Rigid,unsure\n')
    assert label.segments == (("phase", "reach", 0, 40), ("phase", "grasp", 59, 60))
    assert (label.outcome, label.material, label.lighting) == ("unknown", "rigid", None)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("reach", "not a name and its frames"),
        ("reach 1.5-3", "not a name and its frames"),
        ("reach 9-3", "ends before it starts"),
        ("reach 0-60", "frame 60 is outside"),
        ("raech 0-9", "Did you mean 'reach'"),
        ("reach 0-9 grasp 10-12", "is not known"),
    ],
)
def test_bad_segments_are_named(typed, message):
    with pytest.raises(InputError, match=f"line 2, column phase.*{message}"):
        read(f"episode,outcome,phase\nep0,ok,{typed}\n")


def test_unsure_and_new_failure_mode():
    labels = read(HEADER + "ep0,a,Unsure\nep1,a,fail,unsure\nep2,a,fail,New failure mode\n")
    assert [(label.outcome, label.failure_mode) for label in labels] == [
        ("unknown", None),
        ("failure", None),
        ("failure", NEW_FAILURE_MODE),
    ]


def test_success_overturns_a_guessed_onset():
    (label,) = export(
        annotation(outcome={"choices": ["success"]}, onset={"ranges": [{"start": 5}]})
    )
    assert (label.outcome, label.onset) == ("success", None)


def test_a_row_of_totals_is_not_a_label():
    assert [label.onset for label in read(HEADER + "ep0,a,fail,,9\nTotal,,,,9\n")] == [9]


def test_two_columns_are_enough():
    assert [label.outcome for label in read("Outcome;Episode\n0;ep1\n")] == ["failure"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("ep0,a,,,,,", "holds no label"),
        ("ep0,a,sucess", "line 2, column outcome.*Did you mean 'success'"),
        ("ep0,a,fail,droped", "column failure_mode.*Did you mean 'dropped'"),
        ("ep0,a,,dropped", "blank, but failure_mode is 'dropped'"),
        ("ep0,a,ok,,0", "success, but onset is 0"),
        ("ep0,a,fail,,60", "from 0 to 59"),
        ("ep0,a,fail,,-1", "from 0 to 59"),
        ("ep7,a,ok", "'ep7' is not an episode"),
        ("ep0,a,ok\nep0,A,fail", "line 3.*differently"),
        ("ep7,a,ok\n" * 12, r"(?s)line 2,.*line 11,.*and 2 more\.$"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        read(HEADER + rows)


def test_a_misspelt_optional_column_is_not_dropped():
    with pytest.raises(InputError, match="'excluded' and none called 'exclude'"):
        read("episode,outcome,Excluded\nep0,ok,yes\n")


def test_an_export_from_a_real_server(data):
    labels = read((data / "labels/label-studio-1.23-export.json").read_text())
    assert sorted((label.episode, label.annotator, label.outcome) for label in labels) == [
        ("ep0", "user 1", "success"),
        ("ep0", "user 2", "success"),
        ("ep2", "user 1", "failure"),
        ("ep3", "user 1", "success"),
    ]


def test_an_export_with_none_of_our_controls_names_its_own(data):
    with pytest.raises(InputError, match=r"holds no label.*videolabels"):
        read((data / "labels/realman-json-min.json").read_text())


@pytest.mark.parametrize(
    ("onset", "frame"),
    [
        ({"ranges": [{"start": 30, "end": 40}, {"start": 5, "end": None}]}, 4),
        ({"ranges": [{"start": 0, "end": 3}]}, 0),
        ({"number": 5}, 5),
        ({"number": 0}, 0),
    ],
)
def test_every_answer_in_an_export_is_read(onset, frame):
    (label,) = export(
        annotation(
            {"id": 4, "email": "ana@example.com"},
            outcome={"choices": ["recovered"]},
            failure_mode={"choices": ["dropped"]},
            onset=onset,
            exclude={"choices": ["yes"]},
            note={"text": ["wet", "dented"]},
        )
    )
    assert (label.annotator, label.outcome, label.onset) == ("ana@example.com", "recovered", frame)
    assert (label.failure_mode, label.exclude, label.note) == ("dropped", True, "wet; dented")


def test_of_duplicate_tasks_the_latest_annotation_counts():
    (label,) = export(
        annotation(hour=10, outcome={"choices": ["failure"]}),
        annotation(hour=9, outcome={"choices": ["success"]}),
    )
    assert label.outcome == "failure"


def test_a_problem_in_an_export_names_its_task():
    with pytest.raises(InputError, match="task 9, onset: frame 60 is outside"):
        export(annotation(outcome={"choices": ["failure"]}, onset={"ranges": [{"start": 61}]}))


@pytest.mark.parametrize("text", ['[{"data": ', "[3]", "null", '[{"data": 3}]', "[]", ""])
def test_broken_json_gets_a_message(text):
    with pytest.raises(InputError, match=r"^export\.json"):
        read(text, "export.json")
