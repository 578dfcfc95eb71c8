"""What triage takes from the project beyond the cycle's own episodes."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.catalogue.value_model import known_outcomes
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.pack import layout
from robot_flywheel.outcomes.success import ROBOT, among
from robot_flywheel.triage.pool import Outcomes, Pool
from robot_flywheel.triage.signals import measure

_MOST_OUTCOMES, _MOST_MARKS = 2000, 200
"""The latest are kept."""


def with_experience(pool: Pool, data: ProjectData, channels: Collection[str]) -> Pool:
    """With earlier outcomes and annotators' onsets. The pool's signals are of `channels`."""
    return replace(pool, earlier=_earlier(pool, data, channels), onsets=_onsets(data))


def _earlier(pool: Pool, data: ProjectData, channels: Collection[str]) -> Outcomes | None:
    success = known_outcomes(data)
    rows = data.catalogue.table.loc[success.index]
    rows = rows[~among(rows.index, pool.ids) & rows["takeover_frames"].eq(0)].tail(_MOST_OUTCOMES)
    if rows.empty:
        return None
    # The pool may have more channels than the project. Episodes that lack them cannot be compared.
    (first,) = data.catalogue.episodes(pool.ids[:1])
    widths, alike = layout(first.observing(channels)), list[bool]()

    def comparable() -> Iterator[Episode]:
        for episode in (one.observing(channels) for one in data.catalogue.stream(rows.index)):
            alike.append(layout(episode) == widths)
            if alike[-1]:
                yield episode

    signals = measure(comparable())
    if not any(alike):
        return None
    rows = rows[alike]
    return Outcomes(
        ids=rows.index.tolist(),
        groups=rows["release"].fillna("production").tolist(),
        tasks=rows["task"].astype("string").fillna("").tolist(),
        summaries=signals.summaries,
        failed=~success[rows.index].to_numpy(bool),
        checked=data.outcomes["source"][rows.index].ne(ROBOT).to_numpy(bool),
    )


def _onsets(data: ProjectData) -> dict[str, int]:
    rows = data.catalogue.view("training", "validation").table
    rows = rows[rows["purpose"].eq("production") & ~rows["unsplit"]]
    marks = [
        (name, label.onset)
        for name in rows.index[among(rows.index, data.consensus.keys())]
        if (label := data.consensus[name]).outcome in ("failure", "recovered")
        and label.onset is not None
        and not label.exclude
    ]
    return dict(marks[-_MOST_MARKS:])
