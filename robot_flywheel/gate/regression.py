"""The failures that the regression suite sets up again, and when it has shown enough."""

from robot_flywheel.catalogue.rejections import past_rejections
from robot_flywheel.evaluation.gate import Guard
from robot_flywheel.evaluation.regression_suite import PAST_FAILURES, Failure
from robot_flywheel.evaluation.slices import condition_of
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.tasks import production_slices
from robot_flywheel.stage.context import Context
from robot_flywheel.store import folders

_CANNOT_BE_SET_UP = ("robot", "shift")


def past_failures(context: Context) -> list[Failure]:
    """Held-out episodes of earlier cycles. This cycle's have had no chance to be mended."""
    data = context.data
    table = data.catalogue.table
    several = table["task"][table["purpose"].eq("production")].nunique() > 1
    rows = data.catalogue.view("holdout").table
    rows = rows[rows["purpose"].eq("production") & rows["cycle"].lt(context.cycle.number)]
    return [
        Failure(
            row.Index,
            row.cycle,
            row.scene if isinstance(row.scene, str) else None,
            f"episode {row.name} of {row.recording.removeprefix(f'{folders.RECORDINGS}/')}",
            data.consensus[row.Index].failure_mode if row.Index in data.consensus else None,
            row.task if several and isinstance(row.task, str) else "",
        )
        for row in rows.itertuples()
        if not data.judged.get(row.Index, True)
    ]


def vetoed_slices(context: Context) -> dict[str, str]:
    """Each slice still in production that vetoed a rival of the incumbent, to that rival."""
    if not context.settings.evaluation.regression.protect_vetoed:
        return {}
    rejections = past_rejections(context.data, context.record, context.cycle.incumbent)
    running = production_slices(context) if rejections else []
    return {
        name: one.candidate
        for one in rejections
        for name in one.slices
        if name in running and condition_of(name) not in _CANNOT_BE_SET_UP
    }


def guards_if_passed(context: Context, evidence: GateEvidence) -> list[Guard] | None:
    """None while more scenes are needed. It may stop once every protected slice is clear."""
    (plan,), (count,) = evidence.plans("regression"), evidence.tallies("regression")
    protected = {scene.slices[0] for scene in plan.scenes} - {PAST_FAILURES}
    guards = [one for one in evidence.ruling.guards if one.name in {*protected, PAST_FAILURES}]
    clear = all(guard.state == "clear" for guard in guards if guard.name in protected)
    past = sum(PAST_FAILURES in scene.slices for scene in plan.scenes)
    enough = count.complete or (clear and len(count.pairs) >= past and not count.skipped)
    return guards if enough else None
