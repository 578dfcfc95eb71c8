"""Whether a cycle's calibration recovers the ranges of simulated sites that are known.

    .venv/bin/python benchmarks/identification.py DEMO [FIRST_SEED]

DEMO's first release drives. Seeds from 100 up were used for tuning.
"""

import sys
from collections import defaultdict

import numpy as np

from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.fit_ranges import fit_ranges
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.state.project import Project

SITES, EPISODES, PROBES, QUARTERS = 16, 125, 16, 6
READER = SceneReader(load_cell("pick-place"))
DEFAULT = site_for("pick-place")
RELEASE = load_release(Project(sys.argv[1]).store, "v1")


def known_ranges(seed: int) -> dict[str, tuple[float, float]]:
    rng = np.random.default_rng(seed)
    friction, noise, latency = rng.uniform(0.35, 0.75), rng.uniform(2e-4, 8e-4), rng.integers(3)
    return {
        "pad_friction": (friction, friction * rng.uniform(1.1, 1.5)),
        "sensor_noise_m": (noise, noise * rng.uniform(1.5, 2.2)),
        "latency_steps": (int(latency), int(latency + rng.integers(2))),
        "mass_kg": (rng.uniform(0.06, 0.2), rng.uniform(0.4, 0.65)),
    }


def measure(faults: dict, probes: int, seed: int, quarter: int = 1, earlier=None):
    """Only the episodes pass from the site to the calibration."""
    site = DEFAULT.but(faults=faults).cell_in(quarter)

    def probing(cell, world, proposed):
        action = site.probe(world, proposed)
        return Intervention(action, action, np.zeros(len(world), bool))

    ran = []
    for intervener, count in ((probing, probes), (None, EPISODES)):
        scenes = site.draw(Scenes.numbered(count, seed, quarter, count))
        ran += Run(site, RELEASE.policy, intervener)(scenes)
    fleet = {"robot": [LoggedEpisode(one.episode) for one in ran]}
    return site, fit_ranges(READER, fleet, [], earlier, CalibrationSettings(), seed)


def recovery(title: str, others: dict, probes: int, seeds: range) -> None:
    held, asked = defaultdict(list), 2 * len(seeds)
    for seed in seeds:
        site, found = measure(others | {"ranges": known_ranges(seed)}, probes, seed)
        for name, measured in found.robots["robot"].items():
            for end, truth in zip((measured.low, measured.high), site.ranges[name], strict=True):
                if end.determined:
                    held[name].append(end.interval[0] <= truth <= end.interval[1])
    print(f"{title}: intervals that hold the truth, of the ends called determined, of {asked}")
    for name, hits in held.items():
        print(f"  {name:16} {sum(hits)} of {len(hits)}")
    print(f"  in all {np.mean([hit for hits in held.values() for hit in hits]):.1%}", flush=True)


def wear(seed: int) -> None:
    faults, earlier = {"ranges": {"pad_friction": (0.6, 0.75)}, "pad_wear_per_quarter": 0.05}, None
    for quarter in range(1, QUARTERS + 1):
        _, found = measure(faults, PROBES, seed, quarter, earlier)
        facts = {"robots": found.robots, "ranges": found.ranges, "usual": {}}
        earlier = Calibration(cell="", shown=(), **facts)
        truth = np.array([0.6, 0.75]) * 0.95 ** (quarter - 1)
        measured = np.round(found.ranges["pad_friction"], 3)
        print(f"quarter {quarter}: friction {measured}, truly {truth.round(3)}")


def main() -> None:
    first = int(sys.argv[2]) if sys.argv[2:] else 0
    seeds = range(first, first + SITES)
    recovery("Faults that the cell can express", {}, 0, seeds)
    recovery("The same, with excitation", {}, PROBES, seeds)
    recovery("With the default site's other faults too", DEFAULT.faults, 0, seeds)
    wear(first)


if __name__ == "__main__":
    main()
