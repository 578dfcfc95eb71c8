"""The figures in docs/results.md.

    .venv/bin/python -m benchmarks.calibration so101 DATA/so101 OUT
    .venv/bin/python -m benchmarks.calibration coverage [ROBOTS]

`so101` keeps every fifth run from `flywheel calibrate`, and replays those. It then
cross-validates the residual among the others. `coverage` fits simulated two-joint arms whose
parameters are known.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from robot_flywheel.calibration.export import MODEL
from robot_flywheel.calibration.fit_mjcf import calibrate
from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.mjcf_folder import Replayer
from robot_flywheel.calibration.model import load
from robot_flywheel.calibration.read_logs import read_sources
from robot_flywheel.calibration.residual import learn
from robot_flywheel.calibration.screening import screen
from robot_flywheel.calibration.tracks import Stretch
from tests.calibration.mjcf_robots import GIVEN, arm, logged, waves, write
from tests.support import flywheel


def so101(data: Path, out: Path) -> None:
    logs = sorted((data / "logs").glob("*.csv"))
    held = logs[1::5]
    fit = [log for log in logs if log not in held]
    print(flywheel("calibrate", data / "so101.xml", *fit, "--out", out / "fit").stdout)
    print(f"{os.times().children_user + os.times().children_system:.0f} CPU seconds")
    for name, flags in (("physics", ["--physics-only"]), ("residual", [])):
        flywheel("replay", out / "fit", *held, "--out", out / name, *flags)
        errors = [_arm(out / name / log.name) - _arm(log) for log in held]
        each = ", ".join(f"{_mrad(one):.1f}" for one in errors)
        print(f"{name}: {_mrad(np.vstack(errors)):.1f} mrad on {len(held)} kept-out runs ({each})")
    for name, errors in five_folds(out / "fit", fit).items():
        print(f"{name}: {_mrad(np.vstack(errors)[:, :5]):.1f} mrad in five folds of the others")


def five_folds(folder: Path, logs: list[Path]) -> dict[str, list[np.ndarray]]:
    """Each run's errors, NaN where blocked. Only the residual is learned again for each fold."""
    record, (spec, latency) = Replayer(folder).record, load(folder / MODEL)
    simulator = JointSimulator(spec.compile(), record.wiring, latency)
    simulator.bias[:] = [record.bias[joint] for joint in record.wiring.joints]
    runs = [run for source in read_sources(logs) for run in source.runs]
    tracks, joints, _ = screen(runs, simulator, list(record.wiring.joints))
    stretches = [Stretch.whole(track) for track in tracks]
    physics, errors = simulator.run(stretches), defaultdict(list)
    for fold in range(5):
        rest = [i for i in range(len(stretches)) if i % 5 != fold]
        given = [stretches[i] for i in rest], [physics[i] for i in rest]
        residual = learn(spec, simulator, joints, *given)
        for one in residual.simulated(spec, simulator, stretches[fold::5], physics[fold::5]):
            errors["physics"].append(one.free - one.stretch.known)
            errors["residual"].append(residual.corrected(simulator, one) - one.stretch.known)
    return errors


def _arm(log: Path) -> np.ndarray:
    return np.loadtxt(log, delimiter=",", skiprows=1)[:, 7:12]


def _mrad(errors: np.ndarray) -> float:
    return 1000 * np.sqrt(np.nanmean(errors**2))


def coverage(robots: int, folder: Path) -> None:
    held, exact = defaultdict(list), 0
    (folder / "arm.xml").write_text(arm(GIVEN))
    for seed in range(100, 100 + robots):
        random = np.random.default_rng(seed)
        true = {key: value * 2 ** random.uniform(-1, 1) for key, value in GIVEN.items()}
        true["mass"] = GIVEN["mass"] * random.uniform(0.75, 1.3)
        late, bias, memory = random.integers(5), random.normal(0, 0.01, 2), (0.0, 0.9)[seed % 2]
        commands = waves(seed, 20)
        states = logged(arm(true), commands, late=late, noise=1e-3, memory=memory, seed=seed)
        log = write(folder / "log.csv", commands, states + bias)
        found = calibrate(folder / "arm.xml", read_sources([log])[0].runs).record.parameters
        exact += found["latency"].value == late / 50
        truth = {name: one.nominal for name, one in found.items() if one.nominal is not None}
        truth |= {f"Shoulder.{key}": true[key] for key in ("damping", "friction")}
        truth |= {"elbow.armature": true["armature"], "lower.mass": true["mass"]}
        truth |= {"a.gain": 20 * true["gain"], "Shoulder.bias": bias[0], "elbow.bias": bias[1]}
        for name in truth.keys() - {"latency"}:
            if found[name].identifiable:
                low, high = found[name].interval
                for group in (f"autocorrelation {memory}", name.rpartition(".")[2]):
                    held[group].append(low <= truth[name] <= high)
    print(f"latency exact in {exact} of {robots}. Intervals that hold the truth:")
    for group, each in sorted(held.items()):
        print(f"  {group}: {sum(each)} of {len(each)}")


if __name__ == "__main__":
    if sys.argv[1] == "so101":
        so101(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            coverage(int(sys.argv[2]) if sys.argv[2:] else 20, Path(scratch))
