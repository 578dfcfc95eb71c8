"""What each gap between the simulator and the site costs, and how that is told."""

from collections.abc import Iterable

import numpy as np
from scipy.stats import norm

from robot_flywheel.calibration.gaps import COLUMNS, Gap, GapReport
from robot_flywheel.calibration.ranges import around
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.robot.adapter import CannotRun
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import Job, successes
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import for_simulation


def trained_in(context: Context, simulator: Simulator) -> Simulator:
    """The ordinary scenes that prepared the incumbent for the site."""
    incumbent = context.cycle.incumbent
    made_in = context.record.made_in(incumbent) if incumbent else None
    if made_in is None or made_in.candidate != incumbent:
        return simulator
    then = context.project.settings_of(made_in).calibration
    calibration = context.data.calibration(simulator.fingerprint, up_to=made_in.number)
    trained = made_in.stages.get("finetune")
    left_out = trained and trained.metrics.get("repaired_frames") == 0
    if left_out or not (calibration and then.enabled and then.repaired_share):
        return simulator
    return simulator.calibrated(calibration, then.but(aimed_share=0))


def with_costs(context: Context, trained: Simulator, gaps: Iterable[Gap]) -> list[Gap]:
    """The incumbent runs the same scenes as it was trained, and with one range as measured."""
    gaps, moved = list(gaps), {}
    for gap in gaps:
        if gap.measured and gap.covered is False:
            span = around(gap.measured.over(gap.trained), 1, whole=gap.name == LATENCY)
            moved[gap.name] = trained.with_ranges({gap.name: span})
    if not (moved and context.cycle.incumbent):
        return gaps
    try:
        release = for_simulation(context.data.release(context.cycle.incumbent))
    except CannotRun:
        return gaps
    scenes = Scenes.numbered(SHARD_SIZE, context.seed("gaps"))
    policy = release.deployed_in_simulation
    jobs = [Job(one.rollout(policy), one.draw(scenes)) for one in (trained, *moved.values())]
    usual, *others = successes(jobs, "Pricing the gaps")
    lost = {name: usual.astype(int) - good for name, good in zip(moved, others, strict=True)}
    priced = [_priced(gap, lost[gap.name]) if gap.name in lost else gap for gap in gaps]
    return sorted(priced, key=lambda gap: (gap.covered is not False, -(gap.cost or 0)))


def _priced(gap: Gap, lost: np.ndarray) -> Gap:
    # One scene more each way, so that no difference at all still has an interval.
    padded = np.append(lost, [-1, 1])
    half = norm.ppf(0.95) * padded.std() / np.sqrt(len(padded))
    return gap.but(cost=lost.mean(), cost_interval=(lost.mean() - half, lost.mean() + half))


def gap_details(report: GapReport) -> dict[str, str]:
    """For the stage's result."""
    uncovered = [
        f"{gap.name} (it costs {100 * gap.cost:.0f} points)"
        if gap.cost and gap.cost >= 0.02
        else gap.name
        for gap in report.gaps
        if gap.covered is False
    ]
    return {
        "uncovered": f"Training did not cover {', '.join(uncovered)}." if uncovered else "",
        "limits": " ".join(report.notes()),
    }


def gap_outputs(report: GapReport) -> dict[str, bytes]:
    rows = [COLUMNS, ["---"] * len(COLUMNS), *(gap.cells() for gap in report.gaps)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    outputs = {"gaps.md": f"{table}\n{' '.join(report.notes())}\n".encode()}
    if costs := {gap.name: 100 * gap.cost for gap in report.gaps if gap.cost is not None}:
        bars = Series(name="cost", x=list(costs), y=list(costs.values()))
        title = f"What each gap costs {report.release}, in simulation"
        outputs |= Plot(title=title, y_label="Points of success", series=[bars]).as_output("gaps")
    return outputs
