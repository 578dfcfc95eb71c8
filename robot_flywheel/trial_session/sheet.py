"""A session's answers so far. They are in the store, so any terminal can continue it."""

from collections.abc import Sequence

from pydantic import Field

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.evaluation.plans import TrialPlan, trial_sheet
from robot_flywheel.evaluation.slices import TASK
from robot_flywheel.evaluation.trials import TrialRow, merge, read_trials
from robot_flywheel.inbox.deliveries import InboxScan
from robot_flywheel.inbox.results import outcome_sheets, trials_after
from robot_flywheel.schema import Frozen
from robot_flywheel.sheets.sheet import read_sheet
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.store import folders
from robot_flywheel.store.base import Conflict, Missing
from robot_flywheel.store.selection import read_or_blank


class Draft(Frozen):
    """The current trial. It is not in the sheet yet, where a blank incident would mean none."""

    format_version: int = 1
    trial: int = Field(0, description="Its number from 1, or 0 between trials.")
    robot: str | None = Field(None, description="The robot that it was selected on.")
    token: str = ""
    started: bool = False
    cells: dict[str, str] = {}


class SessionSheet:
    def __init__(self, project: Project, record: Record, plan: TrialPlan) -> None:
        self._store, self._plan = project.store, plan
        self.key = f"{folders.OUTCOMES}/walk-{plan.name}.csv"
        self._draft_key = f"{folders.TRIALS}/{plan.name}/.walk.json"
        self.draft, tag = read_or_blank(self._store, self._draft_key, Draft)
        self._tags = {self._draft_key: tag, self.key: None}
        data = ProjectData(project, record)
        unread = outcome_sheets(scan := InboxScan(project, record, folders.OUTCOMES), data)
        if refused := scan.refused.get(self.key):  # or its trials would be run again
            raise InputError(refused)
        stored = data.trial_rows(plan.name)
        self.rows: Sequence[TrialRow] = trials_after(data, unread).get(plan.name, stored)
        """From every sheet of the plan, as the next `advance` will have them."""
        if any(row.scene is None for row in self.rows) or (self.rows and not self._known()):
            raise InputError(
                f"The trials of {plan.name} were begun in a sheet without the plan's scenes, and "
                "the planned sheet would take its place. Go on in that sheet."
            )
        self._answers = self._own_answers()

    @property
    def done(self) -> set[int]:
        return set(self._known())

    @property
    def delivered(self) -> bool:
        return self._tags[self.key] is not None

    def save(self, draft: Draft) -> None:
        self._swap(self._draft_key, draft.model_dump_json().encode())
        self.draft = draft

    def deliver(self, trial: int, cells: dict[str, str]) -> None:
        """In place of the earlier copy, which it therefore corrects."""
        self._answers[trial] = cells
        data = trial_sheet(self._plan, self._answers)
        self._swap(self.key, data)
        self.rows = merge(self.rows, read_trials(data, self.key, [self._plan])[1])

    def _known(self) -> dict[int, TrialRow]:
        rows = {(row.scene, row.policy): row for row in self.rows if row.success is not None}
        keys = ((scene.name, self._plan.arms[code]) for scene, code in self._plan.trials)
        return {number: rows[key] for number, key in enumerate(keys, 1) if key in rows}

    def _own_answers(self) -> dict[int, dict[str, str]]:
        """Brought up to date, so that the next copy undoes no correction made in another sheet."""
        try:
            data, self._tags[self.key] = self._store.read(self.key)
        except Missing:
            return {}
        where, known = self._store.locate(self.key), self._known()
        read_trials(data, where, [self._plan])  # somebody may have edited it
        numbers = {(scene.name, code): n for n, (scene, code) in enumerate(self._plan.trials, 1)}
        answers = {}
        for row in read_sheet(data, where, ("scene", "policy", "outcome")).rows:
            number = numbers.get((row.text("scene"), row.text("policy")), 0)
            if row.text("outcome") and (latest := known.get(number)):
                cells = {name: row.text(name) for name in (*self._plan.conditions, "note")}
                cells |= {TASK: row.text(TASK)} if row.text(TASK) else {}
                cells |= {kind: "x" * bool(one) for kind, one in latest.incidents._asdict().items()}
                answers[number] = cells | {"outcome": "success" if latest.success else "failure"}
        return answers

    def _swap(self, key: str, data: bytes) -> None:
        try:
            self._tags[key] = self._store.swap(key, data, self._tags[key])
        except Conflict:
            raise FlywheelError(
                f"Somebody else is filling in {self._plan.name}: {self._store.locate(key)} has "
                "changed. Run `flywheel trial` in one place at a time."
            ) from None
