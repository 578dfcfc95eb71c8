"""How much an episode looks like those that failed, learnt from the outcomes that are known.

It judges a whole episode with hindsight. In simulation that ranks failures clearly better than
the value model's last frames do, which cannot see that an episode is about to end.
"""

from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.episodes.tasks import task_key, usual_tasks
from robot_flywheel.triage.pool import Outcomes, Pool
from robot_flywheel.value.forest import CrossFitted, folds_of
from robot_flywheel.value.skill import Skill, group_means, skill_of, too_few

_TREES, _LEAST_LEAF = 40, 2


class Risk(NamedTuple):
    values: Floats | None
    """(N,) 0 to 1, out of fold. 0 in a task where it has no skill, and None if it has none."""
    skill: Skill
    """Over all tasks."""
    outcomes: int = 0

    def describe(self) -> str:
        if self.values is None:
            return f"The score learnt nothing from outcomes: {self.skill.unused}."
        return f"The score learnt from {self.outcomes:,} outcomes."


def learn_risk(pool: Pool, kept_apart: Mask, seed: int) -> Risk:
    """Nothing that is held out, or `kept_apart` to set a threshold, shapes it."""
    known = _outcomes(pool, kept_apart)
    if few := too_few(~known.failed):
        return Risk(None, few)
    rows, folds, failed = known.summaries, folds_of(known.ids, seed), known.failed * 1.0
    rng = np.random.default_rng(seed)
    forest = CrossFitted(rows, failed, folds, _TREES, rng, least_leaf=_LEAST_LEAF)
    predicted = forest.predict(rows, folds)

    usual = {task_key(text): at for at, text in enumerate(usual_tasks(known.tasks))}
    tasks, pool_tasks = (
        np.array([usual.get(task_key(text), len(usual)) for text in texts])
        for texts in (known.tasks, pool.tasks or [None] * len(pool.ids))
    )
    releases = np.unique(known.groups, return_inverse=True)[1]
    base_rate = group_means(failed, releases * (len(usual) + 1) + tasks)

    def skill(at: Mask) -> Skill:
        few = too_few(~known.failed[at])
        return few or skill_of(predicted[at], base_rate[at], failed[at], np.flatnonzero(at))

    by_task = {task: skill(tasks == task) for task in np.unique(tasks)}
    used = [task for task, one in by_task.items() if not one.unused]
    overall = skill(np.ones(len(tasks), bool))
    if not used:
        return Risk(None, Skill(overall.value, by_task[min(by_task)].unused))
    values = forest.predict(pool.signals.summaries, folds_of(pool.ids, seed))
    return Risk(values * np.isin(pool_tasks, used), Skill(overall.value), len(failed))


def _outcomes(pool: Pool, kept_apart: Mask) -> Outcomes:
    """The robot's flag counts only if some episodes have no outcome at all.

    Otherwise the score's use is to find the failures that the flag misses, and learning from the
    flag would hide exactly those. A takeover shows a person's driving, and so teaches nothing.
    """
    usable, has_outcome = ~pool.held_out & ~pool.low_priority, pool.failed | pool.succeeded
    any_source = bool((usable & ~has_outcome).any())
    own = Outcomes(
        pool.ids,
        pool.groups,
        pool.tasks or [None] * len(pool.ids),
        pool.signals.summaries,
        pool.failed,
        pool.checked,
    ).only(usable & has_outcome & ~pool.taken_over & ~kept_apart)
    known = own.after(pool.earlier) if pool.earlier else own
    return known.only(known.checked | any_source)
