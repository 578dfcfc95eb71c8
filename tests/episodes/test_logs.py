"""Table logs, and the checks that they share with every recording."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.episodes.coverage import coverage, facts_of
from robot_flywheel.episodes.logs import layout
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.errors import InputError
from robot_flywheel.sheets import grids

HEADER = "timestamp,episode,action.x,observation.state.x\n"
CLEAN = HEADER + "0,7,1.5,0.25\n0.1,7,2,0.5\n0.2,9,3,0.75\n0.3,9,4,1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **mapping):
        if isinstance(content, pd.DataFrame):
            write = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}
            getattr(content, write[name.split(".")[1]])(tmp_path / name, index=False)
        else:
            (tmp_path / name).write_text(content)
        recording = open_recording(tmp_path / name, TableMapping(**mapping))
        return recording, list(recording.episodes())

    return read


def steady(frames=40, **columns):
    wave = np.sin(np.arange(frames) / 5)
    usual = {"timestamp": np.arange(frames) / 10, "action.x": wave, "observation.state.x": wave}
    return pd.DataFrame(usual | columns)


def kinds(recording):
    return [(finding.episode, finding.kind, finding.damaging) for finding in recording.findings]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.", "0,").replace("1.5", "1,5"),
        "Monday's log\n\n" + CLEAN.upper().replace("\n", "\r\n\r\n"),
        CLEAN.replace(",7,", ",007,").replace("0.3,9", "0.3,"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(read, text):
    recording, (first, second) = read(text)
    assert (first.index, second.index, recording.channels.fps) == (7, 9, 10)
    assert first.action.tolist() == [[1.5], [2]]
    assert second.observations["observation.state"].tolist() == [[0.75], [1]]
    np.testing.assert_allclose(second.timestamps, [0, 0.1])
    assert not recording.findings and not first.origin.unsplit


def test_grouped_digits_a_typeset_minus_and_an_empty_time(read):
    rows = '-,-,-,-\n0,1,"1,250.5",\N{MINUS SIGN}2\n0.1,1,1,1\n,1,2,2\n0.3,1,3,3\n'
    recording, (episode,) = read(HEADER + rows)
    assert (episode.action[0], episode.observations["observation.state"][0]) == (1250.5, -2)
    np.testing.assert_allclose(episode.timestamps, [0, 0.1, 0.2, 0.3])
    assert kinds(recording) == [(1, "nan", False)]


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.parquet"])
def test_a_mapping_names_columns_units_and_the_marker(read, name):
    times = pd.date_range("2027-01-04 08:00", periods=6, freq="100ms")
    columns = {"When": times, "Start ": [0, 1, 1, 0, 1, 0], "Pos A": range(6), "Cmd": range(6)}
    recording, episodes = read(
        pd.DataFrame(columns | {"Note": "text", "Hand": [False] * 5 + [True]}),
        name,
        time="when",
        marker="Start",
        takeover="hand",
        observations={"state": "*"},
        action="Cmd as a",
        ignore="Note",
        units={"state": "rad"},
    )
    assert recording.channels.observations["observation.state"].units == ("rad",)
    assert recording.channels.action.names == ("a",)
    assert [one.action[:, 0].tolist() for one in episodes] == [[1, 2, 3], [4, 5]]
    assert episodes[1].takeover.tolist() == [False, True]
    assert (str(episodes[0].origin.day), episodes[0].origin.started_at) == ("2027-01-04", None)
    assert kinds(recording) == [(None, "outside_attempts", False)]


def test_two_robots_may_share_a_log_and_their_numbers(read):
    table = steady(8, episode=1, robot=["a", "b"] * 4, timestamp=1.8e9 + np.arange(8) // 2)
    _, episodes = read(table.assign(**{"conditions.object": "can"}))
    assert [(e.origin.robot, e.origin.name, len(e)) for e in episodes] == [
        ("a", "1", 4),
        ("b", "1", 4),
    ]
    assert episodes[0].origin.started_at == datetime.fromtimestamp(1.8e9, UTC)
    spread = coverage(facts_of(one.origin) for one in episodes)
    assert spread["conditions.object"].episodes == {"can": 2}
    assert (spread["operator"].unstated, spread["robot"].balance) == (2, 1)


def test_a_rare_value_is_thin():
    spread = coverage({"operator": name} for name in ["ana"] * 9 + ["bo", None])["operator"]
    assert spread == ({"ana": 9, "bo": 1}, 1, 1 / 9, ["bo"])


def test_a_declared_rate_takes_the_latest_row(read):
    table = steady(10, **{"action.x": range(10)})
    recording, (episode,) = read(table, fps=4)
    assert episode.action[:, 0].tolist() == [0, 2, 5, 7]
    assert episode.origin.unsplit and recording.channels.fps == 4


def test_each_fault_is_named_and_only_damage_costs_an_episode(read):
    table = steady(240, episode=np.arange(240) // 40)
    table.loc[5:6, "action.x"] = np.nan
    table.loc[45:48, "action.x"] = np.nan
    table.loc[140:, "timestamp"] += 5
    table.loc[160:199, "observation.state.x"] = 0.5
    table.iloc[200:, 1:3] = table.iloc[120:160, 1:3].to_numpy()
    recording, episodes = read(table.drop([90, 91]))
    assert [one.index for one in episodes] == [0, 2, 3, 4, 5]
    assert episodes[0].action[6] == episodes[0].action[4]
    assert [one for one in kinds(recording) if one[1] != "uneven_timestamps"] == [
        (0, "nan", False),
        (1, "nan", True),
        (2, "dropped_frames", False),
        (3, "time_gap", False),
        (4, "never_moves", False),
        (5, "duplicate", False),
    ]


def test_one_dead_joint_is_named(read):
    recording, _ = read(steady(**{"action.y": np.arange(40) / 40, "observation.state.y": 0}))
    assert [(f.channel, f.kind) for f in recording.findings] == [
        ("observation.state.y", "never_moves")
    ]


@pytest.mark.parametrize(
    ("text", "mapping", "message"),
    [
        (CLEAN.replace("1.5", "high"), {}, "line 2, column action.x: 'high' is not a number"),
        (CLEAN.replace("1.5", '"1,500"'), {}, "line 2.*may not be a decimal mark"),
        (HEADER + "01/02/2027 08:00,1,1,1\n", {}, "line 2, column timestamp"),
        (CLEAN.replace("timestamp", "t"), {}, "--time"),
        (CLEAN, {"episode": "epsode"}, "Did you mean 'episode'"),
        (CLEAN, {"episode": "action.x"}, "time never advances"),
        ("timestamp,a\n0,1\n", {}, "--observation"),
        (HEADER, {}, "no rows"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, mapping, message):
    with pytest.raises(InputError, match=message):
        read(text, **mapping)


def test_a_log_past_a_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(grids, "MAX_MEGABYTES", 0)
    monkeypatch.setattr(layout, "MAX_VALUES", 100)
    for name in ("log.csv", "log.parquet"):
        with pytest.raises(InputError, match="the limit is"):
            read(steady(), name)


def test_the_ur3_workbook_keeps_every_attempt(data):
    mapping = TableMapping(episode="cycle", observations={"state": "Current_*,Speed_*"})
    episodes = list(open_recording(data / "ur3", mapping).episodes())
    assert (len(episodes), sum(map(len, episodes))) == (249, 7409)
    assert Counter(Counter(one.origin.name for one in episodes).values()) == {1: 231, 2: 9}
    assert episodes[0].observations["observation.state"][0, 0] == np.float32(0.109627604484558)
    assert episodes[0].action.shape[1] == 0


def test_the_so101_logs_show_the_blocked_wrist(data):
    recording = open_recording(data / "so101/logs")
    names = [one.origin.name for one in recording.episodes()]
    assert (len(names), recording.channels.fps) == (31, 50)
    assert [(names[f.episode], f.channel, f.kind) for f in recording.findings] == [
        ("single_joint_wrist_roll", "observation.state.wrist_roll", "blocked"),
        # It falls 0.07 rad short in a small move.
        ("trapezoidal_profile", "observation.state.shoulder_lift", "blocked"),
    ]
