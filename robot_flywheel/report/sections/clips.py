"""A failure of the incumbent, and the best that is known of the candidate in its place.

No example is chosen by how the candidate did in it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from robot_flywheel.episodes.episode import SIGHT, Episode
from robot_flywheel.evaluation.regression_suite import PAST_FAILURES
from robot_flywheel.labels.mosaic import Mosaic
from robot_flywheel.report.content import Clip, Film
from robot_flywheel.report.replay import jpeg
from robot_flywheel.report.rerun import Ending, Rerun
from robot_flywheel.stage.context import Context

Pair = tuple[Clip, Clip | None]

_SECONDS, _SIDE = 4, 360
"""A video's length, and each camera's longer side in pixels."""
_MOST_COMPARED = 300
_OUTCOME = {True: "succeeds", False: "fails"}


def before_and_after(
    context: Context, mode: str, failed: Sequence[str], reruns: Mapping[str, Rerun]
) -> Pair:
    """`failed` are the incumbent's episodes that are labelled with the mode."""
    table, labels = context.data.catalogue.table, context.data.consensus

    def plainest(one: str) -> tuple[bool, ...]:
        return table["videos"][one] == "{}", table["canary"][one], labels[one].onset is None

    failed = sorted(failed, key=plainest)
    return (
        _in_the_suite(context, mode)
        or _in_simulation(context, mode, failed, reruns)
        or _corrected(context, failed)
        or _in_the_canary(context, failed[0])
        or (_failure(context, failed[0]), None)
    )


def _ours(context: Context, purpose: str) -> pd.DataFrame:
    table = context.data.catalogue.table
    return table[table["purpose"].eq(purpose) & table["cycle"].eq(context.cycle.number)]


def _recorded(context: Context, episode: str, title: str, said: str) -> Clip:
    (loaded,) = context.data.catalogue.episodes([episode])
    origin = loaded.origin
    facts = [origin.robot, origin.day, *(f"{k} {v}" for k, v in origin.conditions.items())]
    where = ", ".join(str(fact) for fact in [origin.name or episode, *facts] if fact)
    return Clip(title, False, f"{said} Episode {where}.", loaded)


def _failure(context: Context, episode: str) -> Clip:
    label, who = context.data.consensus[episode], context.cycle.incumbent or "The line's policy"
    said = f"{who} in production, labelled {label.failure_mode or 'a failure'}."
    return _recorded(context, episode, f"{who} fails", said)._replace(onset=label.onset)


def _in_the_suite(context: Context, mode: str) -> Pair | None:
    data, rows = context.data, _ours(context, "trial")
    recorded = dict(zip(zip(rows["scene"], rows["release"], strict=True), rows.index, strict=True))
    result = context.cycle.stages.get("regression")
    for plan in data.plans_of(context.cycle, "regression") if result and not result.wait else ():
        success = {(row.scene, row.policy): row.success for row in data.trial_rows(plan.name)}
        for scene in (one for one in plan.scenes if f"{PAST_FAILURES}: {mode}" in one.slices):
            old, new = (scene.name, str(plan.incumbent)), (scene.name, plan.candidate)
            if success.get(old) is not False or success.get(new) is None:
                continue
            if old in recorded and new in recorded:
                said = (
                    f"{plan.incumbent} in the regression suite, in a held-out scene that once "
                    f"ended as {mode}. The sheet says that it failed, and not how."
                )
                title = f"{plan.candidate} {'succeeds' if success[new] else 'fails too'}"
                again = f"{plan.candidate} in that scene, set up again. The outcome is the sheet's."
                return (
                    _recorded(context, recorded[old], f"{plan.incumbent} fails", said),
                    _recorded(context, recorded[new], title, again),
                )
    return None


def in_the_trials(context: Context) -> tuple[Clip, Clip] | None:
    """The first scene that the weaker release failed, of those with video of both."""
    data, result, rows = context.data, context.cycle.stages.get("trials"), _ours(context, "trial")
    rows = rows[rows["videos"].ne("{}")]
    recorded = dict(zip(zip(rows["scene"], rows["release"], strict=True), rows.index, strict=True))
    for plan in data.plans_of(context.cycle, "trials") if result and not result.wait else ():
        success = {(row.scene, row.policy): row.success for row in data.trial_rows(plan.name)}
        failed = Counter(release for (_, release), good in success.items() if good is False)
        releases = str(plan.incumbent), plan.candidate
        weaker = max(releases, key=failed.__getitem__)
        for scene in (one.name for one in plan.scenes if success.get((one.name, weaker)) is False):
            runs = [(scene, release) for release in releases]
            if all(run in recorded and success.get(run) is not None for run in runs):
                said = f"The first filmed scene of the trials that {weaker} failed, by the sheet."
                old, new = (
                    _recorded(
                        context, recorded[run], f"{run[1]} {_OUTCOME[bool(success[run])]}", said
                    )
                    for run in runs
                )
                return old, new
    return None


