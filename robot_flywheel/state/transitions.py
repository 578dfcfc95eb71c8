"""Every way in which a cycle changes the record, as functions from one record to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.state.message import Code, findings, one_line
from robot_flywheel.state.record import (
    DEPLOYING,
    FLYWHEEL,
    STAGES,
    Action,
    Conclusion,
    Cycle,
    Data,
    Decision,
    Deployment,
    Record,
    ReleaseEntry,
    Stage,
    StageResult,
    Status,
    Wait,
)
from robot_flywheel.state.steps import current_stage, inputs_of
from robot_flywheel.store.objects import Objects


@dataclass(frozen=True)
class Result:
    """What a stage hands back. A stage itself writes nothing that anyone else can see."""

    status: Status
    summary: str
    """What happened, and the figure. With `action` it is the stage's one line."""
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """None is a figure that could not be measured. It is left out, never stored as zero."""
    outputs: Mapping[str, bytes] = field(default_factory=dict)
    """Kept with the stage, by file name."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """For the outboxes, by key, in the order they should appear."""
    wait: Wait | None = None
    ends: Conclusion | None = None
    """The cycle's conclusion, if this stage settles it. Stages before `promote` are skipped."""
    headline: Mapping[str, float | None] = field(default_factory=dict)
    """Figures for the cycle as a whole."""
    cycle: Mapping[str, Any] = field(default_factory=dict)
    """Other fields of the cycle to set."""
    release: ReleaseEntry | None = None
    deployment: Deployment | None = None
    grades: Mapping[str, Grade] = field(default_factory=dict)
    """By release."""
    code: Code | None = None
    """Why it ended as it did, for programs and tests."""
    action: str = ""
    """What the user should do next."""
    warnings: Mapping[str, str] = field(default_factory=dict)
    """By topic: other things to act on. The terminal shows each. Empty ones are dropped."""
    details: Mapping[str, str] = field(default_factory=dict)
    """By topic: the rest, for the report, MLflow and `status --json`. Empty ones are dropped."""
    missing: int = 0
    """How many more of what it is waiting for must come, if that is known."""

    def __post_init__(self) -> None:
        for name in ("warnings", "details"):
            said = {topic: text for topic, text in getattr(self, name).items() if text}
            object.__setattr__(self, name, said)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def adding(self, **more: Mapping[str, Any]) -> Self:
        """With more entries in fields that are mappings, such as `details` or `metrics`."""
        return self.but(**{name: {**getattr(self, name), **more[name]} for name in more})

    def including(self, topic: str, part: "Result") -> Self:
        """With the result of a part of the stage, whose line becomes a detail."""
        return self.adding(
            metrics=part.metrics,
            outputs=part.outputs,
            warnings=part.warnings,
            details={topic: one_line(part), **part.details},
        )


def opened(record: Record, settings: str, now: datetime) -> Record:
    last = record.cycles[-1] if record.cycles else None
    # A cancelled cycle hands its episodes on.
    start = last.rows[last.conclusion != "cancelled"] if last else 0
    cycle = Cycle(
        number=len(record.cycles) + 1,
        settings=settings,
        opened_at=now,
        incumbent=record.deployment.production,
        incumbent_since=record.production_since,
        rows=(start, start),
        before=(last and last.after) or Data(),
    )
    return record.but(cycles=(*record.cycles, cycle), queued=None)


