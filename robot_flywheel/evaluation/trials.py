"""Reading a filled-in trial sheet: which plan it belongs to, and which pairs count."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.pairs import Pair, Run
from robot_flywheel.evaluation.plans import TRIAL_SHEET, PlannedScene, TrialPlan
from robot_flywheel.evaluation.slices import TASK, condition_of, slices_in, task_slice
from robot_flywheel.outcomes.incidents import Incidents, is_answered, read_incidents
from robot_flywheel.outcomes.words import succeeded
from robot_flywheel.sheets.sheet import Row, read_sheet
from robot_flywheel.stats.order import interleaved, looks_sorted


class TrialRow(NamedTuple):
    scene: str | None
    policy: str
    """The release's version."""
    success: bool | None
    """None where the sheet says that the outcome is unknown."""
    incidents: Incidents = Incidents()
    slices: tuple[str, ...] = ()
    """From the conditions that the operator noted, and a task that is not the plan's."""


class Tally(NamedTuple):
    pairs: list[Pair]
    """Each scene that counts, in the order for the test."""
    trials_run: int
    """Every trial with an outcome, whether or not it counts yet."""
    complete: bool
    skipped: list[int]
    """Numbers of the trials that lack an outcome though a later one has it."""
    beyond: list[Pair]
    """Whole scenes after such a gap. They can veto, and cannot promote."""
    other_task: Sequence[int] = ()
    """Numbers of the trials that did not run their task. Their scenes count only for incidents."""


def read_trials(data: bytes, name: str, plans: Sequence[TrialPlan]) -> tuple[str, list[TrialRow]]:
    """The name of the plan that a sheet belongs to, and its filled rows. Latest plan last."""
    rows = read_sheet(data, name, ("policy", "outcome")).rows
    if not plans:
        raise InputError(f"{name} is a trial sheet, but no trials have been asked for. Remove it.")
    if not any(row.text("outcome") for row in rows):
        raise InputError(f"{name} has no outcome filled in. Write success or failure for a trial.")
    plan = max(reversed(plans), key=lambda plan: _fit(plan, rows))
    scenes = {scene.name.casefold(): scene.name for scene in plan.scenes}
    if plan.incumbent is None and scenes.keys().isdisjoint(_texts(rows, "scene")):
        # Such a sheet grows in place, so it stays with the first plan when trials are extended.
        plan = next(one for one in plans if one.candidate == plan.candidate)
        return plan.name, _read_in_row_order(rows, plan)
    return plan.name, _read_planned(rows, plan, scenes)


def merge(old: Sequence[TrialRow], new: Sequence[TrialRow]) -> list[TrialRow]:
    """A later sheet corrects an earlier one. Without scenes, a trial is known by its position."""
    if any(row.scene is None for row in (*old, *new)):
        return [*new, *(row._replace(scene=None) for row in old[len(new) :])]
    trials: dict[tuple[str, str], TrialRow] = {}
    for row in (*old, *new):
        key = str(row.scene).casefold(), row.policy
        trials[key] = row._replace(incidents=row.incidents.over(trials.get(key, row).incidents))
    return list(trials.values())


