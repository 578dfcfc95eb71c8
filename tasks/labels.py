"""Waiting for the batch to come back."""

from collections import Counter

from robot_flywheel.annotation.progress import BatchProgress, batch_progress
from robot_flywheel.labels.corrections import ATTEMPTS, Progress
from robot_flywheel.operations.hurry import TO_GO_ON
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders

_NAMED = 5


@stage_task
def await_batch(context: Context) -> Result:
    if context.cycle.stages["triage"].status == "skipped":
        return Result("skipped", "Triage asked for no labels.", code="not needed")
    batch = batch_progress(context)
    result, to_do = _so_far(batch), batch.corrections.to_do
    if context.overdue or not (batch.wants_labels or to_do):
        outcomes = Counter(f"labelled_{label.outcome}" for label in batch.labels)
        result = result.but(code="completed")
        if batch.wants_labels or to_do:
            summary = f"{result.summary} Late answers will count in the next cycle."
            result = result.but(code="cut short" if context.hurried else "overdue", summary=summary)
        return result.adding(metrics=outcomes, outputs=batch.outputs())
    days, request = context.settings.deadlines.labels_days, f"{folders.BATCHES}/{context.name}"
    if batch.wants_labels:
        return result.but(
            status="waiting",
            code="needs labels",
            missing=batch.picked - len(batch.labels),
            action=TO_GO_ON,
            wait=context.wait("labels", folders.LABELS, days, request),
        )
    return result.but(
        status="waiting",
        code="needs corrections",
        missing=len(to_do),
        action=f"{_still_to_correct(batch.corrections)} {TO_GO_ON}".strip(),
        wait=context.wait("recordings", folders.RECORDINGS, days, request),
    )


def _so_far(batch: BatchProgress) -> Result:
    done = batch.corrections
    asked = done.corrected + done.given_up + len(done.to_do)
    counts = [f"{len(batch.labels)} of {batch.picked} new episodes are labelled"]
    counts = counts if batch.picked or not asked else []
    counts += [f"{done.corrected} of {asked} scenes are corrected"] if asked else []
    notes = {
        "failed": (done.failed, "Failed corrections, which are not imitated"),
        "given_up": (done.given_up, f"Scenes given up after {ATTEMPTS} attempts"),
        "unasked": (batch.unasked, "Corrections of other scenes, which also train"),
    }
    held_out = (
        f"{batch.taken_for_trials} corrections have a trial's scene or purpose, so they are held "
        "out. Give a correction the scene that corrections.csv names."
    )
    return Result(
        "done",
        f"{', and '.join(counts)}.",
        warnings={"taken_for_trials": held_out if batch.taken_for_trials else ""},
        details={topic: f"{what}: {count}." for topic, (count, what) in notes.items() if count},
        metrics={
            "labelled": len(batch.labels),
            "corrected": done.corrected,
            "failed_corrections": done.failed,
        },
    )


def _still_to_correct(done: Progress) -> str:
    """Once some have come, the sheet no longer says which are left."""
    named = [scene for scene in done.to_do if scene][:_NAMED]
    if not (named and (done.corrected or done.failed or done.unasked)):
        return ""
    more = len(done.to_do) - len(named)
    return f"Still to correct: {', '.join(named)}{f' and {more} more' if more else ''}."
