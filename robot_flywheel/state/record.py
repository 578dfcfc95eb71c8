"""The project's state: one small record, replaced whole. Everything large is named by digest.

Reports and waiting stages hold digests of `Cycle` and `Data`. A field that is added to either is
left out while it is empty, so that those digests stay true.
"""

from datetime import date, datetime
from operator import not_
from typing import Literal, Self, TypeAlias, get_args

from pydantic import Field, field_validator

from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.schema import Frozen
from robot_flywheel.state.alarms import MonitorState
from robot_flywheel.state.exploration import ExplorationState
from robot_flywheel.state.message import Code

RECORD = "record.json"
PLAN = ".plan.json"
"""How the name of a stage's output ends if it is a plan of trials."""

Stage: TypeAlias = Literal[
    "pretrain",
    "collect",
    "triage",
    "labels",
    "quality",
    "perceive",
    "calibrate",
    "finetune",
    "simulation",
    "stress",
    "holdout",
    "control",
    "shadow",
    "regression",
    "trials",
    "canary",
    "review",
    "approval",
    "promote",
]
STAGES: tuple[Stage, ...] = get_args(Stage)
CHECKS: tuple[Stage, ...] = STAGES[STAGES.index("finetune") + 1 : STAGES.index("review")]
"""The stages that judge a candidate, cheapest first."""

Status: TypeAlias = Literal["done", "waiting", "skipped", "failed"]
Awaited: TypeAlias = Literal["recordings", "labels", "adjudication", "trials", "canary", "approval"]
Conclusion: TypeAlias = Literal[
    "promoted", "supervised", "rejected", "inconclusive", "no data", "no failures", "cancelled"
]
DEPLOYING: tuple[Conclusion, ...] = ("promoted", "supervised")
"""The candidate goes into production. `supervised` is a first release that missed the threshold."""
Action: TypeAlias = Literal[
    "promote",
    "reject",
    "approve",
    "extend",
    "close",
    "override",
    "cancel",
    "rollback",
    "restore",
    "withdraw",
    "correct",
    "register",
    "hurry",
    "resume",
]
FLYWHEEL = "flywheel"
"""Who decides when no person does."""
_COUNTED: dict[Code | None, str] = {
    "needs episodes": "episode",
    "needs demonstrations": "demonstration",
    "needs labels": "label",
    "needs corrections": "correction",
}
_WANTED: dict[Code | None, str] = {
    "needs expert": "an expert's labels",
    "needs recalibration": "a paused annotator's labels",
    "needs canary": "canary results",
    "needs review": "your decision",
}


class Wait(Frozen):
    awaited: Awaited
    request: str | None = Field(description="The outbox folder that says what is wanted.")
    door: str | None = Field(description="The inbox for the answer, if that is a file.")
    deadline: datetime


class StageResult(Frozen):
    """The latest round of a stage. `Result` describes its message.

    In a record of version 2 or earlier the summary holds the whole message, and there is no code.
    """

    status: Status
    round: int
    summary: str
    code: Code | None = Field(None, exclude_if=not_)
    action: str = Field("", exclude_if=not_)
    warnings: dict[str, str] = Field({}, exclude_if=not_)
    details: dict[str, str] = Field({}, exclude_if=not_)
    missing: int = Field(0, exclude_if=not_)
    inputs: str = Field(description="A digest of the data that it saw.")
    metrics: dict[str, float] = {}
    outputs: dict[str, str] = Field({}, description="File name to digest.")
    wait: Wait | None = None
    started_at: datetime
    ended_at: datetime

    @property
    def blind(self) -> bool:
        """While a plan is being run, a score would let an operator tell the codes apart."""
        return bool(self.wait and self.wait.awaited == "trials")

    @property
    def wanted(self) -> str:
        """What it is waiting for, such as `17 more corrections`."""
        assert self.wait, "only a waiting stage wants anything"
        if self.missing and self.code in _COUNTED:
            return f"{self.missing:,} more {_COUNTED[self.code]}{'s' * (self.missing > 1)}"
        return _WANTED.get(self.code, self.wait.awaited)

    @property
    def shown_metrics(self) -> dict[str, float]:
        return {k: v for k, v in self.metrics.items() if not self.blind or k == "trials_run"}


class Data(Frozen):
    """What has come in through the inboxes, by digest."""

    catalogue: str | None = None
    labels: str | None = None
    line_results: str | None = None
    trials: dict[str, str] = Field({}, description="A plan's name to its outcomes so far.")
    withdrawn: dict[str, int] = Field(
        {},
        description="A batch to the ledger's length when it was withdrawn, since later labels "
        "count; and a recording to the catalogue's.",
    )
    episodes: int = Field(0, description="The catalogue's rows, withdrawn ones included.")
    withdrawn_episodes: int = Field(0, exclude_if=not_)
    frames: int = 0
    judgements: int = Field(0, description="Labels that no later one has superseded.")


class Intake(Frozen):
    """How far one inbox has been read."""

    listing: str = Field(description="A digest of the inbox as it was then.")
    context: str = Field(description="A digest of what its files were checked against.")
    deliveries: str = Field(description="The digest of the list of deliveries that were read.")
    refused: dict[str, str] = Field({}, description="A delivery's key to what is wrong with it.")
    unfinished: dict[str, str] = Field({}, description="Deliveries that were still being copied.")


