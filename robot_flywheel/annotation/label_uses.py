"""Which labels something in this project would use. Only those are asked for."""

import math

import pandas as pd

from robot_flywheel.catalogue.known_outcomes import doubted
from robot_flywheel.outcomes.success import MEASURED, ROBOT
from robot_flywheel.stage.context import Context
from robot_flywheel.training_set.demonstrations import uses_expert

SMALL_AUDIT = 5


def wants_label(context: Context, rows: pd.DataFrame) -> pd.Series:
    """For each of these rows of the catalogue, whether its label would add anything."""
    data, settings = context.data, context.settings
    marks_keypoints = settings.channels.cameras and context.project.settings.taxonomy.keypoints
    if marks_keypoints or not settings.triage.failures_first:
        return pd.Series(True, rows.index)
    outcomes, shown = data.outcomes.loc[rows.index], rows["purpose"].eq("demonstration")
    # A continuous recording has no one outcome, and its takeovers say where it went wrong.
    watched = rows["takeover_frames"].gt(0).groupby(rows["recording"]).transform("any")
    wanted = _unknown(context, rows) & ~(rows["unsplit"] & watched)
    if _reproduces_failures(context):
        wanted |= ~outcomes["success"].fillna(True).astype(bool) & ~rows["unsplit"]
    if shown.any() and "demonstrations" not in doubted(data):
        return (wanted & ~shown) | rows.index.isin(_without_phases(context, rows.index[shown]))
    return wanted | shown


def audit_size(context: Context, audited: pd.DataFrame, labelling: bool) -> int:
    """The most of these episodes that are worth drawing at random.

    No label overrules the line's check or a takeover. Those are audited only if there is
    `labelling` to do anyway, so that annotators do not see failures alone.
    """
    unknown = _unknown(context, audited)
    logged = int((context.data.outcomes["source"][audited.index].isin([ROBOT]) & ~unknown).sum())
    share = context.settings.triage.audit_share / 2
    checks = min(logged, max(math.ceil(share * logged), SMALL_AUDIT))
    return int(unknown.sum()) + checks or SMALL_AUDIT * labelling


def _unknown(context: Context, rows: pd.DataFrame) -> pd.Series:
    data = context.data
    trusted = MEASURED if "logged outcomes" in doubted(data) else (*MEASURED, ROBOT)
    return ~data.outcomes["source"][rows.index].isin(trusted)


def _reproduces_failures(context: Context) -> bool:
    """Calibration makes failure-targeted scenes from failures whose mode is known."""
    calibration, simulator = context.settings.calibration, context.simulator
    aims = calibration.enabled and calibration.aimed_share
    return bool(aims and simulator and simulator.failure_modes)


def _without_phases(context: Context, demonstrations: pd.Index) -> list[str]:
    """Those that would be multiplied in simulation, if someone marked their phases."""
    simulator = context.simulator
    if not (simulator and simulator.can_follow) or uses_expert(simulator, context.settings):
        return []
    episodes = context.data.catalogue.stream(demonstrations)
    return [one.id for one in episodes if not simulator.segments(one)]
