"""What a policy would have commanded on recorded production, had it been in charge."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.offline_settings import ActionLimit, ShadowSettings
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.drops import Drop

NOT_FINITE = "not a number"
KINDS = (NOT_FINITE, "out of range", "too large a step")
MOST_LISTED = 10


class Limit(Frozen):
    low: float
    high: float
    step: float
    sources: dict[str, str]
    """For each of those three: the settings, the cell or the recordings."""


class Violations(Frozen):
    frame_share: float
    episodes: tuple[str, ...]
    """Those with any violation."""
    frames: dict[str, dict[str, int]]
    """Kind to action name to frames, where there are any."""

    def clean(self, episodes: Sequence[Episode]) -> Mask:
        return ~np.isin([episode.id for episode in episodes], self.episodes)

    def commonest(self) -> str:
        counts = [(n, name, kind) for kind in self.frames for name, n in self.frames[kind].items()]
        _, name, kind = max(counts)
        return f"{name}: {kind}"


class Disagreement(Frozen):
    """Root-mean-square differences in units of each action's spread, averaged over episodes."""

    overall: float
    by_action: dict[str, float]
    by_slice: dict[str, float]
    most: dict[str, float]
    """The episodes that differ most, worst first."""


class ShadowReport(Frozen):
    format_version: int = 1
    episodes: int
    against: str
    limits: dict[str, Limit]
    candidate: Violations
    incumbent: Violations | None
    clean_episodes: Drop | None
    disagreement: Disagreement | None
    """None if either side gave an action that is not a number."""


class Replayed(NamedTuple):
    episodes: Sequence[Episode]
    names: Sequence[str]
    """Of the action's elements."""

    def violations(self, actions: Sequence[Floats], limits: Mapping[str, Limit]) -> Violations:
        """`actions` is (T, n) for each episode."""
        low, high, step = np.array([(one.low, one.high, one.step) for one in limits.values()]).T
        broken = []
        for action in actions:
            finite = np.isfinite(action)
            known = np.where(finite, action, np.nan)
            change = np.abs(np.diff(known, axis=0, prepend=known[:1]))
            broken.append(np.stack([~finite, (known < low) | (known > high), change > step], 1))
        frames = np.concatenate(broken)
        return Violations(
            frame_share=frames.any(axis=(1, 2)).mean(),
            episodes=[e.id for e, own in zip(self.episodes, broken, strict=True) if own.any()],
            frames={
                kind: {name: n for name, n in zip(self.names, counts.tolist(), strict=True) if n}
                for kind, counts in zip(KINDS, frames.sum(axis=0), strict=True)
                if counts.any()
            },
        )

    def disagreement(
        self,
        ours: Sequence[Floats],
        theirs: Sequence[Floats],
        scale: Floats,
        slices: Mapping[str, Mask],
    ) -> Disagreement | None:
        if not all(np.isfinite(action).all() for action in (*ours, *theirs)):
            return None
        gaps = ((a.astype(float) - b) / scale for a, b in zip(ours, theirs, strict=True))
        squares = np.array([np.mean(gap**2, axis=0) for gap in gaps])
        each = np.sqrt(squares.mean(axis=1))
        return Disagreement(
            overall=each.mean(),
            by_action=dict(zip(self.names, np.sqrt(squares).mean(axis=0), strict=True)),
            by_slice={name: each[members].mean() for name, members in slices.items()},
            most={self.episodes[row].id: each[row] for row in np.argsort(-each)[:MOST_LISTED]},
        )


def check_limit_names(settings: ShadowSettings, names: Sequence[str]) -> None:
    for name in settings.limits:
        if name not in names:
            raise InputError(
                f"evaluation.shadow.limits names {name!r}, which is no action. "
                + choices(name, names)
            )


def limits_for(
    names: Sequence[str],
    settings: ShadowSettings,
    declared: Mapping[str, tuple[float, float]],
    recorded: Sequence[Floats],
) -> dict[str, Limit]:
    """The settings' limits as they stand, else the cell's or those of `recorded`, with slack.

    A network overshoots the ends of a range by a little, which a controller clips.
    """
    check_limit_names(settings, names)
    limits = {}
    for column, name in enumerate(names):
        seen = [actions[:, column] for actions in recorded if np.isfinite(actions).all()]
        every = np.concatenate(seen)
        low, high = declared.get(name) or (float(every.min()), float(every.max()))
        # An action that never moved has no range to take a share of.
        slack = settings.slack * ((high - low) or max(abs(high), 1))
        step = max(np.abs(np.diff(values)).max(initial=0) for values in seen)
        origin = "cell" if name in declared else "recordings"
        given = settings.limits.get(name, ActionLimit()).model_dump(exclude_none=True)
        sources = {"low": origin, "high": origin, "step": "recordings"}
        limits[name] = Limit(
            **{"low": low - slack, "high": high + slack, "step": step + slack} | given,
            sources=sources | dict.fromkeys(given, "settings"),
        )
    return limits


def objections(report: ShadowReport, settings: ShadowSettings) -> list[str]:
    """Why the candidate fails, as sentences. Empty if it passes."""
    found, own, drop = [], report.candidate, report.clean_episodes
    if NOT_FINITE in own.frames:
        found.append("It gives actions that are not numbers.")
    if own.frame_share > settings.max_violation_share:
        found.append(f"That is over the {settings.max_violation_share:.1%} of frames allowed.")
    if drop and drop.p_value < settings.alpha:
        found.append(f"It breaks limits in clearly more episodes than {report.against}.")
    ceiling = settings.max_disagreement
    if ceiling and report.disagreement and report.disagreement.overall > ceiling:
        found.append(f"Its disagreement is over the {ceiling:g} allowed.")
    return found
