"""Which plan the cycle is waiting for, and whether the outcomes so far are enough."""

from collections.abc import Sequence
from posixpath import basename

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.evaluation.plans import TrialPlan
from robot_flywheel.evaluation.trials import TrialRow
from robot_flywheel.services.environment import QUIET, set_defaults
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.steps import current_stage, current_wait


def awaited_name(record: Record) -> str | None:
    wait = current_wait(record)
    return basename(wait.request) if wait and wait.awaited == "trials" and wait.request else None


def awaited_plan(project: Project, record: Record) -> TrialPlan | None:
    name = awaited_name(record)
    return (
        next(one for one in ProjectData(project, record).plans if one.name == name)
        if name
        else None
    )


class _WithNewRows(ProjectData):
    unread: dict[str, tuple[TrialRow, ...]] = {}

    def trial_rows(self, plan: str) -> tuple[TrialRow, ...]:
        return self.unread.get(plan) or super().trial_rows(plan)


class StoppingRule:
    """Runs the waiting stage itself, so it always agrees with `advance`. It stores nothing.

    The test is sequential, so it stays valid when it is checked after every scene.
    """

    def __init__(self, project: Project, record: Record, plan: TrialPlan) -> None:
        self._project, self._record, self._plan = project, record, plan
        self._data = _WithNewRows(project, record)

    def withdrawn(self) -> bool:
        """Whether the cycle has moved on, or was cancelled, since the session began."""
        return awaited_name(self._project.record()) != self._plan.name

    def has_enough(self, rows: Sequence[TrialRow]) -> bool:
        set_defaults(QUIET)
        from robot_flywheel.stage.context import Context
        from robot_flywheel.tasks.regression import judge_regression
        from robot_flywheel.tasks.review import await_owner
        from robot_flywheel.tasks.trials import judge_trials

        cycle = self._record.cycles[-1]
        stage = current_stage(cycle)
        judge = {"regression": judge_regression, "trials": judge_trials, "review": await_owner}
        # Use the stage's last start time, so that a passed deadline does not count as enough.
        context = Context(self._project, self._record, stage, cycle.stages[stage].started_at)
        context.data, self._data.unread = self._data, {self._plan.name: tuple(rows)}
        wait = judge[stage].fn(context).wait
        return wait is None or basename(wait.request or "") != self._plan.name
