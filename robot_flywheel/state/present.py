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
_ON: dict[Awaited, str] = {
    "recordings": "the robots",
    "labels": "the annotators",
    "adjudication": "the owner",
    "trials": "the operators",
    "canary": "the robots",
    "approval": "the owner",
}
_UNLESS: dict[Code | None, str] = {
    "needs demonstrations": "the operators",
    "needs corrections": "the operators",
    "needs expert": "an expert",
}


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
    wanted: str = Field(description="Such as `17 more corrections`.")
    on: str = Field(description="Who must act, such as `the annotators`.")
    deadline: datetime

    @property
    def summary(self) -> str:
        on = "" if self.wanted == "your decision" else f" from {self.on}"
        return (
            f"Cycle {self.cycle} is waiting for {self.wanted}{on}, until {self.deadline:%Y-%m-%d}."
        )


class Undone(Frozen):
    decision: Decision
    by: Decision = Field(description="The rollback or restore, with who, when and why.")


class Present(Frozen):
    production: Running | None
    canary: Canary | None
    waiting: Waiting | None
    undone: tuple[Undone, ...]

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
    )


def rollback_of(record: Record, cycle: Cycle) -> Decision | None:
    """The rollback that undid this cycle's promotion, unless the release has been restored."""
    return record.rolled_back.get(cycle.candidate or "")


def described(change: Decision) -> str:
    """A change of production: who, what, when and why."""
    who = "The flywheel" if change.who == FLYWHEEL else change.who
    done = f"{who} {_DONE[change.action]} {change.release} on {when(change.at)}"
    reason = " ".join(change.reason.split())
    return f"{done}: {reason}{'.' * (reason[-1] not in '.!?')}" if reason else f"{done}."


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _running(record: Record) -> Running | None:
    if (version := record.deployment.production) is None:
        return None
    grade, decision, made_in = record.release(version).grade, record.last_change, None
    if decision is None:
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
    return Waiting(
        cycle=len(record.cycles),
        awaited=stage.wait.awaited,
        wanted=stage.wanted,
        on=_UNLESS.get(stage.code, _ON[stage.wait.awaited]),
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