def after_stage(
    record: Record, stage: Stage, result: Result, objects: Objects, span: tuple[datetime, datetime]
) -> Record:
    cycle, (began, now) = record.cycles[-1], span
    last = cycle.stages.get(stage)
    outputs = {name: objects.put(data) for name, data in result.outputs.items()}
    stages = cycle.stages | {
        stage: StageResult(
            status=result.status,
            round=last.round + 1 if last else 1,
            summary=result.summary,
            code=result.code,
            action=result.action,
            warnings=result.warnings,
            details=result.details,
            missing=result.missing,
            inputs=inputs_of(record),
            metrics=_measured(result.metrics),
            outputs=(last.outputs if last else {}) | outputs,
            wait=result.wait,
            started_at=last.started_at if last else began,
            ended_at=now,
        )
    }
    record = record.with_cycle(cycle.but(stages=stages, **result.cycle))
    record = with_figures(record, result.headline)
    if result.release:
        record = record.but(releases=(*record.releases, result.release))
    if result.files:
        files = {key: objects.put(data) for key, data in result.files.items()}
        record = record.but(unpublished=(record.unpublished or {}) | files)
    if result.deployment:
        record = deployed(record, result.deployment)
    record = graded(record, result.grades)
    if result.ends == "rejected" and cycle.candidate:
        evidence = " ".join(findings(result))
        record = _logged(record, "reject", f"It failed the {stage} check.", evidence, now)
    if stage == "promote" and cycle.deploys:
        unproven = cycle.conclusion == "supervised"
        why = "It runs under supervision, since nothing else can." if unproven else ""
        record = _logged(record, "promote", why, " ".join(reasons_of(cycle)), now)
        record = record.but(production_since=record.data.episodes)
        if unproven:  # its failed trials are there to be corrected, with no quarter to wait for
            record = record.but(queued=record.queued or cycle.settings)
    if result.ends:
        record = concluded(record, result.ends, one_line(result), now, stage)
    if stage == "promote":
        record = record.with_cycle(record.cycles[-1].but(closed_at=now, after=record.data))
    return record


def with_figures(record: Record, figures: Mapping[str, float | None]) -> Record:
    cycle = record.cycles[-1]
    return record.with_cycle(cycle.but(metrics=_measured({**cycle.metrics, **figures})))


def concluded(
    record: Record, conclusion: Conclusion, reason: str, now: datetime, by: Stage | None = None
) -> Record:
    """Settle the open cycle. What remains is `promote`, and before a promotion `approval`."""
    cycle = record.cycles[-1]
    stages = dict(cycle.stages)
    resume = STAGES.index("approval" if conclusion in DEPLOYING else "promote")
    for stage in STAGES[STAGES.index(current_stage(cycle)) : resume]:
        skip = {"status": "skipped", "action": "", "missing": 0, "wait": None, "ended_at": now}
        if stage in stages:  # it was waiting: what it had gathered stays on the record
            stages[stage] = stages[stage].but(**skip, code="cut short", summary=reason)
        else:
            stages[stage] = StageResult(
                **skip,
                code="not reached",
                summary="The cycle was decided before this stage.",
                round=0,
                inputs=inputs_of(record),
                started_at=now,
            )
    return record.with_cycle(
        cycle.but(stages=stages, conclusion=conclusion, reason=reason, decided_by=by)
    )


def reasons_of(cycle: Cycle) -> list[str]:
    """Why it ended as it did, in full."""
    more = findings(cycle.stages[cycle.decided_by])[1:] if cycle.decided_by else []
    return [cycle.reason, *more] if cycle.reason else []


def deployed(record: Record, deployment: Deployment) -> Record:
    if deployment == record.deployment:
        return record
    outgoing = record.deployment.production
    replaced = (outgoing,) if outgoing and outgoing != deployment.production else ()
    return record.but(
        deployment=deployment,
        replaced=record.replaced + replaced,
        production_since=record.data.episodes if replaced else record.production_since,
        deployments=record.deployments + 1,
        unpublished=record.unpublished or {},
    )


def graded(record: Record, grades: Mapping[str, Grade]) -> Record:
    """Robots are told when the level of a release that they run changes."""
    running = {record.deployment.production, record.deployment.canary}
    if any(
        grades[one].level != record.release(one).grade.level for one in grades if one in running
    ):
        record = record.but(
            deployments=record.deployments + 1, unpublished=record.unpublished or {}
        )
    releases = [one.but(grade=grades.get(one.version, one.grade)) for one in record.releases]
    return record.but(releases=releases)


def _logged(record: Record, action: Action, reason: str, evidence: str, now: datetime) -> Record:
    cycle = record.cycles[-1]
    decision = Decision(
        at=now,
        who=FLYWHEEL,
        action=action,
        cycle=cycle.number,
        release=cycle.candidate,
        reason=reason,
        evidence=evidence,
    )
    return record.but(decisions=(*record.decisions, decision))


def _measured(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if value is not None}
