"""The words that people and machines write for an outcome."""

from collections.abc import Mapping

from robot_flywheel.episodes.episode import Outcome

_WORDS_FOR: dict[Outcome, tuple[str, ...]] = {
    "success": ("success", "succeeded", "ok", "pass", "passed", "yes", "y", "true", "1"),
    "recovered": ("recovered",),
    "failure": ("failure", "fail", "failed", "nok", "timeout", "no", "n", "false", "0"),
    "unknown": ("unknown", "unsure"),
}
OUTCOME_WORDS: Mapping[str, Outcome] = {
    word: outcome for outcome, words in _WORDS_FOR.items() for word in words
}
