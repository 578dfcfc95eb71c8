"""What a simulator is given to calibrate on, and what it gives back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.gaps import GapReport
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.episodes.episode import Episode


class SiteLogs(NamedTuple):
    fleet: dict[str, list[LoggedEpisode]]
    """By robot, from the training split."""
    validation: list[LoggedEpisode]
    failures: list[LoggedEpisode]
    """Labelled with their modes, to be reproduced."""
    driven: Mapping[str, Sequence[Episode]] = {}
    """By robot: the latest corrections and demonstrations in the training split."""


class Fit(NamedTuple):
    calibration: Calibration
    report: GapReport
    """Without its gaps, which depend on what the incumbent was trained in."""
