"""Fitting the simulator to the site's episodes, and reporting the gaps between them."""

from robot_flywheel.calibration.gaps import GAPS
from robot_flywheel.catalogue.project_data import CALIBRATION
from robot_flywheel.sim_gap.costs import gap_details, gap_outputs, trained_in, with_gaps
from robot_flywheel.sim_gap.logs import site_logs
from robot_flywheel.sim_gap.reproduction import reproduction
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
    report = with_gaps(context, trained_in(context, simulator), report)
    outputs = {GAPS: report.model_dump_json(indent=1).encode()} | gap_outputs(report)
    details = gap_details(report)
    if report.adopted or earlier:
        if found := reproduction(context, simulator, calibration):
            details["reproduction"] = found.describe()
        outputs[CALIBRATION] = calibration.but(reproduction=found).model_dump_json().encode()
    errors = report.validation_error
    error = errors["model" if report.model_adopted else "fitted"]
    robots = ", ".join(report.robots)
    summary = (
        f"The fit to {robots} is {'' if report.adopted else 'not '}adopted: its error on "
        f"validation episodes is {error:.3f}, against {errors['before']:.3f} before."
    )
    if report.unmeasured is not None and not any(errors.values()):
        summary = f"The logs of {robots} show no new delay, gain, bias or noise."
    return Result(
        "done",
        summary,
        code="adopted" if report.adopted else "not adopted",
        details=details,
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
