"""A simulator's stress suites, and running them."""

import math
from collections.abc import Callable, Mapping

from robot_flywheel.episodes.episode import Mask
from robot_flywheel.errors import InputError, Unsupported
from robot_flywheel.evaluation.offline_settings import StressSettings
from robot_flywheel.evaluation.stress import EDGES, Suite
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import Job, successes
from robot_flywheel.simulators.simulator import Rollout, Simulator


def suites_of(
    simulator: Simulator, settings: StressSettings, episodes: int, seed: int
) -> dict[str, Suite]:
    """The same scenes for every release of a project."""
    count = math.ceil(settings.share * episodes)

    def scenes(name: str) -> Scenes:
        return Scenes.numbered(count, seed, "stress", name)

    own, variants = simulator.hard_scenes(scenes("own")), simulator.physics_variants(settings)
    if not (simulator.ranges or own or variants):
        raise Unsupported(f"{simulator.name} has no parameters or physics to vary.")
    edges = simulator.draw(scenes(EDGES).at_edges())
    beyond = simulator.draw(scenes("beyond").at_edges(settings.beyond))
    suites = {EDGES: Suite(edges), "beyond": Suite(beyond)}
    for name, hard in own.items():
        if name in suites or name in variants or not len(hard):
            raise InputError(
                f"{simulator.name} has a suite {name!r} that is empty or has a built-in "
                "suite's name. Change its `hard_scenes`."
            )
        suites[name] = Suite(hard)
    return suites | dict.fromkeys(variants, Suite(edges, physics=True))


def run_suites(
    simulator: Simulator,
    settings: StressSettings,
    drivers: Mapping[str, Callable[[Simulator], Rollout]],
    suites: Mapping[str, Suite],
) -> dict[str, dict[str, Mask]]:
    """For each driver and suite, success by scene."""
    variants = simulator.physics_variants(settings)
    jobs = {
        (who, name): Job(rollout_in(variants.get(name, simulator)), suite.scenes)
        for who, rollout_in in drivers.items()
        for name, suite in suites.items()
    }
    ran = dict(zip(jobs, successes(list(jobs.values()), "Stress suites"), strict=True))
    return {who: {name: ran[who, name] for name in suites} for who in drivers}
