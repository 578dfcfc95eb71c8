"""Why a choice of training data does not give what it was meant to, in words."""

from collections.abc import Mapping

import pandas as pd

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.config.settings import Settings
from robot_flywheel.config.training import DataChoice
from robot_flywheel.errors import FlywheelError, choices
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.training_set.build import TrainingSet
from robot_flywheel.training_set.sample_weights import driven_by_people, weighted_episodes


def mistake_in(choice: DataChoice, table: pd.DataFrame, cycle: int) -> str | None:
    """What can be told before the cycle has any labels. `table` is the whole catalogue's."""
    if not choice.purposes:
        return f"finetune.data.purposes is empty. {choices('', DataChoice().purposes)}"
    if choice.since_cycle > cycle:
        return (
            f"finetune.data.since_cycle is {choice.since_cycle}, which is after cycle {cycle}. "
            "Lower it, to widen the choice of data."
        )
    robots = sorted(table["robot"].dropna().unique())
    for robot in choice.robots if len(table) else ():
        if robot not in robots:
            return (
                f"finetune.data.robots has {robot!r}, which no recording names. "
                f"{choices(robot, robots)} If it is new, deliver its recordings first."
            )
    return None


def unnarrowed(settings: Settings) -> Settings:
    return settings.but(finetune=settings.finetune.but(data=DataChoice()))


def too_narrow(view: Catalogue, labels: Mapping[str, Consensus], settings: Settings) -> str | None:
    """For a choice that leaves no real frame: the cause, if there are others to train on."""
    choice = settings.finetune.data
    if not any(
        weights.any() for _, weights in weighted_episodes(view, labels, unnarrowed(settings))
    ):
        return None
    narrowing = choice.model_dump(mode="json", exclude_defaults=True)
    said = " and ".join(f"finetune.data.{key} is {value}" for key, value in narrowing.items())
    return f"No real frame is left to train on, since {said}. Widen the choice of data."


class NothingToTrainOn(FlywheelError):
    """The site has taught nothing yet."""

    def __init__(self, detail: str = "") -> None:
        super().__init__(
            f"No demonstration, correction or labelled success is in the training split.{detail}"
        )


class DataMissing(FlywheelError):
    """There is data, and the candidate would lack some that it is meant to have."""


def require_real_data(
    training_set: TrainingSet, settings: Settings, table: pd.DataFrame, cycle: int
) -> None:
    """A simulator alone would give a candidate, but not the one that the settings ask for."""
    if cause := mistake_in(settings.finetune.data, table, cycle):
        raise DataMissing(cause)
    teaches = training_set.calibrated_share or training_set.recorded
    if training_set.real or (teaches and not training_set.real_fraction):
        return
    view = training_set.data.catalogue.view("training")
    if cause := too_narrow(view, training_set.data.labels, settings):
        raise DataMissing(cause)
    driven = driven_by_people(view.table).sum()
    unused = f" The {driven:,} in which a person drove failed, or are excluded."
    alone = " To train on the simulated recordings alone, set finetune.real_fraction: 0."
    raise NothingToTrainOn((unused if driven else "") + alone * bool(training_set.recorded))
