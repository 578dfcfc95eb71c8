"""A study's questions, and the strategies that each compares. The first is the baseline."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from robot_flywheel.catalogue.production import CORRECTION_MINUTES, LABEL_MINUTES
from robot_flywheel.config.settings import Settings
from robot_flywheel.study.strategy import Method, Sections, Strategy, merged

PUBLISHED = {"HG-DAgger": "hg-dagger", "IWR": "iwr", "Sirius": "sirius"}
FRACTIONS = (0.2, 0.4, 0.6)
BUDGETS = (10, 40, 160)
DEFAULT = Strategy(name="the default")
NO_REAL_FRAMES: Sections = {"triage": {"correction_budget": 0}, "finetune": {"real_fraction": 0}}
_REAL_ONLY: Sections = {"finetune": {"real_fraction": 1}, "pretrain": {"episodes": 10}}
_UNCHECKED: Sections = {
    "labels": {"experts": [], "overlap_share": 0, "min_agreement": 0, "pause_evidence": 1e9}
}
_CHECKING = 0.95
"""Labels delivered for each one budgeted. Known outcomes need none, and some get two."""


def uncalibrated(settings: Settings) -> Sections:
    """What calibration's replays would cost goes to more simulation and more steps."""
    return {
        "calibration": {"enabled": False},
        "pretrain": {"episodes": round(1.5 * settings.pretrain.episodes)},
        "finetune": {"steps": 2 * settings.finetune.steps},
    }


def changed(name: str, *changes: Sections, cycles: int = 2) -> Strategy:
    return Strategy(name=name, method=Method(then=merged(*changes)), cycles=cycles)


def published(settings: Settings, name: str, real_fraction: float) -> Strategy:
    """With the minutes that the default spends on labels and corrections together."""
    triage = settings.triage
    minutes = _CHECKING * triage.label_budget * LABEL_MINUTES
    minutes += triage.correction_budget * CORRECTION_MINUTES
    own = {"finetune": {"weighting": PUBLISHED[name], "real_fraction": real_fraction}}
    method = Method(then=merged(uncalibrated(settings), own), supervised_minutes=minutes)
    return Strategy(name=f"{name}, {real_fraction:g} real", method=method)


def _simulation(settings: Settings) -> list[Strategy]:
    return [DEFAULT, changed("more simulation", uncalibrated(settings), NO_REAL_FRAMES)]


def _mix(settings: Settings) -> list[Strategy]:
    others = [one for one in FRACTIONS if one != settings.finetune.real_fraction]
    return [
        DEFAULT.but(cycles=1),
        *(
            changed(f"{one:g} real", {"finetune": {"real_fraction": one}}, cycles=1)
            for one in others
        ),
        changed("real only", uncalibrated(settings), _REAL_ONLY, cycles=1),
    ]


def _picks(settings: Settings) -> list[Strategy]:
    return [DEFAULT] + [
        changed(
            f"{name}, {budget}",
            {"triage": {"label_budget": budget, "correction_budget": budget // 2} | how},
        )
        for budget in BUDGETS
        for name, how in (("failures first", {}), ("at random", {"failures_first": False}))
    ]


def _people(settings: Settings) -> list[Strategy]:
    return [DEFAULT] + [
        Strategy(
            name=f"{name}, {'checked' if checks else 'unchecked'}",
            method=Method(people=people, checks=checks, then={} if checks else _UNCHECKED),
        )
        for name, people in (("noisy labels", "noisy"), ("biased corrections", "biased"))
        for checks in (False, True)
    ]


def _wear(settings: Settings) -> list[Strategy]:
    return [
        DEFAULT.but(cycles=8),
        Strategy(name="left alone after two cycles", cycles=8, learns_for=2),
        Strategy(name="never retrained", cycles=8, learns_for=0),
    ]


class Question(NamedTuple):
    title: str
    strategies: Callable[[Settings], list[Strategy]]
    rivals: bool = False
    """Whether the published methods join, once they are tuned."""


QUESTIONS: Mapping[int, Question] = {
    1: Question("Does more simulation close the gap?", _simulation),
    2: Question("Mixed, or real only?", _mix),
    3: Question("Failures first, or random picks?", _picks),
    4: Question("What do bad labels cost, and what do the checks win back?", _people),
    5: Question("The default against published methods", lambda _: [DEFAULT.but(cycles=4)], True),
    6: Question("Eight quarters of wear, with and without retraining", _wear),
}
