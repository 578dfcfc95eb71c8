"""Calibration's estimates of a simulated site's distortions, against the truth.

    .venv/bin/python -m benchmarks.distortion point
    .venv/bin/python -m benchmarks.distortion TASK [SITE_FILE]

`point` is the tests' tiny environment, with ten seeds for each delay. TASK is one of Meta-World's,
such as pick_place, and has no fault without a site file. Its script stands in for the policy.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil
import yaml

from robot_flywheel.calibration.fit_ranges import fleet_of
from robot_flywheel.calibration.gaps import gaps_between
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.simulators.kinds.gymnasium import open_env
from tests.calibration.distorted_sites import logs_of
from tests.envs import point

SEEDS = range(10)


def delays() -> None:
    env = open_env(
        {"cell": f"gymnasium:{point.__file__}:reach", "expert": f"{point.__file__}:expert"}
    )
    for delay in (0, 1, 2, 5):
        found = []
        for seed in SEEDS:
            logs = logs_of(env, point.expert, {"action_delay_steps": delay}, seed, corrections=30)
            found.append(env.calibrate(logs, None, CalibrationSettings(), seed).calibration.ranges)
        right = sum(one.pop("latency_steps", (0, 0)) == (delay, delay) for one in found)
        false = [list(one) for one in found if one]
        print(f"delay {delay}: right in {right} of {len(SEEDS)}. Falsely adopted: {false}")


def meta_world(task: str, faults: dict[str, Any]) -> None:
    tasks = import_module("benchmarks.metaworld_tasks")
    env = open_env(
        {"cell": f"gymnasium:{tasks.__file__}:{task}", "expert": f"{tasks.__file__}:{task}_expert"}
    )
    logs = logs_of(env, getattr(tasks, f"{task}_expert"), faults, 0, 40, corrections=40)
    start = _cpu_seconds()
    _, report = env.calibrate(logs, None, CalibrationSettings(), 0)
    print(f"{task}, {_cpu_seconds() - start:.1f} CPU seconds. The truth: {faults}")
    for gap in gaps_between(env.ranges, fleet_of(report.robots)):
        print(f"  {gap.name}: {gap.cells()[2]}")
    print(f"  Adopted: {report.adopted}.", *report.notes()[1:])


def _cpu_seconds() -> float:
    ours = psutil.Process()
    return sum(sum(one.cpu_times()[:2]) for one in (ours, *ours.children()))


if __name__ == "__main__":
    name, *site = sys.argv[1:]
    if name == "point":
        delays()
    else:
        meta_world(name, yaml.safe_load(Path(site[0]).read_text())["faults"] if site else {})