class Cycle(Frozen):
    number: int
    settings: str = Field(description="The digest of the settings, frozen when it opened.")
    opened_at: datetime
    closed_at: datetime | None = None
    incumbent: str | None = Field(description="The release that its production figures are of.")
    incumbent_since: int = Field(
        0, exclude_if=not_, description="The catalogue's length when the incumbent took over."
    )
    candidate: str | None = None
    rows: tuple[int, int] = Field(description="The catalogue's rows that it triages, half-open.")
    answered: int = Field(
        0, exclude_if=not_, description="The catalogue's length when it had all its answers."
    )
    before: Data = Field(description="The data when the last cycle closed.")
    after: Data | None = Field(None, description="The data when this one closed.")
    stages: dict[Stage, StageResult] = {}
    metrics: dict[str, float] = Field({}, description="The headline figures.")
    conclusion: Conclusion | None = None
    reason: str | None = None
    decided_by: Stage | None = Field(
        None, exclude_if=not_, description="The stage whose details back the reason."
    )

    @property
    def deploys(self) -> bool:
        return self.conclusion in DEPLOYING


class ReleaseEntry(Frozen):
    version: str
    cycle: int
    kind: Literal["onnx", "outside"] = "onnx"
    registered: bool = Field(False, description="It was trained elsewhere, and by no cycle.")
    digest: str = Field(description="Of its weights, or of its listing if it is external.")
    manifest: str
    checkpoint: str = Field(description="The digest of the weights in trainable form.")
    encoder_checkpoint: str | None = Field(None, description="Of its encoder, if it is trained.")
    sources: str | None = Field(None, description="The real episodes and labels it was given.")
    grade: Grade = Grade()


class Deployment(Frozen):
    production: str | None = None
    canary: str | None = None
    share: float = 0


class Decision(Frozen):
    at: datetime
    who: str
    action: Action
    cycle: int
    release: str | None
    reason: str
    evidence: str = Field("", description="What was known of the release at the time.")
    pairs: int | None = Field(None, description="How many scenes an extension adds.")
    outgoing: str | None = Field(None, description="The release that it took out of production.")
    outgoing_grade: Grade | None = Field(None, description="That release's level until then.")


class Holder(Frozen):
    token: str
    host: str
    pid: int
    expires_at: datetime


class Record(Frozen):
    format_version: int = 3
    id: str = Field(description="Tells this project from others of the same name.")
    lease: Holder | None = None
    data: Data = Data()
    intake: dict[str, Intake] = Field({}, description="By inbox.")
    unmatched: tuple[str, ...] = Field((), description="On results that count for nothing.")
    cycles: tuple[Cycle, ...] = ()
    releases: tuple[ReleaseEntry, ...] = ()
    deployment: Deployment = Deployment()
    deployments: int = Field(0, description="How many times current.json has changed.")
    production_since: int = Field(0, description="The catalogue's length when it last changed.")
    replaced: tuple[str, ...] = Field((), description="Earlier production releases, oldest first.")
    decisions: tuple[Decision, ...] = ()
    unannounced: tuple[Decision, ...] = Field(
        (), exclude_if=not_, description="Changes of production whose events have yet to be sent."
    )
    watch: MonitorState = MonitorState()
    exploration: ExplorationState = Field(
        ExplorationState(), exclude_if=lambda state: state == ExplorationState()
    )
    queued: str | None = Field(None, description="The settings of a cycle that is next to open.")
    overridden: dict[str, str] = Field(
        {},
        exclude_if=not_,
        description="Frozen settings that differ from flywheel.yaml as it was then, to the file's.",
    )
    unpublished: dict[str, str] | None = Field(
        None, description="Key to digest for files that are decided and not yet published."
    )

    @field_validator("format_version")
    @classmethod
    def _as_written_now(cls, _: int) -> int:
        """Earlier versions only lack fields, so each is read as it is and written as the latest."""
        return int(cls.model_fields["format_version"].default)

    @property
    def open_cycle(self) -> Cycle | None:
        return self.cycles[-1] if self.cycles and self.cycles[-1].closed_at is None else None

    @property
    def refusals(self) -> list[str]:
        return [why for inbox in self.intake.values() for why in inbox.refused.values()]

    @property
    def last_change(self) -> Decision | None:
        """The decision that put the production release where it is."""
        changes = ("promote", "register", "rollback", "restore")
        return next((one for one in reversed(self.decisions) if one.action in changes), None)

    @property
    def registered_on(self) -> date | None:
        """The last day on which a checkpoint from elsewhere was registered."""
        days = (one.at.date() for one in self.decisions if one.action == "register")
        return max(days, default=None)

    @property
    def rolled_back(self) -> dict[str, Decision]:
        """The releases that were rolled back and not restored since, with that rollback."""
        latest = {
            str(one.release): one for one in self.decisions if one.action in ("rollback", "restore")
        }
        return {version: one for version, one in latest.items() if one.action == "rollback"}

    def release(self, version: str) -> ReleaseEntry:
        return next(entry for entry in self.releases if entry.version == version)

    def made_in(self, version: str) -> Cycle | None:
        entry = self.release(version)
        return None if entry.registered else self.cycles[entry.cycle - 1]

    def with_cycle(self, cycle: Cycle) -> Self:
        """With its latest cycle replaced."""
        return self.but(cycles=(*self.cycles[:-1], cycle))
