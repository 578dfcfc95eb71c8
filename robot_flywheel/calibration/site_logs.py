"""What a simulator is given to calibrate on, and what it gives back."""

from typing import NamedTuple

from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.gaps import GapReport
from robot_flywheel.calibration.record import Calibration


class SiteLogs(NamedTuple):
    fleet: dict[str, list[LoggedEpisode]]
    """By robot, from the training split."""
    validation: list[LoggedEpisode]
    failures: list[LoggedEpisode]
    """Labelled with their modes, to be reproduced."""


class Fit(NamedTuple):
    calibration: Calibration
    report: GapReport
    """Without its gaps, which depend on what the incumbent was trained in."""
