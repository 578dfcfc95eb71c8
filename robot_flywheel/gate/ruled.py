"""Which stage holds the gate's latest ruling on a cycle's candidate."""

from robot_flywheel.evaluation.verdict import VERDICT
from robot_flywheel.stage.figures import metrics_of
from robot_flywheel.state.record import Cycle, Stage

AT_THE_SITE: tuple[Stage, ...] = ("regression", "trials", "canary", "review")


def last_ruled(cycle: Cycle) -> Stage | None:
    ran = ((stage, cycle.stages.get(stage)) for stage in reversed(AT_THE_SITE))
    return next((s for s, one in ran if one and VERDICT in one.outputs and not one.blind), None)


def ruled_on(cycle: Cycle) -> str:
    return "trials and canary" if metrics_of(cycle, "canary").get("canary_pairs") else "trials"
