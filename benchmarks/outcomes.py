"""Ways of learning from one quarter's outcomes, with no people. All simulated.

    python -m benchmarks.outcomes DEMO [--scenes 250]

DEMO is the folder of a `demo --outcomes-only`. Each way fine-tunes its first release on the
training split of its first quarter, with the same simulated frames, and runs the same new scenes.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from robot_flywheel import progress
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.demo.demo import Setup
from robot_flywheel.demo.true_rates import NOTEBOOK
from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.episodes.policy import TASK, Decision
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.dataset import dataset_of
from robot_flywheel.models.policy.export import from_checkpoint, to_onnx
from robot_flywheel.models.policy.train import train
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.simulator import simulator_in
from robot_flywheel.state.project import Project
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.improved import improved
from robot_flywheel.training_set.samples import Sample
from robot_flywheel.training_set.sim_data import simulated_samples
from robot_flywheel.value.model import ValueModel

GOOD, BAD = "advantage high", "advantage low"
AHEAD_S, TEMPERATURE, HEAVIEST, HIGH_SHARE = 0.5, 0.2, 20, 0.3


class AsksForGood(OnnxPolicy):
    """As in RECAP. A policy that knows no such task ignores it."""

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        rows = len(next(iter(observations.values())))
        return super().act({**observations, TASK: np.full(rows, GOOD)})


def advantages(episodes: Sequence[Episode], success: Mask, fps: float) -> list[Floats]:
    """For each frame, the rise in the chance of success over the next `AHEAD_S`."""
    values = ValueModel(zip(episodes, success, strict=True), 0).predict(episodes)
    ahead, found = round(AHEAD_S * fps), []
    for episode, value, good in zip(episodes, values, success, strict=True):
        chance = np.full(len(episode), success.mean()) if value.chance is None else value.chance
        found.append(np.r_[chance, [good] * ahead][ahead:] - chance)
    return found


def ways(episodes: Sequence[Episode], success: Mask, fps: float) -> dict[str, list[Sample]]:
    def whole(chosen: Sequence[Episode]) -> list[Sample]:
        return [Sample.whole(one, "autonomous") for one in chosen]

    def with_best_offsets(told: Mask, known: Mask) -> list[Sample]:
        some = [one for one, kept in zip(episodes, known, strict=True) if kept]
        return whole(improved(some, told[known], known[known], fps))

    good = [one for one, succeeded in zip(episodes, success, strict=True) if succeeded]
    usual, rises = np.median([len(one) for one in good]), advantages(episodes, success, fps)
    high, told = np.quantile(np.concatenate(rises), 1 - HIGH_SHARE), []
    for one, rise in zip(episodes, rises, strict=True):
        changes = np.flatnonzero(np.diff(rise > high, prepend=rise[0] <= high)).tolist()
        told.append(one.with_tasks({at: GOOD if rise[at] > high else BAD for at in changes}))
    wrong, missing = np.random.default_rng(0).random((2, len(episodes))) < 0.1
    return {
        "its own successes, with no exploration": whole(
            [one for one in good if not one.origin.perturbation]
        ),
        "all successes": whole(good),
        "the quicker half of them": whole([one for one in good if len(one) <= usual]),
        "advantage weights": [
            Sample(one, np.exp(rise / TEMPERATURE).clip(max=HEAVIEST), "autonomous")
            for one, rise in zip(episodes, rises, strict=True)
        ],
        "advantage conditioning": whole(told),
        "the best offsets": with_best_offsets(success, np.ones_like(success)),
        "the same, a tenth of results wrong and a tenth missing": with_best_offsets(
            success ^ wrong, ~missing
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--scenes", type=int, default=250)
    given = parser.parse_args()
    project = Project(given.demo)
    setup = Setup.model_validate_json((given.demo / NOTEBOOK / "setup.json").read_bytes())
    record, settings, site = project.record(), project.settings, setup.site.cell_in(1)
    stored, simulator = ProjectData(project, record), simulator_in(settings, project.folder)
    assert simulator
    data, channels = TrainingData.of(stored, None), settings.channels
    rows = data.catalogue.view("training").table
    names = [one for one in rows.index[rows["cycle"].eq(1)] if one in data.outcomes]
    names = [one for one in names if rows["release"][one] == "v1"]
    episodes = [
        replace(one, origin=one.origin.but(task=None)) for one in data.catalogue.episodes(names)
    ]
    success = np.array([data.outcomes[one] for one in names])
    first = from_checkpoint(project.objects.get(record.release("v1").checkpoint), channels)
    scenes = site.draw(Scenes.numbered(given.scenes, settings.seed, "ways"))

    def score(name: str, weights: bytes) -> None:
        attempts = site.run(partial(AsksForGood, weights), scenes, None, False)
        print(f"| {name} | {np.mean([one.success for one in attempts]):.1%} |", flush=True)

    with progress.silence():
        score("the first release", to_onnx(first))
        samples = simulated_samples(simulator, settings, settings.seed, data, stored.release("v1"))
        simulated, tuning = dataset_of(samples, channels), settings.finetune
        for name, real in ways(episodes, success, channels.fps).items():
            mix = BatchMix(simulated, dataset_of(real, channels), tuning.real_fraction)
            score(name, to_onnx(train(first, mix, tuning, settings.seed).network))


if __name__ == "__main__":
    main()
