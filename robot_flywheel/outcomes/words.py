"""What a sheet's outcome means for a success rate."""

from robot_flywheel.episodes.outcome_words import OUTCOME_WORDS
from robot_flywheel.sheets.sheet import Row

_SUCCESS: dict[str, bool | None] = {
    word: None if outcome == "unknown" else outcome == "success"
    for word, outcome in OUTCOME_WORDS.items()
} | dict.fromkeys(("aborted", "abort", "takeover", "timed out"), False)


def succeeded(row: Row) -> bool | None:
    """None if blank or unknown. An attempt that was recovered or cut short is no success."""
    return row.choice("outcome", _SUCCESS)
