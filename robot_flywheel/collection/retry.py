"""When a cycle goes on without waiting for new episodes."""

from datetime import datetime

from robot_flywheel.catalogue.failed_trials import failed_trials
from robot_flywheel.models.process import LOG
from robot_flywheel.stage.context import Context


def trials_to_correct(context: Context) -> int:
    """Until a release is proven, its failed trials are data enough for a cycle."""
    if any(one.conclusion == "promoted" for one in context.record.cycles):
        return 0
    return len(failed_trials(context.data, context.record, context.cycle))


def training_failed_at(context: Context) -> datetime | None:
    """When the last cycle's training failed, if for a cause that is mended outside the record."""
    earlier = context.record.cycles[:-1]
    trained = earlier[-1].stages.get("finetune") if earlier else None
    if not (trained and trained.status == "failed"):
        return None
    return (
        trained.ended_at if LOG in trained.outputs or earlier[-1].conclusion == "no data" else None
    )


def worth_another_try(context: Context) -> bool:
    """The last cycle had data and promoted nothing, and someone has mended something since."""
    cycle, earlier = context.cycle, context.record.cycles[:-1]
    return bool(
        earlier
        and not earlier[-1].deploys
        and cycle.before.episodes
        and (cycle.settings, context.record.data.labels)
        != (earlier[-1].settings, cycle.before.labels)
    )
