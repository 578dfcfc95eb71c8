"""`flywheel triage` on plain files."""

import csv

import numpy as np
import pytest

from tests.support import flywheel, in_process
from tests.triage.pools import reach


def log(path, episodes):
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["episode", "timestamp", *(f"observation.state.{n}" for n in "abc")])
        for one in episodes:
            frames = zip(one.timestamps, one.observations["observation.state"], strict=True)
            writer.writerows([one.index, time, *state] for time, state in frames)
    return path


def test_a_log_with_no_actions_or_outcomes_is_ranked(tmp_path):
    odd = {7: {"pause": (12, 30)}, 21: {"jolt": 25}}
    episodes = [reach(index, **odd.get(index, {})) for index in range(40)]
    episodes[3].observations["observation.state"][5:20] = float("nan")
    file = log(tmp_path / "shift.csv", episodes)
    answer = flywheel("triage", file, "--budget", 2, "--json").json
    frames = {one["episode"]: one["frame"] for one in answer["queue"]}
    assert frames == pytest.approx({7: 12, 21: 25}, abs=1)
    assert answer["scores"].keys() == {str(index) for index in range(40) if index != 3}
    assert [one["episode"] for one in answer["set_aside"]] == [3]
    text = flywheel("triage", file, "--budget", 2).stdout
    assert "It hesitated for 3.0 s." in text
    assert "has no threshold" in text


def test_a_real_workbook_is_ranked_through_a_mapping(data):
    mapping = ["--time", "Timestamp", "--episode", "cycle", "--observation", "Current_*,Speed_*"]
    answer = flywheel("triage", data / "ur3/dataset.xlsx", *mapping, "--budget", 9, "--json").json
    assert len(answer["scores"]) == 249
    queued = [answer["scores"][str(one["episode"])] for one in answer["queue"]]
    assert queued == sorted(answer["scores"].values(), reverse=True)[:9]
    assert all(one["reason"] for one in answer["queue"])


def test_one_episode_is_queued_with_a_warning(tmp_path):
    assert (
        "nothing to be compared" in flywheel("triage", log(tmp_path / "a.csv", [reach(0)])).stdout
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", 0], "--budget is 0"),
        (["--false-alarm-rate", 5], "between 0 and 1"),
        ([], "has no usable episode"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, options, message):
    damaged = reach(0)
    damaged.observations["observation.state"][5:20] = float("nan")
    file = log(tmp_path / "shift.csv", [damaged])
    assert message in flywheel("triage", file, *options, status=2).stderr


def test_a_log_with_some_outcomes_teaches_the_ranking_of_the_rest(tmp_path):
    """Every other episode is off course, so neither kind is unusual."""
    rows = ["episode,timestamp,ok,observation.state.a,observation.state.b,observation.state.c"]
    for one in (reach(n, 12, jolt=6 if n % 2 else None) for n in range(80)):
        ok = "" if one.index >= 60 else 1 - one.index % 2
        frames = zip(one.timestamps, one.observations["observation.state"], strict=True)
        rows += [",".join(map(str, [one.index, time, ok, *state])) for time, state in frames]
    (file := tmp_path / "shift.csv").write_text("\n".join(rows))
    scores = in_process("triage", file, "--success", "ok", "--json").json["scores"]
    unknown = np.array([scores[str(n)] for n in range(60, 80)])
    assert unknown[1::2].min() > 0.8 > 0.5 > unknown[::2].max()
    assert "learnt from 60 outcomes" in in_process("triage", file, "--success", "ok").stdout
