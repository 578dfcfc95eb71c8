"""Which of a project's episodes the value model learns from."""

from collections.abc import Collection

import pandas as pd

from robot_flywheel.catalogue.known_outcomes import doubted
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.outcomes.success import ROBOT, whole_attempts
from robot_flywheel.value.model import ValueModel


def known_outcomes(data: ProjectData, purposes: Collection[str] = ("production",)) -> pd.Series:
    """Success by episode id, oldest first, for whole attempts that are not held out.

    The robot's own flag does not count while the audits contradict it.
    """
    rows = data.catalogue.view("training", "validation").table
    rows = rows[rows["purpose"].isin(purposes) & whole_attempts(data.catalogue.table)[rows.index]]
    outcomes = data.outcomes.loc[rows.index].dropna()
    if "logged outcomes" in doubted(data):
        outcomes = outcomes[outcomes["source"].ne(ROBOT)]
    return outcomes["success"].astype(bool)


def value_model(data: ProjectData, seed: int) -> ValueModel:
    success = known_outcomes(data)
    outcomes = zip(data.catalogue.stream(success.index), success, strict=True)
    return ValueModel(outcomes, seed, data.channels.observations.keys())
