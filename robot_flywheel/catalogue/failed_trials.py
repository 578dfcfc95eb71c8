"""The trials that a first release failed, which are all there is to learn from until it has run."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.evaluation.plans import REDO, TrialPlan
from robot_flywheel.labels.batch.files import Scene
from robot_flywheel.state.record import Cycle, Record


class FailedTrial(NamedTuple):
    """A row of a trial sheet. It may have no recording."""

    plan: str
    number: int
    """Its place in the plan, or in the sheet if that names scenes of its own. From 1."""
    scene: str | None
    setup: str
    """What the plan said to set up, if anything."""
    slices: tuple[str, ...]
    """The conditions that were staged or noted."""
    task: str = ""


def failed_trials(data: ProjectData, record: Record, cycle: Cycle) -> list[FailedTrial]:
    """In the order they ran. Empty unless the incumbent was on trial alone in the last cycle."""
    earlier = [one for one in record.cycles[: cycle.number - 1] if one.conclusion != "cancelled"]
    if not (earlier and cycle.incumbent):
        return []
    last = earlier[-1]
    if last.incumbent or last.candidate != cycle.incumbent:
        return []
    plans = [*data.plans_of(last, "trials"), *data.plans_of(last, "review")]
    return [trial for plan in plans for trial in _failed_in(plan, data)]


def scenes_to_correct(trials: Sequence[FailedTrial]) -> list[Scene]:
    """Each kind of set-up takes its turn, so that the first few cover them all."""
    kinds = defaultdict(list)
    for trial in trials:
        kinds[trial.task, _setup(trial)].append(scene_to_redo(trial, "The policy failed"))
    return list(filter(None, chain.from_iterable(zip_longest(*kinds.values()))))


def scene_to_redo(trial: FailedTrial, what_happened: str) -> Scene:
    """It gets a name of its own. Under the trial's name, a correction would be held out too."""
    reason = f"{what_happened} trial {trial.number} of {trial.plan}"
    reason += f", in {trial.scene}." if trial.scene else "."
    if setup := _setup(trial):
        reason += f" Its set-up: {setup}."
    reason += " Set it up again, as nearly as you can."
    return Scene(f"{REDO}{trial.plan}-{trial.number:03d}", reason, trial.task)


def _setup(trial: FailedTrial) -> str:
    return "; ".join(filter(None, (trial.setup.rstrip("."), *trial.slices)))


def _failed_in(plan: TrialPlan, data: ProjectData) -> list[FailedTrial]:
    planned = {
        scene.name: (number, scene.setup, scene.task) for number, scene in enumerate(plan.scenes, 1)
    }
    failed = []
    for place, row in enumerate(data.trial_rows(plan.name), 1):
        if row.success is False:
            number, setup, task = planned.get(row.scene or "", (place, "", ""))
            failed.append(FailedTrial(plan.name, number, row.scene, setup, row.slices, task))
    return sorted(failed, key=lambda trial: trial.number)
