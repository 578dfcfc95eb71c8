"""A trial session. It runs until the operator stops, or the cycle has enough trials."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Literal, TypeAlias

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.plans import TrialPlan
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.progress import console
from robot_flywheel.schema import Frozen
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.steps import current_wait
from robot_flywheel.store.selection import ReleaseRef, Trial, check_robot_name
from robot_flywheel.trial_session import prompts
from robot_flywheel.trial_session.prompts import Back, Stop, ask
from robot_flywheel.trial_session.selection import run_on, state_of
from robot_flywheel.trial_session.sheet import Draft, SessionSheet
from robot_flywheel.trial_session.stopping import StoppingRule, awaited_plan

Ending: TypeAlias = Literal["no plan", "stopped", "enough", "complete", "withdrawn"]

_MESSAGES: dict[Ending, str] = {
    "no plan": "The cycle is not waiting for trials. See `flywheel status`.",
    "stopped": "Every answer is saved. Run `flywheel trial` again to continue.",
    "enough": "The cycle needs no more trials of this plan. Run `flywheel advance`.",
    "complete": "The plan is complete. Run `flywheel advance`.",
    "withdrawn": "The cycle has moved on, and needs no more trials of this plan.",
}


class SessionSummary(Frozen):
    ended: Ending
    message: str
    needs_more: bool = False
    plan: str | None = None
    trials: int = 0
    done: int = 0
    sheet: str | None = None


def run_session(
    project: Project, robot: str | None, by_hand: bool, operator: str | None, wait_s: float
) -> SessionSummary:
    robot = check_robot_name(robot) if robot else None
    record = project.record()
    if (plan := awaited_plan(project, record)) is None:
        return SessionSummary(ended="no plan", message=_MESSAGES["no plan"])
    if not (robot or by_hand):
        robot = _only_robot(project, record)
    if (wait := current_wait(record)) and wait.deadline < datetime.now(UTC):
        console.print(
            "The plan's deadline has passed: the next `advance` ends it with what has come.",
            style="yellow",
        )
    session = _Session(project, record, plan, robot, by_hand, operator, wait_s)
    ended, sheet = session.run(), session.sheet
    return SessionSummary(
        ended=ended,
        message=f"{len(sheet.done):,} of {len(plan.trials):,} trials are done. {_MESSAGES[ended]}",
        needs_more=ended == "stopped",
        plan=plan.name,
        trials=len(plan.trials),
        done=len(sheet.done),
        sheet=project.store.locate(sheet.key) if sheet.delivered else None,
    )


def _only_robot(project: Project, record: Record) -> str:
    robots = sorted(set(ProjectData(project, record).catalogue.table["robot"].dropna()))
    if len(robots) != 1:
        raise InputError(
            "Say which robot runs the trials with --robot NAME, or pass --by-hand to select each "
            f"code yourself. {choices('', robots) if robots else ''}".strip()
        )
    return check_robot_name(robots[0])


class _Session:
    def __init__(
        self,
        project: Project,
        record: Record,
        plan: TrialPlan,
        robot: str | None,
        by_hand: bool,
        operator: str | None,
        wait_s: float,
    ) -> None:
        self._store, self._plan, self._trials = project.store, plan, plan.trials
        self._robot, self._by_hand, self._operator, self._wait_s = robot, by_hand, operator, wait_s
        self._arms = {
            code: ReleaseRef(version=version, digest=record.release(version).digest)
            for code, version in plan.arms.items()
        }
        # One path for both policies, so that starting either tells the operator nothing.
        self._link, data = project.scratch / "on-trial", ProjectData(project, record)
        self._checkpoints = {
            code: data.release(version).unpack(project.scratch / "checkpoints")
            for code, version in plan.arms.items()
            if by_hand and record.release(version).kind == "outside"
        }
        self._stopping = StoppingRule(project, record, plan)
        self.sheet = SessionSheet(project, record, plan)
        self._last: int | None = None
        self._ended: Ending = "stopped"

    def run(self) -> Ending:
        console.print(
            f"Plan {self._plan.name}. At any question, `back` corrects your last answers and "
            "`stop` ends the session."
        )
        try:
            while True:
                try:
                    self._step()
                except Back:
                    self._correct()
        except (Stop, KeyboardInterrupt):
            return self._ended
        finally:
            if self._checkpoints:
                self._link.unlink(missing_ok=True)

    def _step(self) -> None:
        sheet, draft = self.sheet, self.sheet.draft
        # A trial that has run gets its outcome before anything else: it is never run again.
        if draft.trial not in sheet.done and (draft.started or self._started_while_away(draft)):
            self._announce(draft.trial, "It has been run, and must not be run again.")
            self._ask_outcome(draft.but(started=True))
            return
        left = [n for n in range(1, len(self._trials) + 1) if n not in sheet.done]
        self._ended = self._ending(left)
        if self._ended == "withdrawn":
            raise Stop
        if self._ended != "stopped":
            ask("No more trials are needed. Press Enter to finish.", prompts.enter)
            raise Stop
        self._ask_outcome(self._run(left[0]))

    def _ending(self, left: list[int]) -> Ending:
        if self._stopping.withdrawn():
            return "withdrawn"
        if not left:
            return "complete"
        between_scenes = left[0] > 1 and self._first_of_scene(left[0])
        return (
            "enough" if between_scenes and self._stopping.has_enough(self.sheet.rows) else "stopped"
        )

    def _started_while_away(self, draft: Draft) -> bool:
        return bool(draft.robot and state_of(self._store, draft.robot, draft.token) == "started")

    def _first_of_scene(self, number: int) -> bool:
        scene, code = self._trials[number - 1]
        return code == scene.order[0]

    def _announce(self, number: int, then: str) -> None:
        scene, code = self._trials[number - 1]
        console.print(
            f"\nTrial {number} of {len(self._trials)}: {scene.name}, {code}", style="bold"
        )
        if scene.task:
            console.print(f"Task: {scene.task}")
        if scene.setup:
            console.print(f"Setup: {scene.setup}")
        console.print(then)

    def _run(self, number: int) -> Draft:
        (scene, code), robot = self._trials[number - 1], self._robot
        if not self._first_of_scene(number):
            self._announce(number, f"Put the scene back as it was before trial {number - 1}.")
        elif scene.slices:
            self._announce(number, "Set the scene up as described.")
        else:
            self._announce(number, "Set up a new scene, unlike any before. Note how it stands.")
        ask("Press Enter when it is set up.", prompts.enter)
        if self._stopping.withdrawn():  # the operator may have been away for hours
            self._ended = "withdrawn"
            raise Stop
        if self._by_hand or robot is None:
            console.print(f"Select {code}, and run it{' with that task' if scene.task else ''}.")
            if folder := self._checkpoints.get(code):
                self._link.unlink(missing_ok=True)
                self._link.symlink_to(folder)
                console.print(f"Until the next trial, its checkpoint is {self._link}")
            return Draft(trial=number, started=True)
        draft = Draft(trial=number, robot=robot, token=uuid.uuid4().hex)
        self.sheet.save(draft)
        trial = Trial(
            token=draft.token,
            scene=scene.name,
            code=code,
            arms=self._arms,
            operator=self._operator,
            task=scene.task or None,
        )
        console.print(f"Selecting {code} on {robot}. Do not start it yet.")
        ready = f"{robot} is ready. Start it."
        run_on(self._store, robot, trial, self._wait_s, lambda: console.print(ready, style="green"))
        return draft.but(started=True)

    def _ask_outcome(self, draft: Draft) -> None:
        """Ask whatever the draft lacks, saving each answer."""
        self.sheet.save(draft)
        while (answer := self._next_answer(draft.trial, draft.cells)) is not None:
            self.sheet.save(draft := draft.but(cells=answer))
        self.sheet.deliver(draft.trial, draft.cells)
        self.sheet.save(Draft())
        self._last = draft.trial

    def _next_answer(self, number: int, cells: dict[str, str]) -> dict[str, str] | None:
        """The cells after one more question, or None if there is none left."""
        if "outcome" not in cells:
            question = "Outcome: [s]uccess, [f]ailure, or [a]borted or taken over?"
            return ask(question, prompts.outcome)
        try:
            if INCIDENTS[0] not in cells:
                question = "Incidents: [c]ollision, [n]ear miss, [d]amage, or Enter for none?"
                return cells | ask(question, prompts.incidents)
            for name in [name for name in self._plan.conditions if name not in cells]:
                known = sorted(self._plan.values_of(name))
                if name == "robot" and self._robot:
                    return cells | {
                        name: self._robot if self._robot.casefold() in known else "other"
                    }
                if self._first_of_scene(number):
                    question = f"The scene's {name}: {', '.join(known)}, or Enter to skip?"
                    return cells | {name: ask(question, partial(prompts.one_of, known))}
        except Back:
            return {}
        return None

    def _correct(self) -> None:
        """Ask the last finished trial's questions again. Its old answers stand until all are in."""
        number = self._last or max(self.sheet.done, default=None)
        if number is None:
            prompts.refuse(InputError("There is no earlier trial to correct."))
            return
        self._announce(number, "Do not run it again. Give its answers as they should be.")
        cells: dict[str, str] = {}
        with suppress(Back):  # a second `back` leaves it as it was
            while (answer := self._next_answer(number, cells)) is not None:
                cells = answer
            self.sheet.deliver(number, cells)
