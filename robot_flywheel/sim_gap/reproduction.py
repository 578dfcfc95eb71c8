"""Whether a release that failed at the site fails in the calibrated simulator too.

Replays show that a simulator moves as the site does. This shows that it holds what went wrong.
"""

from robot_flywheel.calibration.record import Calibration, Reproduction
from robot_flywheel.catalogue.value_model import known_outcomes
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import Job, successes
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context
from robot_flywheel.training_set.sample_weights import chosen_rows

_FEWEST_OUTCOMES, _FEWEST_FAILURES, _SCENES = 50, 0.15, 100
_COVERED = 0.8
"""Of a release's episodes. With fewer outcomes, most are of failures that were picked to label."""


def reproduction(
    context: Context, simulator: Simulator, calibration: Calibration
) -> Reproduction | None:
    """Of the built-in release that did worst in production, if it failed often enough to tell."""
    data, settings = context.data, context.settings
    rows = chosen_rows(data.catalogue.view("training", "validation").table, settings.finetune.data)
    rows = rows[rows["purpose"].eq("production")]
    success = known_outcomes(data).astype(float).reindex(rows.index)
    ran = success.groupby(rows["release"]).agg(["mean", "count", "size"])
    is_fair = ran["count"].ge(_FEWEST_OUTCOMES) & ran["count"].ge(_COVERED * ran["size"])
    built_in = [one.version for one in context.record.releases if one.kind == "onnx"]
    failures = 1 - ran["mean"][is_fair & ran.index.isin(built_in)]
    if not (failures >= _FEWEST_FAILURES).any():
        return None
    version = str(failures.idxmax())
    twin = simulator.calibrated(calibration, settings.calibration.but(aimed_share=0))
    scenes = Scenes.numbered(min(_SCENES, settings.pretrain.episodes), context.seed("reproduction"))
    job = Job(twin.rollout(data.release(version).deployed_in_simulation), twin.draw(scenes))
    (good,) = successes([job], "Checking the calibration")
    return Reproduction(release=version, at_site=failures[version], simulated=1 - good.mean())
