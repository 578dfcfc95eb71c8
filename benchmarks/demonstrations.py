"""A first policy for pick-place from ten noisy demonstrations and no expert.

    .venv/bin/python benchmarks/demonstrations.py [--tremor FACTOR] [SEED...]

Seeds from 100 up were used for tuning. The default seeds were not.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from robot_flywheel.annotation.demonstrations import YIELDS
from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.dataset import all_frames
from robot_flywheel.models.policy.export import to_onnx
from robot_flywheel.models.policy.train import train, untrained
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import default_site_file, load_site
from robot_flywheel.sim_site.operators import Operators
from robot_flywheel.simulators.scoring import score_in_simulation
from robot_flywheel.stage.context import Context
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Data
from robot_flywheel.state.transitions import opened
from robot_flywheel.tasks.pretrain import pretrain_in_simulation
from robot_flywheel.training_set.multiply import Yields

CELL = """
from robot_flywheel.cells.pick_place.cell import PickPlace


class Unscripted(PickPlace):
    def expert(self, world):
        raise AssertionError("the expert was asked")
"""


def teleoperated(seed: int, tremor: float) -> list[Episode]:
    """The first ten attempts of the simulated site's operators, failed ones included."""
    site = load_site(default_site_file("pick-place"))
    crew = [one.but(reaction_s=(0, 0), tremor=tremor * one.tremor) for one in site.operators]
    cell, origin = site.cell_in(1), Origin(purpose="demonstration")
    ran = Run(cell, intervener=Operators(crew))(
        cell.draw(Scenes.numbered(10, seed, "demonstrations"))
    )
    return [
        replace(one.episode, origin=origin, reported_success=cell.reported_success(one))
        for one in ran
    ]


def first_cycle(folder: Path, seed: int, episodes: list[Episode]) -> Context:
    """A project with default settings, as its pretrain stage finds it."""
    (folder / "cell.py").write_text(CELL)
    sections = {"simulation": {"cell": "cell.py"}, "pretrain": {"use_expert": False}}
    create_project(folder, seed=seed, **cell_settings("pick-place") | sections)
    project, now = Project(folder), datetime.now(UTC)
    catalogue = Catalogue.load(project.objects, None).add(
        [("ten", episodes)],
        cycle=1,
        purpose="demonstration",
        splits=project.settings.collect.splits,
    )
    record = project.record().but(data=Data(catalogue=catalogue.save()))
    settings = project.objects.put(project.settings.model_dump_json().encode())
    return Context(project, opened(record, settings, now), "pretrain", now)


def measure(seed: int, tremor: float) -> str:
    episodes = teleoperated(seed, tremor)
    with tempfile.TemporaryDirectory() as folder:
        context, began = first_cycle(Path(folder), seed, episodes), time.process_time()
        result = pretrain_in_simulation.fn(context)
        seconds, settings, cell = time.process_time() - began, context.settings, context.simulator
    assert cell
    frames = all_frames(episodes, settings)
    cloned = train(
        untrained(cell.channels, frames, seed), BatchMix(frames), settings.pretrain, seed
    )
    alone = score_in_simulation(
        cell, partial(OnnxPolicy, to_onnx(cloned.network)), settings
    ).success
    yields, figures = Yields.model_validate_json(result.outputs[YIELDS]), result.metrics
    shares = [one.successes / one.attempts for one in yields.sources]
    return (
        f"seed {seed}: {len(shares)} demonstrations multiplied, yield {figures['yield']:.0%} "
        f"({min(shares):.0%} to {max(shares):.0%} by source), {figures['multiplied_episodes']:,} "
        f"episodes, {seconds:.0f} core-seconds; {figures['sim_success_rate']:.1%} of {alone.n} "
        f"simulated scenes, against {alone.value:.1%} by cloning the ten alone"
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--tremor", type=float, default=1, help="a factor on the operators' own")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        print(measure(seed, arguments.tremor), flush=True)


if __name__ == "__main__":
    main()
