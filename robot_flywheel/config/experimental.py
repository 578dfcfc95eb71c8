"""The settings that need `robot_flywheel/experimental/`. The loop runs without that folder."""

from importlib.util import find_spec
from operator import attrgetter

from robot_flywheel.config.settings import Settings

_NEED_IT = (
    "pretrain.context",
    "calibration.residual",
    "world_model.imagine",
    "world_model.surprise",
)


def unavailable(settings: Settings) -> list[str]:
    """Those that are on while the folder is absent."""
    wanted = [name for name in _NEED_IT if attrgetter(name)(settings)]
    found = wanted and find_spec("robot_flywheel.experimental")
    return [] if found and found.origin else wanted  # a leftover __pycache__ has no origin
