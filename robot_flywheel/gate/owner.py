"""What the owner has decided about a cycle's candidate."""

from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import Action, Decision


def decisions_on_candidate(context: Context) -> dict[Action, Decision]:
    """The latest of each kind."""
    return {one.action: one for one in _decisions(context)}


def extensions(context: Context) -> list[int]:
    """How many scenes each extension of the trials adds."""
    return [one.pairs for one in _decisions(context) if one.pairs]


def rolled_back_twin(context: Context) -> str | None:
    """A release with the candidate's weights that was rolled back."""
    record = context.record
    digest = record.release(context.candidate).digest
    return next((one for one in record.rolled_back if record.release(one).digest == digest), None)


def _decisions(context: Context) -> list[Decision]:
    return [one for one in context.record.decisions if one.release == context.candidate]
