"""Which real episodes teach a policy, and how much each of their frames weighs."""

from collections.abc import Iterator, Mapping

import pandas as pd

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.config.settings import Settings
from robot_flywheel.config.training import DataChoice, FinetuneSettings
from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.training_set.label_weights import frame_weights, segment_boosts, went_well
from robot_flywheel.training_set.published_weights import published_weights


def chosen_rows(table: pd.DataFrame, choice: DataChoice) -> pd.DataFrame:
    """Those of the chosen cycles and robots."""
    table = table[table["cycle"].ge(choice.since_cycle)]
    return table[table["robot"].isin(choice.robots)] if choice.robots else table


def imitates_itself(tuning: FinetuneSettings) -> bool:
    """Whether production that nobody has labelled may train."""
    allowed = tuning.weighting == "labels" and "production" in tuning.data.purposes
    return allowed and tuning.autonomous_weight > 0


def training_episodes(
    view: Catalogue, labels: Mapping[str, Consensus], settings: Settings
) -> list[str]:
    """The episodes in which a person drove, or that a person has judged."""
    table = chosen_rows(view.table, settings.finetune.data)
    table = table[table["purpose"].isin(settings.finetune.data.purposes)]
    vouched = table.index.isin(labels)
    if settings.finetune.weighting != "labels":  # these learn from all that an operator watched
        vouched = table["purpose"].eq("correction")
    useful = table.index[table["takeover_frames"].gt(0) | vouched]
    return [name for name in useful if not (name in labels and labels[name].exclude)]


def weighted_episodes(
    view: Catalogue, labels: Mapping[str, Consensus], settings: Settings
) -> Iterator[tuple[Episode, Floats]]:
    """Each of those with its (T,) weights, as `finetune.weighting` has them, for any trainer."""
    if (weighting := settings.finetune.weighting) == "labels":
        return _weighed_by_labels(view, labels, settings)
    watched = view.episodes(training_episodes(view, labels, settings))
    episodes = [one for one in watched if went_well(one.reported_success, labels.get(one.id))]
    weights = published_weights(weighting, [one.takeover for one in episodes])
    return zip(episodes, weights, strict=True)


def _weighed_by_labels(
    view: Catalogue, labels: Mapping[str, Consensus], settings: Settings
) -> Iterator[tuple[Episode, Floats]]:
    useful, tuning, fps = (
        training_episodes(view, labels, settings),
        settings.finetune,
        settings.channels.fps,
    )
    boosts = segment_boosts([labels[name] for name in useful if name in labels], tuning.balance)
    for name, one in zip(useful, view.stream(useful), strict=True):
        yield one, frame_weights(one, labels.get(name), fps, tuning.autonomous_weight, boosts)


def driven_by_people(table: pd.DataFrame) -> pd.Series:
    """A takeover in exploration mends the offset and not the policy, so it is only a failure."""
    return table["takeover_frames"].gt(0) & table["purpose"].ne("exploration")


def human_frames(
    view: Catalogue, labels: Mapping[str, Consensus], fps: float, most: int | None = None
) -> dict[Episode, Mask]:
    """The frames that a policy's actions are compared with, for each episode that has any.

    With `most`, from no more episodes than that, evenly spaced.
    """
    driven = view.table.index[driven_by_people(view.table)]
    episodes = view.episodes(driven[:: len(driven) // most + 1] if most else driven)
    masks = {one: frame_weights(one, labels.get(one.id), fps, 0) > 0 for one in episodes}
    return {episode: mask for episode, mask in masks.items() if mask.any()}
