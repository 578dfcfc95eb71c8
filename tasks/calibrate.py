"""Real episodes repair the simulator."""

from collections import Counter

import mujoco
import numpy as np
import pandas as pd

from robot_flywheel.calibration.failures import reproduce
from robot_flywheel.calibration.gaps import GAPS, GapReport, gaps_between, not_randomised
from robot_flywheel.calibration.identify import Identified, fleet_of, identify, prediction_error
from robot_flywheel.calibration.reader import Reader
from robot_flywheel.calibration.record import Calibration, Nudge
from robot_flywheel.calibration.replay import Replays, Witness
from robot_flywheel.calibration.residual import Residual, learn_residual
from robot_flywheel.evaluation.conditions import slices_in
from robot_flywheel.project.holdings import CALIBRATION
from robot_flywheel.project.transitions import Result
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import Range, Scenes, seed_of
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.gaps import gap_outputs, told, trained_in, with_costs

_LEAST, _MOST_READ, _VALIDATED = 8, 200, 24
"""Episodes: that a robot needs, whose first frames are read, and that judge a fit."""
_SHORTEST = 8
_NEW_FAILURES, _KEPT_FAILURES = 40, 400
_UNNAMED = "the robot"


@stage_task
def calibrate_cell(context: Context) -> Result:
    settings, cell = context.settings.calibration, context.cell
    if cell is None:
        return Result("skipped", "The project has no simulator.")
    if not settings.enabled:
        return Result("skipped", "calibration.enabled is off.")
    try:
        return _calibrate(context, cell)
    except (ValueError, ArithmeticError, mujoco.FatalError) as error:
        # Replays take a cell far outside its ranges. If it breaks there, the cycle still goes on.
        return Result("skipped", f"Replaying in {cell.name} failed: {error}. It stays as it was.")


def _calibrate(context: Context, cell: Cell) -> Result:
    settings, drawn = context.settings.calibration, cell.draw(Scenes.numbered(1)).values
    if vectors := [name for name, values in drawn.items() if values.ndim > 1]:
        return Result("skipped", f"To be replayed, {vectors[0]} must be one number for each scene.")
    fleet, checks = _fleet(context), _witnesses(context, _fair(context, "validation"), _VALIDATED)
    if not (fleet and checks):
        lack = "A fit needs a validation episode" if fleet else f"No robot has {_LEAST} episodes"
        return Result("skipped", f"{lack} from this cycle. The simulator stays as it was.")
    reader, earlier = Reader(cell), context.held.calibration(cell.shape)
    if not (reader.shown or reader.hidden):
        return Result("skipped", f"{cell.name} randomises nothing, so has nothing to measure.")
    in_use, known = (earlier.ranges, earlier.robots) if earlier else ({}, {})
    tried = _failures(context, cell) if settings.aimed_share else []
    found = identify(reader, fleet, tried, earlier, settings, context.seed("calibrate"))

    validation = Replays(reader, checks)
    errors = {
        name: prediction_error(validation, ranges, found.effects)
        for name, ranges in (("before", in_use), ("fitted", found.ranges))
    }
    adopted = errors["fitted"] < errors["before"] or set(found.effects.values()) <= {
        "noise",
        "none",
    }
    # What a first frame shows is read, not fitted, so it needs no proof.
    ranges = in_use | {n: span for n, span in found.ranges.items() if adopted or n in reader.shown}
    residual = _residual(found, validation, ranges, errors) if settings.residual else []
    failures = reproduce(found, ranges) if tried else []
    kept = [*(earlier.failures if earlier else ()), *failures][-_KEPT_FAILURES:]
    calibration = Calibration(
        cell=cell.shape,
        robots=known | found.robots if adopted else known,
        shown=reader.shown,
        ranges=ranges,
        usual=found.usual,
        failures=kept,
        residual=residual,
    )

    trained = trained_in(context, cell)
    modes = Counter(str(one.mode) for one in tried)
    report = GapReport(
        release=context.cycle.incumbent,
        gaps=with_costs(context, trained, gaps_between(trained.ranges, fleet_of(found.robots))),
        robots=found.robots,
        not_randomised=not_randomised(cell),
        reproduced={m: (sum(one.mode == m for one in failures), n) for m, n in modes.most_common()},
        validation_error=errors,
        adopted=adopted,
    )
    stored = {CALIBRATION: calibration.model_dump_json().encode()} if adopted or earlier else {}
    return Result(
        "done",
        told(report, len(checks)),
        metrics={
            "adopted": adopted,
            **{f"validation_error_{name}": error for name, error in errors.items()},
            "uncovered_ranges": sum(gap.covered is False for gap in report.gaps),
            "failures_tried": len(tried),
            "failures_reproduced": len(failures),
            "residual_joints": len(residual),
        },
        outputs=stored | {GAPS: report.model_dump_json(indent=1).encode()} | gap_outputs(report),
    )


def _fair(context: Context, split: str) -> pd.DataFrame:
    """The cycle's episodes that nobody chose for how they look: excitation first, then by lot."""
    held = context.held
    rows = held.catalogue.view(split).table  # type: ignore[arg-type]
    rows = rows[rows.index.isin(held.catalogue.table.index[context.cycle.rows[0] :])]
    excluded = [name for name, label in held.consensus.items() if label.exclude]
    rows = rows[rows["purpose"].ne("correction") & ~rows["unsplit"] & ~rows.index.isin(excluded)]
    rows, robots = rows[rows["frames"] >= _SHORTEST], context.settings.finetune.data.robots
    rows = rows[rows["robot"].isin(robots)] if robots else rows
    lots = [seed_of(context.seed("witnesses"), name) for name in rows.index]
    return rows.iloc[np.lexsort((lots, rows["purpose"].ne("excitation")))]


def _fleet(context: Context) -> dict[str, list[Witness]]:
    rows = _fair(context, "training")
    most = max(_MOST_READ, context.settings.calibration.episodes_per_robot)
    robots = rows.groupby(rows["robot"].fillna(_UNNAMED))
    return {str(n): _witnesses(context, mine, most) for n, mine in robots if len(mine) >= _LEAST}


def _witnesses(context: Context, rows: pd.DataFrame, most: int) -> list[Witness]:
    return [Witness(one) for one in context.held.seen.episodes(rows.index[:most])]


def _residual(
    found: Identified, validation: Replays, ranges: dict[str, Range], errors: dict[str, float]
) -> list[Nudge]:
    """It is kept only if it beats physics alone. `errors` gains its own."""
    if not (nudges := learn_residual(found.replays, found.evidence.supposed)):
        return []
    physics, residual = min(errors.values()), Residual(validation.cell.model, nudges)
    errors["residual"] = prediction_error(validation, ranges, found.effects, residual)
    return nudges if errors["residual"] < physics else []


def _failures(context: Context, cell: Cell) -> list[Witness]:
    """The cycle's labelled failures, rarest modes first."""
    labels = context.held.consensus
    named = [
        name
        for name in _fair(context, "training").index
        if name in labels
        and labels[name].outcome == "failure"
        and labels[name].failure_mode in cell.failure_modes
    ]
    counts = Counter(labels[name].failure_mode for name in named)
    named = sorted(named, key=lambda name: counts[labels[name].failure_mode])[:_NEW_FAILURES]
    witnesses = []
    for name, episode in zip(named, context.held.seen.episodes(named), strict=True):
        label = labels[name]
        facts = {
            **episode.origin.conditions,
            "material": label.material,
            "lighting": label.lighting,
        }
        witnesses.append(Witness(episode, label.failure_mode, tuple(sorted(slices_in(facts)))))
    return witnesses
