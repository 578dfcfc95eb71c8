"""Who may settle a doubtful label: an expert, or anyone else who took no part in it."""

from collections.abc import Collection, Sequence

from robot_flywheel.labels.label import UNNAMED, Label
from robot_flywheel.labels.quality.checks import ADJUDICATION


def is_adjudication(batch: str | None) -> bool:
    return (batch or "").casefold().endswith(f"-{ADJUDICATION}")


def rulings(labels: Sequence[Label], experts: Collection[str]) -> set[tuple[str, str]]:
    """The judgements that third parties have signed in an adjudication batch."""
    parties = {label.judgement for label in labels if not is_adjudication(label.batch)}
    labelled = {episode for episode, _ in parties}
    return {
        (episode, signer)
        for episode, signer in {label.judgement for label in labels} - parties
        if episode in labelled and signer not in (*experts, UNNAMED)
    }
