"""Choosing the site's episodes that calibration learns from and is judged on."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.site_logs import SiteLogs
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import Unsupported
from robot_flywheel.evaluation.slices import slices_in
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.stage.context import Context

_LEAST, _MOST_READ, _VALIDATED = 8, 200, 96
"""Episodes: that a robot needs, whose first frames are read, and that judge a fit.

With 24 judges, a true fit of friction was refused at times. There is no second chance: the next
release no longer slips, so its logs cannot show friction.
"""
_SHORTEST = 8
_NEW_FAILURES, _DRIVEN = 40, 60
_UNNAMED = "the robot"


def site_logs(context: Context) -> SiteLogs:
    """Or `Unsupported`, if the cycle has too few episodes."""
    fleet, checks = _fleet(context), _logged(context, _fair(context, "validation"), _VALIDATED)
    if not (fleet and checks):
        lack = "A fit needs a validation episode" if fleet else f"No robot has {_LEAST} episodes"
        raise Unsupported(f"{lack} from this cycle. The simulator stays as it was.")
    failures = _failures(context) if context.settings.calibration.aimed_share else []
    return SiteLogs(fleet, checks, failures, _driven(context, fleet))


def _usable(context: Context, split: str) -> pd.DataFrame:
    data = context.data
    rows = data.catalogue.view(split).table  # type: ignore[arg-type]
    excluded = [name for name, label in data.consensus.items() if label.exclude]
    rows = rows[~rows["unsplit"] & ~rows.index.isin(excluded) & (rows["frames"] >= _SHORTEST)]
    robots = context.settings.finetune.data.robots
    return rows[rows["robot"].isin(robots)] if robots else rows


def _fair(context: Context, split: str) -> pd.DataFrame:
    """The cycle's episodes that nobody chose for how they look: excitation first, then by lot."""
    rows, new = _usable(context, split), context.data.catalogue.table.index[context.cycle.rows[0] :]
    rows = rows[rows.index.isin(new) & rows["purpose"].ne("correction")]
    lots = [seed_of(context.seed("witnesses"), name) for name in rows.index]
    return rows.iloc[np.lexsort((lots, rows["purpose"].ne("excitation")))]


def _driven(context: Context, robots: Iterable[str]) -> dict[str, list[Episode]]:
    """From any cycle, since a good policy gets few corrections."""
    rows = _usable(context, "training")
    rows = rows[rows["takeover_frames"].gt(0) | rows["purpose"].eq("demonstration")]
    owners, read = rows["robot"].fillna(_UNNAMED), context.data.reencoded.episodes
    return {robot: list(read(rows.index[owners == robot][-_DRIVEN:])) for robot in robots}


def _fleet(context: Context) -> dict[str, list[LoggedEpisode]]:
    rows = _fair(context, "training")
    most = max(_MOST_READ, context.settings.calibration.episodes_per_robot)
    robots = rows.groupby(rows["robot"].fillna(_UNNAMED))
    return {str(n): _logged(context, mine, most) for n, mine in robots if len(mine) >= _LEAST}


def _logged(context: Context, rows: pd.DataFrame, most: int) -> list[LoggedEpisode]:
    return [LoggedEpisode(one) for one in context.data.reencoded.episodes(rows.index[:most])]


def _failures(context: Context) -> list[LoggedEpisode]:
    """The cycle's labelled failures, rarest modes first."""
    labels = context.data.consensus
    modes = context.required_simulator().failure_modes
    named = [
        name
        for name in _fair(context, "training").index
        if name in labels
        and labels[name].outcome == "failure"
        and labels[name].failure_mode in modes
    ]
    counts = Counter(labels[name].failure_mode for name in named)
    named = sorted(named, key=lambda name: counts[labels[name].failure_mode])[:_NEW_FAILURES]
    logged = []
    for name, episode in zip(named, context.data.reencoded.episodes(named), strict=True):
        label = labels[name]
        facts = {
            **episode.origin.conditions,
            "material": label.material,
            "lighting": label.lighting,
        }
        logged.append(LoggedEpisode(episode, label.failure_mode, tuple(sorted(slices_in(facts)))))
    return logged
