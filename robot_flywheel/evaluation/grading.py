"""From a release's runs at the site to its level."""

from collections.abc import Sequence

from robot_flywheel.evaluation.levels import Grade, SliceGrade
from robot_flywheel.evaluation.pairs import Pair, Run
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.evaluation.slices import TASK, condition_of, usual_slices
from robot_flywheel.stats.sequential import lower_bound


def grade(
    pairs: Sequence[Pair], source: str, settings: EvaluationSettings, shown_above: float = 0
) -> Grade:
    """The grade of each pair's first policy. Staged scenes count only for their own slices.

    `shown_above` is a bound that the same runs reached earlier, which still holds.
    """
    fresh = [pair.runs[0] for pair in pairs if pair.fresh]
    if not fresh:
        return Grade()
    whole = _grade_of(fresh, settings, shown_above)
    staged = {name for pair in pairs if not pair.fresh for name in pair.slices}
    # A condition that never varied is listed too: the grade holds only for that value.
    constant = frozenset.intersection(*(pair.slices for pair in pairs if pair.fresh))
    constant = frozenset(name for name in constant if condition_of(name) != TASK)  # it is the job
    names = sorted({*usual_slices(pair.slices for pair in pairs), *constant, *staged})
    harm = (
        "collisions and damage were not recorded"
        if whole.harm_high is None
        else f"collisions and damage at most {whole.harm_high:.1%}"
    )
    return Grade(
        level=whole.level,
        reason=f"Success is at least {whole.success_low:.1%} and {harm}, in {whole.n:,} {source}.",
        conditions={
            name: _grade_of([pair.runs[0] for pair in pairs if name in pair.slices], settings)
            for name in names
        },
    )


def _grade_of(runs: Sequence[Run], settings: EvaluationSettings, above: float = 0) -> SliceGrade:
    low = max(above, lower_bound(sum(run.success for run in runs), len(runs), settings.alpha))
    harms = [run.incidents.harm for run in runs if run.incidents.harm is not None]
    if harms:  # a failure that nobody inspected may have done harm
        harms += [True for run in runs if run.incidents.harm is None and not run.success]
    high = 1 - lower_bound(harms.count(False), len(harms), settings.alpha) if harms else None
    level = settings.levels.level(low, high)
    return SliceGrade(level=level, n=len(runs), success_low=low, harm_high=high)
