"""Why a choice of training data does not give what it was meant to, in words."""

from collections.abc import Mapping

import pandas as pd

from robot_flywheel.errors import choices
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.settings import Settings
from robot_flywheel.project.teaching import weighed
from robot_flywheel.project.training import DataChoice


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
    if not any(weights.any() for _, weights in weighed(view, labels, unnarrowed(settings))):
        return None
    narrowing = choice.model_dump(mode="json", exclude_defaults=True)
    said = " and ".join(f"finetune.data.{key} is {value}" for key, value in narrowing.items())
    return f"No real frame is left to train on, since {said}. Widen the choice of data."
