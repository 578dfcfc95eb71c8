"""The failures that the regression suite sets up again."""

from robot_flywheel.evaluation.regression_suite import Failure
from robot_flywheel.stage.context import Context
from robot_flywheel.store import folders


def past_failures(context: Context) -> list[Failure]:
    """Held-out episodes of earlier cycles. This cycle's have had no chance to be mended."""
    data = context.data
    rows = data.catalogue.view("holdout").table
    rows = rows[rows["purpose"].eq("production") & rows["cycle"].lt(context.cycle.number)]
    return [
        Failure(
            row.Index,
            row.cycle,
            row.scene if isinstance(row.scene, str) else None,
            f"episode {row.name} of {row.recording.removeprefix(f'{folders.RECORDINGS}/')}",
            data.consensus[row.Index].failure_mode if row.Index in data.consensus else None,
        )
        for row in rows.itertuples()
        if not data.judged.get(row.Index, True)
    ]
