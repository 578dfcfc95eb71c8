"""Fitting the simulator to the site's episodes, and reporting the gaps between them."""

from robot_flywheel.calibration.fit_ranges import fleet_of
from robot_flywheel.calibration.gaps import GAPS, gaps_between
from robot_flywheel.catalogue.project_data import CALIBRATION
from robot_flywheel.sim_gap.costs import gap_details, gap_outputs, trained_in, with_costs
from robot_flywheel.sim_gap.logs import site_logs
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def calibrate_simulator(context: Context) -> Result:
    settings, simulator = context.settings.calibration, context.required_simulator()
    if not settings.enabled:
        return Result("skipped", "calibration.enabled is off.", code="disabled")
    logs, earlier = site_logs(context), context.data.calibration(simulator.fingerprint)
    calibration, report = simulator.calibrate(logs, earlier, settings, context.seed("calibrate"))
    trained = trained_in(context, simulator)
    gaps = with_costs(context, trained, gaps_between(trained.ranges, fleet_of(report.robots)))
    report = report.but(release=context.cycle.incumbent, gaps=gaps)
    outputs = {GAPS: report.model_dump_json(indent=1).encode()} | gap_outputs(report)
    if report.adopted or earlier:
        outputs[CALIBRATION] = calibration.model_dump_json().encode()
    errors = report.validation_error
    error = errors["model" if report.model_adopted else "fitted"]
    return Result(
        "done",
        f"The fit to {', '.join(report.robots)} is {'' if report.adopted else 'not '}adopted: its "
        f"error on {len(logs.validation)} validation episodes is {error:.3f}, against "
        f"{errors['before']:.3f} before.",
        code="adopted" if report.adopted else "not adopted",
        details=gap_details(report),
        metrics={
            "adopted": report.adopted,
            "model_adopted": report.model_adopted,
            **{f"validation_error_{name}": one for name, one in errors.items()},
            "uncovered_ranges": sum(gap.covered is False for gap in report.gaps),
            "failures_tried": len(logs.failures),
            "failures_reproduced": sum(count for count, _ in report.reproduced.values()),
            "residual_joints": len(calibration.residual),
        },
        outputs=outputs,
    )
