"""The held-out episodes on which policies' actions are compared with people's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.catalogue.splits import SCARCE_CORRECTIONS, is_correction, maybe_seen
from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.episodes.tasks import metric_name
from robot_flywheel.evaluation.holdout import (
    ErrorDifference,
    ErrorDifferences,
    Errors,
    Holdout,
    spread_of,
)
from robot_flywheel.evaluation.slices import TASK, offline_slices
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of
from robot_flywheel.stage.policies import Replayer
from robot_flywheel.state.transitions import Result
from robot_flywheel.training_set.sample_weights import human_frames

_ALL_TRAIN = f"Corrections all train until {SCARCE_CORRECTIONS} episodes have one."
ERROR_AXIS = "RMS error / the action's spread"
_MOST_FOR_SCALE = 500


def load_holdout(context: Context) -> tuple[Holdout, Floats] | None:
    """With the mean action. That and the scale come from the training split."""
    data, fps = context.data, context.settings.channels.fps
    view = data.catalogue.view("holdout")
    unseen = replace(view, table=view.table[~maybe_seen(view.table, context.record.registered_on)])
    if not (scored := human_frames(unseen, data.consensus, fps)):
        return None
    taught = driven_in_training(context) or scored
    mean = np.concatenate([one.action[frames] for one, frames in taught.items()]).mean(axis=0)
    # Of whole episodes: late in one, an element's spread may be only the tremor of a hand.
    scale = spread_of(np.concatenate([one.action for one in taught]))
    return Holdout(list(scored), list(scored.values()), scale, _lead(context)), mean


def _lead(context: Context) -> int:
    """The site's latency, if the calibrated simulator taught the candidate to allow for it."""
    taught = metrics_of(context.cycle, "finetune").get("calibrated_simulator_for_latency")
    if not taught or (simulator := context.simulator) is None:
        return 0
    found = context.data.calibration(simulator.fingerprint)
    ranges = {**simulator.ranges, **(found.ranges if found else {})}
    return round(ranges.get(LATENCY, (0, 0))[1])


def no_holdout(context: Context) -> Result:
    lacking = "The holdout has no demonstration or correction to compare with."
    if maybe_seen(context.data.catalogue.table, context.record.registered_on).any():
        lacking += " Demonstrations that may have trained the registered checkpoint cannot judge."
    return Result("skipped", f"{lacking} {_ALL_TRAIN}", code="no data")


def without_corrections(context: Context) -> str:
    """A sentence, if the candidate has learnt from corrections and none is held out."""
    catalogue = context.data.catalogue
    trained, held_out = (
        is_correction(catalogue.view(one).table) for one in ("training", "holdout")
    )
    if held_out.any() or not trained.any():
        return ""
    return f"No correction is held out, so this says nothing of the failures. {_ALL_TRAIN}"


def replayable(holdout: Holdout, replayer: Replayer) -> tuple[Holdout, str]:
    """With a sentence on any episodes that are left out."""
    scored = dict(zip(holdout.episodes, holdout.scored, strict=True))
    kept, left_out = replayer.usable(holdout.episodes)
    return holdout._replace(episodes=kept, scored=[scored[one] for one in kept]), left_out


def errors_of(replayer: Replayer, name: str, holdout: Holdout) -> Errors:
    return holdout.of_guesses([one.action for one in replayer.replay(name, holdout.episodes)])


def driven_in_training(context: Context) -> dict[Episode, Mask]:
    data, fps = context.data, context.settings.channels.fps
    return human_frames(data.catalogue.view("training"), data.consensus, fps, _MOST_FOR_SCALE)


def labelled_slices(data: ProjectData, episodes: Sequence[Episode]) -> dict[str, Mask]:
    """A correction has no label of its own, so it takes that of the attempt that it corrects."""
    scenes = data.catalogue.table["scene"].dropna()
    judged = {name: label for name, label in data.consensus.items() if not label.exclude}
    by_scene = {scenes[name]: label for name, label in judged.items() if name in scenes.index}
    labels = [judged.get(one.id) or by_scene.get(one.origin.scene) for one in episodes]
    said = [
        {"failure mode": one.failure_mode, "material": one.material, "lighting": one.lighting}
        if one
        else {}
        for one in labels
    ]
    return offline_slices(episodes, said)


def mean_errors(errors: Mapping[str, Errors]) -> dict[str, float]:
    """Less those that are not numbers."""
    means = {name: float(each.overall.mean()) for name, each in errors.items()}
    return {name: mean for name, mean in means.items() if np.isfinite(mean)}


def errors_result(candidate: str, episodes: int, gaps: ErrorDifferences, against: str) -> Result:
    """Of a check that compares action errors. A failure's line names what is worse."""
    whole, summary = gaps.whole, f"On {episodes} held-out episodes {candidate} "
    if whole.candidate is None:
        summary += "gives actions that are not numbers."
    elif whole.reference is None:
        summary += (
            f"has an action error of {whole.candidate:.3f}. That of {against} is not a number."
        )
    else:
        summary += (
            f"has an action error of {whole.candidate:.3f}, "
            f"{'clearly worse than' if whole.worse else 'against'} {whole.reference:.3f} "
            f"for {against}."
        )
    biases = [one for one in gaps.biases if one.worse] if whole.candidate is not None else []
    parts = [one for one in gaps.parts if one.worse] if whole.candidate is not None else []
    if names := [*(one.name for one in parts), *(f"the bias of {one.name}" for one in biases)]:
        summary += f" It is clearly worse on {', '.join(names)}."
    details = {
        "bias": " ".join(
            f"Its {one.name} is off by {one.candidate:+.2f} of the spread from what people did, "
            f"against {one.reference:+.2f}."
            for one in biases
        ),
        "slices": " ".join(
            f"Its error on {one.name} is {one.candidate:.3f}, against {one.reference:.3f}."
            for one in parts
        ),
    }
    if gaps.tested and not gaps.worse:
        details["slices"] = f"It is not shown worse on any of {gaps.tested} slices and actions."
    return Result(
        "failed" if gaps.worse else "done",
        summary,
        code="worse" if gaps.worse else "passed",
        details=details,
        metrics={"episodes": episodes},
        ends="rejected" if gaps.worse else None,
    ).adding(**_by_task(gaps.parts))


def _by_task(parts: Sequence[ErrorDifference]) -> dict[str, Mapping[str, object]]:
    prefix, metrics, said = f"{TASK}: ", {}, []
    for gap in parts:
        if gap.name.startswith(prefix) and None not in (gap.candidate, gap.reference):
            task, few = gap.name.removeprefix(prefix), ", too few to test" * (gap.p_value is None)
            metrics[f"task/{metric_name(task)}/candidate_error"] = gap.candidate
            metrics[f"task/{metric_name(task)}/reference_error"] = gap.reference
            errors = f"{gap.candidate:.3f} against {gap.reference:.3f}"
            said.append(f"'{task}' {errors} (n = {gap.episodes}{few})")
    sentence = f"Its error by task: {'; '.join(said)}." if said else ""
    return {"metrics": metrics, "details": {"tasks": sentence}}
