"""The `calibrate` stage: fitting a cell to the site's episodes, and checking the fit on others."""

from collections import Counter

from robot_flywheel.calibration.cell_replay import Replays
from robot_flywheel.calibration.failures import reproduce
from robot_flywheel.calibration.fit_ranges import FittedRanges, fit_ranges, prediction_error
from robot_flywheel.calibration.gaps import GapReport, not_randomised
from robot_flywheel.calibration.record import Calibration, JointResidual
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import Fit, SiteLogs
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import Range, Scenes

_KEPT_FAILURES = 400


def fit_cell(
    cell: Cell,
    logs: SiteLogs,
    earlier: Calibration | None,
    settings: CalibrationSettings,
    seed: int,
) -> Fit:
    drawn = cell.draw(Scenes.numbered(1)).values
    if vectors := [name for name, values in drawn.items() if values.ndim > 1]:
        raise Unsupported(f"To be replayed, {vectors[0]} must be one number for each scene.")
    reader = SceneReader(cell)
    if not (reader.shown or reader.hidden):
        raise Unsupported(f"{cell.name} randomises nothing, so has nothing to measure.")
    in_use, known = (earlier.ranges, earlier.robots) if earlier else ({}, {})
    found = fit_ranges(reader, logs.fleet, logs.failures, earlier, settings, seed)

    validation = Replays(reader, logs.validation)
    errors = {
        name: prediction_error(validation, ranges, found.effects)
        for name, ranges in (("before", in_use), ("fitted", found.ranges))
    }
    nothing_hidden = set(found.effects.values()) <= {"noise", "none"}
    adopted = errors["fitted"] < errors["before"] or nothing_hidden
    # What a first frame shows is read, not fitted, so it needs no proof.
    ranges = in_use | {n: span for n, span in found.ranges.items() if adopted or n in reader.shown}
    failures = reproduce(found, ranges) if logs.failures else []
    calibration = Calibration(
        cell=cell.shape,
        robots=known | found.robots if adopted else known,
        shown=reader.shown,
        ranges=ranges,
        usual=found.usual,
        failures=[*(earlier.failures if earlier else ()), *failures][-_KEPT_FAILURES:],
        residual=_residual(found, validation, ranges, errors) if settings.residual else [],
    )
    modes = Counter(str(one.mode) for one in logs.failures)
    report = GapReport(
        release=None,
        gaps=(),
        robots=found.robots,
        not_randomised=not_randomised(cell),
        reproduced={m: (sum(one.mode == m for one in failures), n) for m, n in modes.most_common()},
        validation_error=errors,
        adopted=adopted,
    )
    return Fit(calibration, report)


def _residual(
    found: FittedRanges, validation: Replays, ranges: dict[str, Range], errors: dict[str, float]
) -> list[JointResidual]:
    """It is kept only if it beats physics alone. `errors` gains its own."""
    from robot_flywheel.experimental.residual_dynamics import Residual, learn_residual

    if not (nudges := learn_residual(found.replays, found.evidence.supposed)):
        return []
    physics, residual = min(errors.values()), Residual(validation.cell.model, nudges)
    errors["residual"] = prediction_error(validation, ranges, found.effects, residual)
    return nudges if errors["residual"] < physics else []
