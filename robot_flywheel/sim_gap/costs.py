"""What each gap between the simulator and the site costs, and how that is told."""

import numpy as np
from scipy.stats import norm

from robot_flywheel.calibration.fit_ranges import fleet_of
from robot_flywheel.calibration.gaps import COLUMNS, Gap, GapReport, gaps_between
from robot_flywheel.calibration.ranges import around
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.robot.adapter import CannotRun
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.simulators.rollouts import Job, successes
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import for_simulation

_FEW_SCENES = 24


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


def with_gaps(context: Context, trained: Simulator, report: GapReport) -> GapReport:
    """The incumbent runs the same scenes as it was trained, and with one range as measured.

    Distortions may be many, in a slow simulator. So they move in two groups, in fewer scenes.
    """
    fleet, wrapped = fleet_of(report.robots), report.unmeasured is not None
    gaps = list(gaps_between(trained.ranges, fleet))
    report = report.but(release=context.cycle.incumbent, gaps=gaps)
    moved: dict[str, dict[str, Range]] = {}
    for gap in gaps:
        if gap.measured and gap.covered is False:
            span = around(gap.measured.over(gap.trained), 1, whole=gap.name == LATENCY)
            moved.setdefault(report.priced_as(gap), {})[gap.name] = span
    if not (moved and context.cycle.incumbent):
        return report
    try:
        release = for_simulation(context.data.release(context.cycle.incumbent), trained.pictures)
    except CannotRun:
        return report
    count = _FEW_SCENES if wrapped else SHARD_SIZE
    scenes, policy = Scenes.numbered(count, context.seed("gaps")), release.deployed_in_simulation
    simulators = [
        trained,
        *map(trained.distorted if wrapped else trained.with_ranges, moved.values()),
    ]
    jobs = [Job(one.rollout(policy), one.draw(scenes)) for one in simulators]
    usual, *others = successes(jobs, "Pricing the gaps")
    lost = {
        name: usual.astype(int) - good
        for names, good in zip(moved.values(), others, strict=True)
        for name in names
    }
    priced = [_priced(gap, lost[gap.name]) if gap.name in lost else gap for gap in gaps]
    priced.sort(key=lambda gap: (gap.covered is not False, -(gap.cost or 0)))
    return report.but(gaps=priced, scenes=count)


def _priced(gap: Gap, lost: np.ndarray) -> Gap:
    # One scene more each way, so that no difference at all still has an interval.
    padded = np.append(lost, [-1, 1])
    half = norm.ppf(0.95) * padded.std() / np.sqrt(len(padded))
    return gap.but(cost=lost.mean(), cost_interval=(lost.mean() - half, lost.mean() + half))


def gap_details(report: GapReport) -> dict[str, str]:
    """For the stage's result."""
    costs = {report.priced_as(gap): gap.cost or 0 for gap in report.gaps if gap.covered is False}
    uncovered = [
        f"{name} (it costs {100 * cost:.0f} points)" if cost >= 0.02 else name
        for name, cost in costs.items()
    ]
    return {
        "uncovered": f"Training did not cover {', '.join(uncovered)}." if uncovered else "",
        "limits": " ".join(report.notes()),
    }


def gap_outputs(report: GapReport) -> dict[str, bytes]:
    rows = [COLUMNS, ["---"] * len(COLUMNS), *(gap.cells() for gap in report.gaps)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    outputs = {"gaps.md": f"{table}\n{' '.join(report.notes())}\n".encode()}
    if costs := {
        report.priced_as(one): 100 * one.cost for one in report.gaps if one.cost is not None
    }:
        bars = Series(name="cost", x=list(costs), y=list(costs.values()))
        title = f"What each gap costs {report.release}, in simulation"
        outputs |= Plot(title=title, y_label="Points of success", series=[bars]).as_output("gaps")
    return outputs
