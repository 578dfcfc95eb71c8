"""A made-up site that answers whatever a cycle waits for, for `write.py` and for the tests.

Its robot moves a point, and has no simulator. Every fourth attempt fails. The candidate wins every
trial and every canary pair, unless a tie is asked for.
"""

import csv
import zlib
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import yaml

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.state.project import Project
from tests.support import fill_in, in_process, rows_of

FPS, FRAMES = 10, 12
GAIN = np.array([[1.0, 0.5], [0.0, -1.0]])
"""From state to action."""
MONDAY = datetime(2026, 3, 2, 8, tzinfo=UTC)


def flywheel(folder, *arguments):
    return in_process(*arguments, "--project", folder, "--json").json


def outcome_of(number):
    return "success" if int(number) % 4 else "failure"


def write_table(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def frames_of(number, **columns):
    """The rows of one attempt in a log. Attempts start a minute apart."""
    state = np.random.default_rng(number).uniform(0.1, 0.9, (FRAMES, 2)).round(2)
    start = MONDAY + timedelta(minutes=number)
    return [
        {
            "timestamp": (start + timedelta(seconds=step / FPS)).isoformat("T", "milliseconds"),
            "episode": number,
            "observation.state.x": x,
            "observation.state.y": y,
            "action.a": a,
            "action.b": b,
            **columns,
        }
        for step, (x, y, a, b) in enumerate(np.hstack([state, state @ GAIN]).round(3))
    ]


def write_log(file, attempts, **origin):
    """`attempts` gives each attempt's number its other columns."""
    write_table(file, [row for n, columns in attempts.items() for row in frames_of(n, **columns)])
    file.with_suffix(".origin.yaml").write_text(yaml.safe_dump(origin))


def write_results(file, outcomes):
    write_table(file, [{"episode": n, "outcome": outcome} for n, outcome in outcomes.items()])


def produce(folder, numbers, release):
    name = f"line-{numbers[0]}.csv"
    origin = {"purpose": "production", "robot": "arm-1", "release": release}
    write_log(folder / "inbox/recordings" / name, {n: {} for n in numbers}, **origin)
    write_results(folder / "inbox/outcomes" / name, {n: outcome_of(n) for n in numbers})


def label(folder, request):
    key = rows_of(request.with_name(f"{request.name}-key.csv"))
    numbers, seen = {row["episode"]: row["episode_index"] for row in key}, Counter()
    for_expert = request.name.endswith(("gold", "adjudication"))

    def judge(_, row):
        seen[row["episode"]] += 1
        outcome = outcome_of(numbers[row["episode"]])
        return {
            "annotator": "expert" if for_expert else f"annotator-{seen[row['episode']]}",
            "outcome": outcome,
            "failure_mode": "missed" if outcome == "failure" else "",
        }

    return fill_in(request / "labels.csv", folder / f"inbox/labels/{request.name}.csv", judge)


def correct(folder, request, most=None):
    """One log for each scene that has none yet."""
    for row in rows_of(request / "corrections.csv")[:most]:
        file = folder / f"inbox/recordings/corrections/{row['episode']}.csv"
        if not file.exists():
            number = 10_000 + zlib.crc32(row["episode"].encode()) % 10_000
            columns = {"scene": row["scene"], "takeover": 1, "next.success": 1}
            write_log(file, {number: columns}, purpose="correction", operator="operator-1")


def run_trials(folder, request, tie=False, scenes=None):
    """On the plan's own sheet, with its codes."""
    record = (project := Project(folder)).record()
    (arms,) = (
        plan.arms for plan in ProjectData(project, record).plans if plan.name == request.name
    )

    def judge(number, row):
        won = tie or arms[row["policy"]] == record.open_cycle.candidate
        is_run = scenes is None or number < scenes * len(arms)
        return {"outcome": ("success" if won else "failure") if is_run else ""}

    return fill_in(request / "trials.csv", folder / f"inbox/outcomes/{request.name}.csv", judge)


def run_canary(folder, status, pairs, tie=False):
    first, releases = 1000 + status["episodes"], (status["production"], status["canary"])
    ran = {first + n: releases[n % 2] for n in range(2 * pairs)}
    attempts, name = {n: {"release": release} for n, release in ran.items()}, f"canary-{first}.csv"
    origin = {"purpose": "production", "robot": "arm-1", "canary": True}
    write_log(folder / "inbox/recordings" / name, attempts, **origin)
    won = {n: tie or release == status["canary"] for n, release in ran.items()}
    outcomes = {n: "success" if good else "failure" for n, good in won.items()}
    write_results(folder / "inbox/outcomes" / name, outcomes)


def answer(folder, status):
    """Give the cycle what `status` says that it waits for, and return its next status."""
    awaited, request = status["waiting_for"], status["request"] and Path(status["request"])
    if awaited == "approval":
        in_review = status["stages"][-1]["stage"] == "review"
        decision = ("extend", "--pairs", 30) if in_review else ("approve",)
        return flywheel(folder, *decision, "--who", "owner")
    if awaited == "trials":
        run_trials(folder, request)
    elif awaited == "canary":
        run_canary(folder, status, pairs=25)
    elif awaited in ("labels", "adjudication"):
        label(folder, request)
    elif request:
        correct(folder, request)
    else:
        first = 100 * status["cycle"]
        produce(folder, range(first, first + 20), status["production"])
    return flywheel(folder, "advance")


def finish(folder, status, until=None):
    """Answer every wait until the cycle closes, or waits for `until`."""
    for _ in range(10):
        if status["waiting_for"] in (None, until):
            return status
        status = answer(folder, status)
    raise AssertionError(f"The cycle does not move: {status['message']}")
