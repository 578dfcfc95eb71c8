"""Printing a demo's true rates."""

from robot_flywheel.demo.demo import DemoResult
from robot_flywheel.stats.rates import exact_rate


def print_true_rates(result: DemoResult, scenes: int) -> None:
    """Each release's, measured on so many `scenes`, with what its cycle took and concluded."""
    for one in result.releases:
        rate = exact_rate(round(one.true_success * scenes), scenes)
        assert rate
        minutes = one.figures.get("human_minutes")
        then = f", then {minutes:.0f} human minutes: {one.conclusion}" if one.conclusion else ""
        print(f"{one.version}: {rate.value:.1%} ({rate.low:.0%} to {rate.high:.0%}){then}")
