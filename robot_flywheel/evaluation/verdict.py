"""What the gate stores of its ruling."""

from robot_flywheel.evaluation.gate import Ruling
from robot_flywheel.schema import Frozen

VERDICT = "verdict.json"
"""An output of each stage at the site."""


class Verdict(Frozen):
    format_version: int = 1
    ruling: Ruling
    alpha: float
    digests: dict[str, str]
