"""A second engine, with no expert: panda-gym's pick-and-place, from demonstrations.

    python -m venv /tmp/panda && /tmp/panda/bin/pip install panda-gym
    python -m benchmarks.panda FOLDER /tmp/panda/bin/python [--seed 0] [--cycles 2] [--alone]

A script records the demonstrations in the plain simulator, and stands for the simulated site's
operators. The flywheel is never given it. The first cycle trains v1, and each later one works on
production at the default site. With --alone the site has no operators, as in `demo --env --from`.
"""

import argparse
from pathlib import Path

from benchmarks.true_rates import print_true_rates
from robot_flywheel.demo.demo import Demo, Setup
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_around
from robot_flywheel.simulators.kinds.gymnasium import open_env
from robot_flywheel.store.local import LocalStore

TASK = Path(__file__).resolve().with_name("panda_task.py")
DEMONSTRATIONS, WANDER, TRUE_SCENES = 100, 0.4, 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cycles", type=int, default=2)
    parser.add_argument("--alone", action="store_true")
    given = parser.parse_args()
    simulation = {"cell": f"gymnasium:{TASK}:pick_and_place", "python": given.python}
    with_person = simulation | {"expert": f"{TASK}:scripted"}
    if not (dataset := given.folder / "demonstrations").exists():
        env = open_env(with_person)
        scenes = env.draw(Scenes.numbered(DEMONSTRATIONS, given.seed, "demonstrations"))
        shown = [one.episode for one in env.expert(WANDER)(scenes) if one.success]
        write_lerobot(LocalStore(dataset), "", env.channels, shown, env.job)
    site = site_around(simulation if given.alone else with_person)
    setup = Setup(seed=given.seed, quick=False, site=site)
    demo = Demo(given.folder / "project", setup, dataset, simulation=simulation)
    demo.true_scenes = TRUE_SCENES
    result = demo.run(given.cycles)
    print(f"v1 in simulation: {result.sim_success:.1%}")
    print_true_rates(result, TRUE_SCENES)


if __name__ == "__main__":
    main()
