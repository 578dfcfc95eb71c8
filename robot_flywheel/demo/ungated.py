"""Cycles for comparing ways of learning: the demo's own stages, with no servers and no gate.

Every candidate goes to production, so a result shows what a method learns, not what the gate
would have spared the line.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from robot_flywheel import progress
from robot_flywheel.demo.demo import Demo
from robot_flywheel.inbox.listing import unread
from robot_flywheel.monitoring.exploration import reviewed
from robot_flywheel.operations.status import ProjectStatus, project_status
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline
from robot_flywheel.state.lease import Lease, hold
from robot_flywheel.state.permit import review_is_due
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import STAGES, Deployment, Stage
from robot_flywheel.state.steps import stage_due
from robot_flywheel.state.transitions import Result, after_stage, opened
from robot_flywheel.tasks.calibrate import calibrate_simulator
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.tasks.finetune import train_candidate
from robot_flywheel.tasks.labels import await_batch
from robot_flywheel.tasks.perceive import adapt_encoder
from robot_flywheel.tasks.pretrain import pretrain_in_simulation
from robot_flywheel.tasks.quality import check_quality
from robot_flywheel.tasks.read_inbox import read_inbox
from robot_flywheel.tasks.triage import pick_batch


def skipped(context: Context) -> Result:
    return Result("skipped", "")


def _promote(context: Context) -> Result:
    production = context.cycle.candidate or context.cycle.incumbent
    figures, _ = headline(context, context.cycle)
    return Result("done", "", headline=figures, deployment=Deployment(production=production))


class UngatedDemo(Demo):
    learning_cpu_s = 0.0
    stages: dict[Stage, Callable[[Context], Result]] = {
        "pretrain": pretrain_in_simulation.fn,
        "collect": collect_episodes.fn,
        "triage": pick_batch.fn,
        "labels": await_batch.fn,
        "quality": check_quality.fn,
        "perceive": adapt_encoder.fn,
        "calibrate": calibrate_simulator.fn,
        "finetune": train_candidate.fn,
        "simulation": lambda _: Result("skipped", "A rehearsal has no gate.", ends="promoted"),
        "approval": skipped,
        "promote": _promote,
    }

    def advance(self, open_next: bool = False, up_to: Stage = "promote") -> ProjectStatus:
        with hold(self.folder) as lease:
            if open_next and lease.record.open_cycle is None:
                frozen = self.project.objects.put(self.project.settings.model_dump_json().encode())
                lease.commit(opened(lease.record, frozen, datetime.now(UTC)))
            publish(lease)
            for door in unread(self.project, lease.record):
                lease.commit(read_inbox.fn(lease, door)[0])
            self._review(lease)
            allowed = STAGES[: STAGES.index(up_to) + 1]
            while (stage := stage_due(lease.record, datetime.now(UTC))) in allowed:
                self._play(lease, stage)
            self._review(lease)
            return project_status(self.project, lease.record)

    def _review(self, lease: Lease) -> None:
        if review_is_due(self.project, lease.record):
            lease.commit(reviewed(self.project, lease.record))
            publish(lease)

    def _play(self, lease: Lease, stage: Stage) -> None:
        began, cpu_s = datetime.now(UTC), time.process_time()
        result = self.stages[stage](Context(self.project, lease.record, stage, began))
        span = began, datetime.now(UTC)
        lease.commit(after_stage(lease.record, stage, result, self.project.objects, span))
        publish(lease)
        if stage in ("perceive", "calibrate", "finetune"):
            self.learning_cpu_s += time.process_time() - cpu_s
            progress.say(stage, result.summary)
