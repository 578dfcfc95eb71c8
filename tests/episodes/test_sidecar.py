from datetime import date

import pytest

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.sidecar import SIDECAR, origin_from_pairs, with_origin
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore
from tests.episodes.made_up import CHANNELS, episode

LOGGED = Origin(operator="logged", release="v3", conditions={"product": "can"})


@pytest.fixture
def beside(tmp_path):
    def read(typed):
        store = LocalStore(tmp_path)
        write_lerobot(store, "", CHANNELS, [episode(0, origin=LOGGED), episode(1)], "pick")
        store.put(SIDECAR, typed)
        return read_recording(store, "")

    return read


def test_typed_values_win_and_stay_as_typed(beside):
    recording = beside(
        b"Operator: No\nrobot: 010\nscene:\nconditions: {Wet: yes}\nunits: {action: m/s}\n"
        b"episodes:\n  1: {operator: ana, release: 1.10}\n  5: {operator: bo}\n"
    )
    assert [e.origin for e in recording.episodes()] == [
        Origin(
            task="pick",
            operator="No",
            robot="010",
            release="v3",
            conditions={"product": "can", "wet": "yes"},
        ),
        Origin(task="pick", operator="ana", robot="010", release="1.10", conditions={"wet": "yes"}),
    ]
    assert recording.channels.action.units == ("m/s",) * 3
    assert [finding.kind for finding in recording.findings] == ["unknown_episode"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (b"operater: ana", "Did you mean 'operator'"),
        (b"operator: ana\nOperator: bo", "given twice"),
        (b"episodes: {1: {day: soon}}", "episode 1: day 'soon'"),
        (b"units: {action: [m]}", "3 names need as many units"),
        (b"units: {actions: m}", "Did you mean 'action'"),
        (b"format_version: 2\nnew_key: 1", "format version 2"),
        (b"operator=ana", "operator: ana"),
        (b"operator: [", "not valid YAML"),
    ],
)
def test_a_bad_sidecar_is_named_with_its_fault(beside, typed, message):
    with pytest.raises(InputError, match=rf"origin\.yaml.*{message}"):
        beside(typed)


@pytest.mark.parametrize(
    "day", ["2026-03-25", "2026/3/25", "20260325", "25.03.2026", "3/25/2026", "March 25, 2026"]
)
def test_pairs_in_any_case_and_date_spelling(day):
    pairs = [f"Day={day}", "PURPOSE = Trial", "canary=Yes", "conditions.note=a=b"]
    assert origin_from_pairs(pairs) == Origin(
        day=date(2026, 3, 25), purpose="trial", canary=True, conditions={"note": "a=b"}
    )


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["day=01/02/2026"], "2026-01-02 or 2026-02-01"),
        (["lighting=dim"], "Choose from: purpose"),
        (["purpose=fun"], "'production'"),
        (["operator"], "KEY=VALUE"),
        (["conditions=dim"], "conditions.lighting"),
        (["robot=a", "robot=b"], "Keep one"),
        (["started_at=2026-03-01 08:00"], "zone"),
    ],
)
def test_bad_pairs(pairs, message):
    with pytest.raises(InputError, match=message):
        origin_from_pairs(pairs)


def test_set_fields_are_laid_over_an_existing_sidecar(beside):
    old = b"robot: 010\noperator: bo\nconditions: {shift: late}\nepisodes: {1: {day: 2026-03-01}}"
    typed = with_origin(old, origin_from_pairs(["operator=ana", "conditions.lighting=dim"]))
    assert with_origin(typed, Origin()) == typed
    assert list(beside(typed).episodes())[1].origin == Origin(
        task="pick",
        robot="010",
        operator="ana",
        day=date(2026, 3, 1),
        conditions={"shift": "late", "lighting": "dim"},
    )
