"""The scenes to correct after a rejection, so that the next candidate does not repeat it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from robot_flywheel.catalogue.failed_trials import scene_to_redo
from robot_flywheel.catalogue.rejections import Rejection, last_rejection
from robot_flywheel.evaluation.slices import slices_of
from robot_flywheel.labels.batch.files import Scene
from robot_flywheel.stage.context import Context
from robot_flywheel.triage.select import Pick


class Remedy(NamedTuple):
    rejection: Rejection
    trials: list[Scene]
    picks: list[Pick]
    """Production's scenes. Both lists have the most telling first."""

    @property
    def size(self) -> int:
        return len(self.trials) + len(self.picks)

    def within(self, places: int, taken: Collection[str]) -> "Remedy":
        """Trials and production share the places. `taken` are to be corrected already."""
        picks = [pick for pick in self.picks if pick.episode not in taken]
        trials = self.trials[: max(places - len(picks), (places + 1) // 2)]
        return Remedy(self.rejection, trials, picks[: places - len(trials)])

    def added_to(self, picks: list[Pick]) -> list[Pick]:
        """One that was picked for another reason keeps it."""
        by_episode = {pick.episode: pick for pick in picks}
        for pick in self.picks:
            by_episode[pick.episode] = by_episode.get(pick.episode, pick).but(correct=True)
        return list(by_episode.values())

    def describe(self) -> str:
        counts = {
            "trials that it lost": len(self.trials),
            "such scenes from production": len(self.picks),
        }
        asked = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
        return f"{self.rejection.describe()}, so the corrections include {asked}." if asked else ""


def remedy(context: Context, start: int) -> Remedy | None:
    """Every scene that could serve. Episodes are from the catalogue's row `start` on."""
    if (rejection := last_rejection(context.data, context.record)) is None:
        return None
    who = rejection.candidate
    trials = [scene_to_redo(trial, f"{who} went wrong in") for trial in rejection.trials]
    picks = [
        Pick(episode=episode, kind="similar", reason=reason, label=False, correct=True)
        for episode, reason in _episodes(context, rejection, start).items()
    ]
    return Remedy(rejection, trials, picks)


def _episodes(context: Context, rejection: Rejection, start: int) -> dict[str, str]:
    """Its faults in the canary, then the vetoed slices' failures, then their other scenes."""
    data, cycle = context.data, context.cycle
    rows = data.catalogue.table.iloc[max(start, cycle.rows[0]) : cycle.rows[1]]
    # A scene that is held out may judge the next candidate.
    trains = rows.index.isin(data.catalogue.view("training", "validation").table.index)
    alone = rows["takeover_frames"].eq(0) & ~rows["unsplit"]
    rows = rows[trains & alone & rows["purpose"].eq("production")]
    rows = rows.iloc[np.random.default_rng(context.seed("rejection")).permutation(len(rows))]
    why, faults, slices = rejection.describe(), set(rejection.canary_faults), slices_of(rows)
    found = {one: f"{why}, and went wrong here." for one in rows.index if one in faults}
    among = [one for one in rows.index if not slices[one].isdisjoint(rejection.slices)]
    for episode in sorted(among, key=lambda one: data.judged.get(one, True)):
        found.setdefault(episode, f"{why}, and this is such a scene.")
    return found
