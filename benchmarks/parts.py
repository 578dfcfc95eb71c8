"""What each part of a cycle's training set is worth. All simulated.

    python -m benchmarks.parts DEMO [DEMO ...] [--cycle 1] [--scenes 500] [--only PART ...]

Each way fine-tunes that cycle's incumbent on the data that the cycle closed with, less its
candidate's own episodes, and runs the same new scenes at the site. "plain" has no calibrated
simulator. Any project of a study's runs serves as a DEMO too.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from robot_flywheel import progress
from robot_flywheel.demo.demo import Setup
from robot_flywheel.demo.true_rates import NOTEBOOK
from robot_flywheel.models.trainer import OnnxCheckpoint, open_trainer
from robot_flywheel.report.past import as_known
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Deployment
from robot_flywheel.training_set import sim_data, successes
from robot_flywheel.training_set.build import TrainingSet, build_training_set
from robot_flywheel.training_set.data import TrainingData


def ways(build: Callable[[], TrainingSet]) -> dict[str, Callable[[], TrainingSet]]:
    whole = build()

    def with_lucky_successes() -> TrainingSet:
        with patch.object(successes, "RELIABLE", 0):
            len(samples := build().real)
        return replace(whole, real=samples)

    def late() -> TrainingSet:
        with patch.object(sim_data, "lead_in", lambda _, scenes: np.zeros(len(scenes), int)):
            len(samples := build().calibrated)
        return replace(whole, calibrated=samples)

    return {
        "all": lambda: whole,
        "no-successes": lambda: whole.without_real("successful"),
        "lucky-successes": with_lucky_successes,
        "no-latency": late,
        "plain": whole.without_calibrated,
        "plain-lucky-successes": lambda: with_lucky_successes().without_calibrated(),
        "plain-no-successes": lambda: whole.without_calibrated().without_real("successful"),
    }


def rates(demo: Path, given: argparse.Namespace) -> Iterator[tuple[str, float]]:
    project = Project(demo)
    setup = Setup.model_validate_json((demo / NOTEBOOK / "setup.json").read_bytes())
    record = project.record()
    then = Deployment(production=record.cycles[given.cycle - 1].incumbent)
    context = as_known(project, record.but(deployment=then), given.cycle, None)
    settings, simulator = context.settings, context.simulator
    start = context.data.release(str(context.cycle.incumbent))
    data = TrainingData.of(context.data, simulator)
    table = data.catalogue.table
    canary = table["release"].isin([context.cycle.candidate])
    data = data._replace(catalogue=replace(data.catalogue, table=table[~canary]))
    trainer = open_trainer(project, context.record, settings, given.cycle)
    site = setup.site.cell_in(given.cycle + 1)
    scenes = site.draw(Scenes.numbered(given.scenes, settings.seed, "parts"))
    build = partial(build_training_set, settings, given.cycle, data, simulator, start)
    for name, way in ways(build).items():
        if given.only and name not in given.only:
            continue
        checkpoint = trainer.train(way(), start, demo).checkpoint
        assert isinstance(checkpoint, OnnxCheckpoint)
        attempts = site.run(partial(OnnxPolicy, checkpoint.graph), scenes, None, False)
        yield name, float(np.mean([one.success for one in attempts]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demos", type=Path, nargs="+")
    parser.add_argument("--cycle", type=int, default=1)
    parser.add_argument("--scenes", type=int, default=500)
    parser.add_argument("--only", nargs="+", default=[])
    given, found = parser.parse_args(), defaultdict(list)
    with progress.silence():
        for demo in given.demos:
            for name, rate in rates(demo, given):
                print(f"{demo}, {name}: {rate:.1%}", flush=True)
                found[name].append(rate)
    for name, each in found.items():
        print(f"| {name} | {np.mean(each):.1%} ({min(each):.1%} to {max(each):.1%}) |")


if __name__ == "__main__":
    main()
