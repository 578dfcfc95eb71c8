"""The settings under which a demo explores."""

from typing import Any

SHIFTS = 5
"""In which a quarter is delivered, so that the flywheel can size exploration and stop it."""
_SHARE, _BUDGET = 0.5, 0.1


def exploring_settings(episodes: int, outcomes_only: bool) -> dict[str, dict[str, Any]]:
    """For a quarter of so many episodes."""
    settings: dict[str, dict[str, Any]] = {
        "exploration": {"share": _SHARE, "budget": max(round(_BUDGET * episodes), 1)},
        # Into the last shift, which leaves room for a few episodes to be set aside.
        "collect": {"min_episodes": episodes - episodes // (2 * SHIFTS)},
    }
    nobody = {"triage": {"label_budget": 0, "correction_budget": 0}}
    return settings | nobody if outcomes_only else settings
