"""What the world model and the context-aware policy are worth.

    .venv/bin/python benchmarks/world.py errors RECORDING
    .venv/bin/python benchmarks/world.py surprise [SEED...]
    .venv/bin/python benchmarks/world.py context [--wide] [SEED...]

`errors` holds out every fourth episode of a real robot's recording. The others run on the
simulated site. Seeds from 100 up were used for tuning. The default seeds were not.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.config.settings import Settings, SplitSettings
from robot_flywheel.config.world_model import WorldModelSettings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.experimental.context_policy import ContextNetwork
from robot_flywheel.experimental.world_model import Tape, open_loop_errors, train_world
from robot_flywheel.experimental.world_model_uses import HORIZONS, surprises
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.dataset import FrameDataset
from robot_flywheel.models.policy.export import to_onnx
from robot_flywheel.models.policy.network import Network
from robot_flywheel.models.policy.train import one_thread, train, untrained
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.rollout import Intervener, Run
from robot_flywheel.sim.scenes import Scenes, widened
from robot_flywheel.sim_site.description import default_site_file, load_site
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell
from robot_flywheel.stats.rates import auroc
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.objects import Objects
from robot_flywheel.training_set.samples import Sample
from robot_flywheel.training_set.sim_data import expert_coaching, expert_episodes
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import score
from robot_flywheel.triage.signals import measure

SITE = load_site(default_site_file("pick-place"))
SITE_SCENES, SIMULATED_SCENES = 1000, 250


def errors(path: Path) -> None:
    recording = open_recording(path)
    episodes, channels = list(recording.episodes()), recording.channels
    held_out = episodes[3::4]
    known = Tape.of([one for one in episodes if one not in held_out], channels)
    model = train_world(channels, known, None, WorldModelSettings().steps, seed=0)
    names = [name for channel in channels.observations.values() for name in channel.names]
    print(f"RMSE x 1000 on {len(held_out)} of {len(episodes)} episodes: all, then", *names)
    for steps in HORIZONS:
        for name, error in open_loop_errors(model, Tape.of(held_out, channels), steps).items():
            each = (f"{1000 * value:7.1f}" for value in (np.sqrt(np.mean(error**2)), *error))
            print(f"{steps:3} steps, {name:18}", *each)


def settings_of(cell: Cell, seed: int) -> Settings:
    return Settings(name="benchmark", job=cell.job, channels=cell.channels, seed=seed)


def frames(episodes: list[Episode], cell: Cell, context: bool) -> FrameDataset:
    return FrameDataset([Sample.whole(one, "expert") for one in episodes], cell.channels, context)


def pretrained(cell: Cell, episodes: list[Episode], seed: int, context: bool) -> Network:
    """As the pretraining stage does it."""
    settings, shown = settings_of(cell, seed), frames(episodes, cell, context)
    training, first = settings.pretrain, settings.pretrain.steps // 3 + 1
    start = untrained(cell.channels, shown, seed)
    draft = train(start, BatchMix(shown), training.but(steps=first), seed).network
    coached = expert_coaching(MujocoCell(cell), to_onnx(draft), settings, seed)
    mix = BatchMix(frames(episodes + coached, cell, context))
    return train(draft, mix, training.but(steps=training.steps - first + 1), seed + 1).network


def ran(
    cell: Cell, network: Network, count: int, seed: int, intervener: Intervener | None = None
) -> list[Attempt]:
    scenes = cell.draw(Scenes.numbered(count, seed, "benchmark"))
    return Run(cell, partial(OnnxPolicy, to_onnx(network)), intervener)(scenes)


def inference_errors(network: ContextNetwork, episodes: list[Episode], cell: Cell) -> str:
    """RMSE over every frame, beside that of always guessing the mean."""
    seen = frames(episodes, cell, context=True)[:]
    with torch.no_grad():
        inferred = network.infer(torch.tensor(seen.windows)).numpy()
    return ", ".join(
        f"{name} {np.sqrt(np.mean((guess - truth) ** 2)):.3f} (guessing {truth.std():.3f})"
        for guess, (name, truth) in zip(inferred.T, seen.scene_values.items(), strict=True)
    )


def context(seed: int, wide: bool) -> None:
    cell = load_cell("pick-place")
    if wide:
        cell = load_cell(cell.name, {n: widened(cell.ranges[n], 0.5) for n in cell.context})
    episodes = expert_episodes(MujocoCell(cell), settings_of(cell, seed), seed)
    for infers in (False, True):
        network = pretrained(cell, episodes, seed, infers)
        simulated = ran(cell, network, SIMULATED_SCENES, seed)
        site = ran(SITE.cell_in(1), network, SITE_SCENES, seed)
        rates = [np.mean([one.success for one in attempts]) for attempts in (simulated, site)]
        print(f"seed {seed}, context {infers!s:5}: simulation {rates[0]:.1%}, site {rates[1]:.1%}")
        if isinstance(network, ContextNetwork):
            print(" ", inference_errors(network, [one.episode for one in simulated], cell))


def catalogue_of(episodes: list[Episode], folder: str) -> Catalogue:
    empty = Catalogue.load(Objects(LocalStore(Path(folder))), None)
    return empty.add([("line", episodes)], cycle=1, purpose="production", splits=SplitSettings())


def surprise_figures(attempts: list[Attempt], settings: Settings) -> dict[str, float | None]:
    """With only the robot's own reports, which add nothing to the scores that are compared."""
    episodes, everyone = [one.episode for one in attempts], np.ones(len(attempts), bool)
    ids, failed = [one.id for one in episodes], np.array([not one.success for one in attempts])
    reported = np.array(list(map(SITE.cell_in(1).reported_success, attempts)), bool)
    with tempfile.TemporaryDirectory() as folder:
        catalogue = catalogue_of(episodes, folder)
        surprise = surprises(settings, settings.seed, catalogue, ids, np.array(ids)[reported])
    without = Pool(
        ids=ids,
        groups=["v1"] * len(ids),
        signals=measure(episodes),
        failed=~reported,
        taken_over=~everyone,
        unnoticed=~everyone,
        succeeded=reported,
        checked=~everyone,
        held_out=catalogue.table["split"].eq("holdout").to_numpy(bool),
        labelled=~everyone,
        auditable=everyone,
        correctable=everyone,
        low_priority=~everyone,
        strata=list(map(str, reported)),
    )
    added = replace(without, signals=without.signals._replace(surprise=surprise))
    rate = settings.triage.false_alarm_rate
    first, second = (score(one, rate, settings.seed).values - ~reported for one in (without, added))
    scores = {"without": first, "with": second, "alone": surprise}
    return {
        f"{kind}, {name}": auroc(values[rows], failed[rows])
        for kind, rows in (("all failures", everyone), ("unreported", reported))
        for name, values in scores.items()
    }


def surprise(seed: int) -> None:
    cell = load_cell("pick-place")
    settings = settings_of(cell, seed)
    network = pretrained(
        cell, expert_episodes(MujocoCell(cell), settings, seed), seed, context=False
    )
    figures = surprise_figures(ran(SITE.cell_in(1), network, SITE_SCENES, seed), settings)
    print(f"seed {seed}, AUROC:", "; ".join(f"{name} {area:.3f}" for name, area in figures.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["errors", "surprise", "context"])
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--wide", action="store_true")
    given = parser.parse_intermixed_args()
    with one_thread():
        for argument in given.arguments or ([] if given.what == "errors" else range(3)):
            if given.what == "errors":
                errors(Path(argument))
            elif given.what == "surprise":
                surprise(int(argument))
            else:
                context(int(argument), given.wide)
