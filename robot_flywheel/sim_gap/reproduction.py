"""Whether a release that failed at the site fails in the calibrated simulator too.

Replays show that a simulator moves as the site does. This shows that it holds what went wrong.
"""

from robot_flywheel.calibration.record import Calibration, Reproduction
from robot_flywheel.catalogue.value_model import known_outcomes
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import Job, successes
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context

_FEWEST_OUTCOMES, _FEWEST_FAILURES, _SCENES = 50, 0.15, 100


def reproduction(
    context: Context, simulator: Simulator, calibration: Calibration
) -> Reproduction | None:
    """Of the built-in release that did worst in production, if it failed often enough to tell."""
    data, settings = context.data, context.settings
    success = known_outcomes(data)
    ran = success.groupby(data.catalogue.table["release"][success.index]).agg(["mean", "size"])
    built_in = [one.version for one in context.record.releases if one.kind == "onnx"]
    failures = 1 - ran["mean"][ran["size"].ge(_FEWEST_OUTCOMES) & ran.index.isin(built_in)]
    if not (failures >= _FEWEST_FAILURES).any():
        return None
    version = str(failures.idxmax())
    twin = simulator.calibrated(calibration, settings.calibration.but(aimed_share=0))
    scenes = Scenes.numbered(min(_SCENES, settings.pretrain.episodes), context.seed("reproduction"))
    job = Job(twin.rollout(data.release(version).deployed_in_simulation), twin.draw(scenes))
    (good,) = successes([job], "Checking the calibration")
    return Reproduction(release=version, at_site=failures[version], simulated=1 - good.mean())