def tally(
    plan: TrialPlan,
    rows: Sequence[TrialRow],
    recorded: Mapping[tuple[str, str], Collection[str]] = {},
) -> Tally:
    """The plan's scenes in order, up to the first that lacks an outcome.

    Passing over that scene would reward leaving failures out. Scenes that the plan does not
    name, which only a first release may have, count in row order, unless the planned sheet is
    used too: the two could hold the same trials.

    `recorded` has the tasks of the recordings of a scene, in lower case, and a release.
    """
    filled = [row for row in rows if row.success is not None]
    outcomes = {(row.scene, row.policy): row for row in filled}
    done = [(scene.name, plan.arms[code]) in outcomes for scene, code in plan.trials]
    last = max((number for number, ran in enumerate(done, 1) if ran), default=0)
    skipped = [number for number, ran in enumerate(done[:last], 1) if not ran]
    releases = [release for release in (plan.candidate, plan.incumbent) if release]
    strayed = {
        number: scene.name
        for number, (scene, code) in enumerate(plan.trials, 1)
        if (row := outcomes.get((scene.name, plan.arms[code])))
        and _ran_another_task(scene, row, recorded.get((scene.name.casefold(), row.policy), ()))
    }
    void = set(strayed.values())

    def pair_in(scene: PlannedScene) -> Pair:
        pair = _pair([outcomes[scene.name, release] for release in releases], scene.slices)
        if scene.name in void:
            return Pair(pair.runs, fresh=False)
        # A past failure is no fair sample of its task: the incumbent is known to fail there.
        task = {task_slice(scene.task)} if scene.task and pair.fresh else set()
        return pair._replace(slices=pair.slices | task)

    pairs = list(map(pair_in, plan.scenes[: [*done, False].index(False) // len(releases)]))
    if plan.incumbent is None and not any(done):
        pairs = [_pair([row], ()) for row in _unsorted(filled)]
    beyond = [
        pair_in(scene)._replace(fresh=False)
        for scene in plan.scenes[len(pairs) :]
        if all((scene.name, release) in outcomes for release in releases)
    ]
    return Tally(pairs, len(filled), len(pairs) >= len(plan.scenes), skipped, beyond, [*strayed])


def _ran_another_task(scene: PlannedScene, row: TrialRow, recorded: Collection[str]) -> bool:
    noted = any(condition_of(name) == TASK for name in row.slices)
    unlike = bool(recorded) and task_slice(scene.task) not in map(task_slice, recorded)
    return bool(scene.task) and (noted or unlike)


def _pair(rows: Sequence[TrialRow], staged: Sequence[str]) -> Pair:
    """A condition may be noted on either of a scene's rows."""
    slices = frozenset(staged).union(*(row.slices for row in rows))
    return Pair(tuple(Run(bool(row.success), row.incidents) for row in rows), slices, not staged)


def _unsorted(rows: list[TrialRow]) -> list[TrialRow]:
    outcomes = [bool(row.success) for row in rows]
    if not looks_sorted(outcomes):
        return rows
    kinds = {good: iter([row for row in rows if row.success == good]) for good in (True, False)}
    return [next(kinds[good]) for good in interleaved(outcomes)]


def _texts(rows: Sequence[Row], column: str) -> set[str]:
    return {row.text(column).casefold() for row in rows}


def _fit(plan: TrialPlan, rows: Sequence[Row]) -> tuple[int, ...]:
    """Codes belong to one plan. A regression suite's scenes recur, and so do versions."""
    policies = _texts(rows, "policy")
    return (
        len(policies & plan.arms.keys()),
        not _texts(rows, "scene").isdisjoint(scene.name.casefold() for scene in plan.scenes),
        len(policies & {version.casefold() for version in plan.arms.values()}),
        plan.incumbent is None,
    )


def _release(row: Row, plan: TrialPlan) -> str:
    versions = sorted(plan.arms.values())  # an error lists them, and must not match them to codes
    release = row.choice("policy", plan.arms | {version: version for version in versions})
    if release is None:
        raise row.error("policy", f"it is blank. {choices('', plan.arms)}")
    return release


def _trial(row: Row, scene: str | None, release: str, plan: TrialPlan, task: str = "") -> TrialRow:
    """`task` is what the plan gives that scene."""
    noted = slices_in({name: row.choice(name, plan.values_of(name)) for name in plan.conditions})
    if task and (typed := row.text(TASK)):
        noted |= {task_slice(typed)} - {task_slice(task)}
    return TrialRow(scene, release, succeeded(row), read_incidents(row), tuple(sorted(noted)))


def _read_planned(rows: Sequence[Row], plan: TrialPlan, scenes: dict[str, str]) -> list[TrialRow]:
    trials: dict[tuple[str, str], tuple[int, TrialRow]] = {}
    tasks = {scene.name: scene.task for scene in plan.scenes}
    for row in rows:
        if not is_answered(row):
            continue
        release, typed = _release(row, plan), row.text("scene")
        if (scene := scenes.get(typed.casefold())) is None:
            problem = f"{typed[:80]!r} is not in the plan" if typed else "it is blank or absent"
            raise row.error(
                "scene",
                f"{problem}. Fill in the {TRIAL_SHEET} of {plan.name}, whose scenes run from "
                f"{plan.scenes[0].name} to {plan.scenes[-1].name}.",
            )
        trial = _trial(row, scene, release, plan, tasks[scene])
        line, first = trials.setdefault((scene, release), (row.line, trial))
        if (first.success, first.incidents) != (trial.success, trial.incidents):
            raise row.error(
                "outcome",
                f"line {line} gives {row.text('policy')} another outcome in {scene}. "
                "Keep only the first attempt.",
            )
    return [trial for _, trial in trials.values()]


def _read_in_row_order(rows: Sequence[Row], plan: TrialPlan) -> list[TrialRow]:
    last = max(row.line for row in rows if row.text("outcome"))
    lines: dict[str, int] = {}
    trials = []
    for row in (row for row in rows if row.line <= last):
        release, scene, success = _release(row, plan), row.text("scene"), succeeded(row)
        if success is None:
            raise row.error(
                "outcome", "it is blank or unknown. Fill it in: an aborted trial is a failure."
            )
        if scene and (line := lines.setdefault(scene.casefold(), row.line)) != row.line:
            raise row.error(
                "scene",
                f"{scene[:80]!r} is on line {line} too. Each trial needs a fresh scene: keep "
                "only the first attempt or, if the set-ups differed, name them apart.",
            )
        trials.append(_trial(row, scene or None, release, plan))
    return trials
