"""What runs now, what is waiting and what was undone. Every screen opens with this one account."""

from datetime import datetime

from pydantic import Field

from robot_flywheel.evaluation.levels import Level
from robot_flywheel.schema import Frozen
from robot_flywheel.state.message import Code
from robot_flywheel.state.record import FLYWHEEL, Action, Awaited, Cycle, Decision, Record
from robot_flywheel.state.steps import waiting_stage

_UNDOES: dict[Action, tuple[Action, ...]] = {
    "rollback": ("approve", "override", "promote", "register", "restore"),
    "restore": ("rollback", "reject"),
}
_DONE: dict[Action, str] = {
    "promote": "promoted",
    "register": "registered",
    "rollback": "rolled back",
    "restore": "restored",
}
_WAITS: dict[Awaited, tuple[str, str]] = {
    "recordings": ("recordings", "the robots"),
    "labels": ("labels", "the annotators"),
    "adjudication": ("adjudication", "the owner"),
    "trials": ("trials", "the operators"),
    "canary": ("canary results", "the robots"),
    "approval": ("approval", "the owner"),
}
_UNLESS: dict[Code | None, tuple[str, str]] = {
    "needs demonstrations": ("demonstrations", "the operators"),
    "needs corrections": ("corrections", "the operators"),
    "needs expert": ("labels", "an expert"),
    "needs review": ("a decision", "the owner"),
}
_LONGEST = 600
"""Characters of a decision that a screen opens with. `flywheel releases` has all of it."""


class Running(Frozen):
    release: str
    level: Level
    unproven: bool
    since: datetime | None
    decision: Decision | None = Field(description="What put it there. Pretraining takes none.")

    @property
    def summary(self) -> str:
        since = f" since {when(self.since)}" if self.since else ""
        level = f"at the level {self.level}{', unproven' * self.unproven}"
        return f"{self.release} has been in production{since}, and is {level}."


class Canary(Frozen):
    release: str
    share: float

    @property
    def summary(self) -> str:
        return f"{self.release} is a canary, on {self.share:.0%} of episodes."


class Waiting(Frozen):
    cycle: int
    awaited: Awaited
    wanted: str = Field(description="Such as `corrections`. No delivery changes it.")
    on: str = Field(description="Who must act, such as `the annotators`.")
    deadline: datetime

    @property
    def summary(self) -> str:
        until = f"until {self.deadline:%Y-%m-%d}"
        return f"Cycle {self.cycle} is waiting for {self.wanted} from {self.on}, {until}."


class Undone(Frozen):
    decision: Decision
    by: Decision = Field(description="The rollback or restore, with who, when and why.")


class Present(Frozen):
    production: Running | None
    canary: Canary | None
    waiting: Waiting | None
    undone: tuple[Undone, ...]
    rolled_back: dict[str, Decision] = Field(description="By release, less those restored since.")

    @property
    def running(self) -> list[str]:
        """What runs and why, in sentences."""
        if self.production is None:
            return ["No release is in production."]
        cause, canary = self.production.decision, self.canary
        return [
            self.production.summary,
            *([described(cause)] if cause and cause.action != "promote" else []),
            *([canary.summary] if canary else []),
        ]

    @property
    def lines(self) -> list[str]:
        """The whole account, in sentences."""
        return [*self.running, self.waiting.summary if self.waiting else "Nothing is waiting."]

    def undoing(self, decision: Decision) -> Decision | None:
        return next((one.by for one in self.undone if one.decision == decision), None)


def present_of(record: Record) -> Present:
    canary, share = record.deployment.canary, record.deployment.share
    return Present(
        production=_running(record),
        canary=Canary(release=canary, share=share) if canary else None,
        waiting=_waiting(record),
        undone=_undone(record.decisions),
        rolled_back=record.rolled_back,
    )


def rollback_of(record: Record, cycle: Cycle) -> Decision | None:
    """The rollback that undid this cycle's promotion, unless the release has been restored."""
    return record.rolled_back.get(cycle.candidate or "")


def standing(record: Record, version: str) -> str:
    """Where a release stands now, in a word or two."""
    if version == record.deployment.production:
        return "in production"
    if version == record.deployment.canary:
        return "canary"
    if version in record.rolled_back:
        return "rolled back"
    cycle = record.made_in(version)
    if cycle is None or version in record.replaced:
        return "replaced"
    is_settled = cycle.closed_at or cycle.conclusion == "cancelled"
    return str(cycle.conclusion) if is_settled else "candidate"


def described(change: Decision) -> str:
    """A change of production: who, what, when and why."""
    who = "The flywheel" if change.who == FLYWHEEL else change.who
    done = f"{who} {_DONE[change.action]} {change.release} on {when(change.at)}"
    said = " ".join((f"{done}: {change.reason}" if change.reason.strip() else done).split())
    said = f"{said[:_LONGEST]}…" if len(said) > _LONGEST else said
    return said + "." * (said[-1] not in ".!?…")


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _running(record: Record) -> Running | None:
    if (version := record.deployment.production) is None:
        return None
    grade, decision = record.release(version).grade, record.last_change
    made_in = record.made_in(version)
    pretrained = made_in.stages.get("pretrain") if made_in else None
    return Running(
        release=version,
        level=grade.level,
        unproven=grade.unproven,
        since=decision.at if decision else pretrained and pretrained.ended_at,
        decision=decision,
    )


def _waiting(record: Record) -> Waiting | None:
    stage = waiting_stage(record)
    if not (stage and stage.wait):
        return None
    wanted, on = _UNLESS.get(stage.code, _WAITS[stage.wait.awaited])
    return Waiting(
        cycle=len(record.cycles),
        awaited=stage.wait.awaited,
        wanted=wanted,
        on=on,
        deadline=stage.wait.deadline,
    )


def _undone(decisions: tuple[Decision, ...]) -> list[Undone]:
    """Each by the first later decision that took its release the other way."""
    undone = []
    for number, one in enumerate(decisions):
        later = (by for by in decisions[number + 1 :] if by.release == one.release)
        if by := next((by for by in later if one.action in _UNDOES.get(by.action, ())), None):
            undone.append(Undone(decision=one, by=by))
    return undone