def reproduced(mode: str, failed: Sequence[str], reruns: Mapping[str, Rerun]) -> str | None:
    """Unless the incumbent fails there as it did at the site, a success would show nothing."""
    return next(
        (one for one in failed if one in reruns and reruns[one].incumbent.mode == mode), None
    )


def _in_simulation(
    context: Context, mode: str, failed: Sequence[str], reruns: Mapping[str, Rerun]
) -> Pair | None:
    if (episode := reproduced(mode, failed, reruns)) is None:
        return None
    cycle, old, new = context.cycle, reruns[episode].incumbent, reruns[episode].candidate
    said = (
        "Not the robot: that scene, rebuilt in the calibrated simulator. "
        f"{cycle.candidate} (solid) {_told(new)}, and {cycle.incumbent} (dashed) "
        f"{_told(old)}. It does not show a fix at the site."
    )
    title = f"{cycle.candidate} {'fails too' if new.mode else 'succeeds'}"
    after = Clip(title, True, said, new.attempt.episode, rival=old.attempt.episode)
    return _failure(context, episode), after


def _told(ending: Ending) -> str:
    return f"fails ({ending.mode})" if ending.mode else "succeeds"


def _in_the_canary(context: Context, episode: str) -> Pair | None:
    data, rows, candidate = context.data, _ours(context, "production"), context.cycle.candidate
    alike = rows["conditions"].eq(data.catalogue.table["conditions"][episode])
    rows = rows[rows["canary"] & rows["release"].eq(candidate) & alike]
    if not (judged := [one for one in rows.index if one in data.end_of_line.success]):
        return None
    before, judged = _failure(context, episode), judged[:_MOST_COMPARED]
    starts = np.array([_start(one) for one in (before.episode, *data.catalogue.episodes(judged))])
    distances = np.square((starts[1:] - starts[0]) / (starts.std(axis=0) + 1e-9)).sum(axis=1)
    nearest = judged[distances.argmin()]
    said = (
        f"Another scene: of {len(judged):,} canary episodes of {candidate} in the same conditions, "
        "the one whose first frame is most alike. The outcome is the line's. The cause of the "
        "failure may be absent here, so it does not show a fix."
    )
    title = f"{candidate} {'succeeds' if data.end_of_line.success[nearest] else 'fails'} elsewhere"
    return before, _recorded(context, nearest, title, said)


def _start(episode: Episode) -> np.ndarray:
    sensed = sorted(episode.observations.keys() - {SIGHT})
    return np.hstack([episode.observations[key][0] for key in sensed])


def _corrected(context: Context, failed: Sequence[str]) -> Pair | None:
    rows, scenes = _ours(context, "correction"), context.data.catalogue.table["scene"]
    rows = rows[rows["takeover_frames"].gt(0) & rows["scene"].notna()]
    corrections = dict(zip(rows["scene"], rows.index, strict=True))
    for episode in failed:
        if correction := corrections.get(scenes[episode]):
            said = (
                f"Not {context.cycle.candidate or 'a candidate'}: an operator's correction in "
                "that scene, set up again. It shows what a person did, and not a fix."
            )
            return _failure(context, episode), _recorded(
                context, correction, "a person corrects", said
            )
    return None


def filmed(context: Context, shown: Clip) -> Clip:
    """With a few seconds from every camera whose video is there: the onset's, or the last."""
    episode, store, channels = shown.episode, context.project.store, context.settings.channels
    count = min(max(round(_SECONDS * channels.fps), 1), len(episode))
    moment = len(episode) - 1 if shown.onset is None else min(shown.onset, len(episode) - 1)
    first = min(max(moment - count // 2, 0), len(episode) - count)
    mosaic = Mosaic(store, episode, list(episode.videos), _SIDE)
    if not mosaic.cameras:
        lacking = " Its video could not be read." if episode.videos else ""
        return shown._replace(caption=shown.caption + lacking)
    if {one.key for one in channels.cameras if one.triggered}.issuperset(mosaic.cameras):
        moment, video, said = 0, None, "The picture was taken as it began."
    else:
        video = mosaic.clip(first, count, channels.fps)
        ends = first / channels.fps, (first + count) / channels.fps
        said = "The video runs from {:.1f} to {:.1f} s.".format(*ends)
    still = jpeg(next(mosaic.pictures(moment, 1)))
    return shown._replace(film=Film(still, video), caption=f"{shown.caption} {said}")
