"""A cycle's episodes as triage sees them, and what its audit says afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from robot_flywheel.catalogue.production import measured_rows, rate_figures
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.labels.batch.files import Scene
from robot_flywheel.outcomes.success import MEASURED, ROBOT, TAKEOVER, whole_attempts
from robot_flywheel.robot.adapter import CannotRun
from robot_flywheel.schema import parse_json
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import replaying
from robot_flywheel.triage.audit import KNOWN, Audit, Stratum
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import score
from robot_flywheel.triage.select import Pick, audit_of, select
from robot_flywheel.triage.signals import measure

AUDIT = "audit.json"
_REPLAYED_AT_ONCE = 128


class TriageChoice(NamedTuple):
    picks: list[Pick]
    pool_size: int
    metrics: dict[str, float]
    outputs: dict[str, bytes]
    details: dict[str, str]
    """By topic: each threshold or why there is none, and the signals that could not be had."""


def choose_episodes(context: Context, places: int, spoken_for: int = 0) -> TriageChoice | None:
    """At most `places` picks, or None if no episode needs a label.

    `spoken_for` is how much of the correction budget is kept for other scenes.
    """
    rows, data = _rows(context), context.data
    if rows.empty or places < 1:
        return None
    notes: dict[str, str] = {}
    pool, settings = _pool(context, rows, notes), context.settings.triage
    corrections = settings.correction_budget - spoken_for
    settings = settings.but(label_budget=places, correction_budget=corrections)
    if context.settings.world_model.surprise:
        pool = _with_surprise(context, pool, notes)
    scores = score(pool, settings.false_alarm_rate, context.seed("score"))
    picks = select(pool, scores, settings, context.seed("triage"), data.catalogue.episodes)
    # A held-out demonstration that went wrong would mislead the gate. With places left, people
    # see those too, in order of arrival and so whatever they look like.
    unseen = rows.index[pool.held_out & rows["purpose"].eq("demonstration")]
    picks += [
        Pick(episode=episode, kind="representative", reason="It is held out, to judge candidates.")
        for episode in unseen[: places - len(picks)]
    ]
    if not picks:
        return None

    flagged = pd.Series(scores.flagged, rows.index)
    audit = Audit(
        thresholds=scores.thresholds,
        population=int(pool.auditable.sum()),
        flagged={pick.episode: bool(flagged[pick.episode]) for pick in picks if pick.inclusion},
        strata=[
            Stratum(
                size=len(among),
                flagged=scores.flagged[among].sum(),
                failed=pool.failed[among].sum() if pool.strata[among[0]] == KNOWN else None,
                sample=[pool.ids[row] for row in drawn],
            )
            for drawn, among in audit_of(pool, settings, context.seed("triage"))
        ],
    )
    metrics = {
        "known_failures": float(pool.failed.sum()),
        "suspects": float((scores.flagged & ~pool.failed).sum()),
    }
    own = scores.thresholds.get(context.cycle.incumbent or "production")
    if own and own.value is not None:
        metrics |= {"score_threshold": own.value, "calibration_successes": own.successes}
    limits = [
        limit.describe(group)
        for group, limit in scores.thresholds.items()
        if group != "demonstration"
    ]
    outputs = {AUDIT: audit.model_dump_json().encode()}
    return TriageChoice(
        picks, len(rows), metrics, outputs, {"thresholds": " ".join(limits)} | notes
    )


def audit_figures(context: Context) -> dict[str, float]:
    """The share of failures that were not flagged, and how many episodes that comes to."""
    if (stored := context.output("triage", AUDIT)) is None:
        return {}
    audit, labels = (
        parse_json(Audit, stored, f"The audit of {context.name}"),
        context.data.consensus,
    )
    taken_over = context.data.catalogue.table["takeover_frames"] > 0
    misses = audit.misses(
        {
            episode: bool(taken_over[episode]) or labels[episode].outcome == "failure"
            for episode in audit.flagged
            if episode in labels and labels[episode].outcome != "unknown"
        }
    )
    figures = rate_figures("missed_failure", misses.of_failures)
    if share := misses.of_episodes:
        parts = {"": share.value, "_low": share.low, "_high": share.high}
        figures |= {f"missed_episodes{end}": audit.population * parts[end] for end in parts}
    return figures


def _rows(context: Context) -> pd.DataFrame:
    table, cycle = context.data.catalogue.table, context.cycle
    rows = table.iloc[slice(*cycle.rows)]
    measured = rows.index.isin(measured_rows(table, cycle).index)
    # The incumbent's canary episodes give no rate, but their failures can fill spare places.
    in_canary = rows["canary"] & rows["purpose"].eq("production")
    ran = measured | (in_canary & rows["release"].eq(cycle.incumbent))
    unlabelled = ~rows.index.isin(context.data.consensus)
    return rows.assign(measured=measured)[ran | (rows["purpose"].eq("demonstration") & unlabelled)]


def _pool(context: Context, rows: pd.DataFrame, notes: dict[str, str]) -> Pool:
    data = context.data
    production, measured = rows["purpose"].eq("production"), rows["measured"].to_numpy(bool)
    outcomes, by_robot = data.outcomes.loc[rows.index], rows["reported_success"]
    success, source = outcomes["success"], outcomes["source"].fillna(ROBOT)
    failed, taken_over = ~success.to_numpy(bool, na_value=True), source.eq(TAKEOVER).to_numpy(bool)
    ran = rows["release"].fillna(context.cycle.incumbent or "production")
    flags = by_robot.astype("string").fillna("no flag")
    return Pool(
        ids=rows.index.tolist(),
        groups=ran.where(production, rows["purpose"]).tolist(),
        signals=measure(_with_confidence(context, rows, notes)),
        failed=failed,
        taken_over=taken_over,
        unnoticed=failed & ~taken_over & by_robot.to_numpy(bool, na_value=False),
        succeeded=success.to_numpy(bool, na_value=False),
        checked=source.ne(ROBOT).to_numpy(bool),
        held_out=rows["split"].eq("holdout").to_numpy(bool),
        labelled=np.asarray(rows.index.isin(data.consensus)),
        auditable=measured & whole_attempts(data.catalogue.table)[rows.index].to_numpy(bool),
        correctable=production.to_numpy(bool) & ~taken_over,
        low_priority=~measured,
        strata=flags.mask(source.isin(MEASURED), KNOWN).tolist(),
    )


def _with_surprise(context: Context, pool: Pool, notes: dict[str, str]) -> Pool:
    # Imported here, since triage needs torch for nothing else.
    from robot_flywheel.experimental.world_model_uses import surprises

    sound, seed = list(compress(pool.ids, ~pool.failed)), context.seed("surprise")
    surprise = surprises(context.settings, seed, context.data.catalogue, pool.ids, sound)
    if np.isnan(surprise).all():
        notes["surprise"] = (
            "Too few episodes went well to train a world model, so none is surprising."
        )
    return replace(pool, signals=pool.signals._replace(surprise=surprise))


def _with_confidence(
    context: Context, rows: pd.DataFrame, notes: dict[str, str]
) -> Iterator[Episode]:
    """The episodes, with the incumbent's confidence where production did not log its own.

    Where that cannot be had, `notes` gains the reason.
    """
    episodes, incumbent = context.data.catalogue.stream(rows.index), context.cycle.incumbent
    lacking = set(rows.index[rows["confidence"].isna() & rows["purpose"].eq("production")])
    if not (incumbent and lacking):
        yield from episodes
        return
    with ExitStack() as stack:
        try:
            replayer = stack.enter_context(replaying(context, incumbent=incumbent))
        except CannotRun as reason:
            notes["confidence"] = f"Confidence was not replayed. {reason}"
            yield from episodes
            return
        named, replayed = zip(rows.index, episodes, strict=True), 0
        while batch := dict(islice(named, _REPLAYED_AT_ONCE)):
            if ids := [id_ for id_ in batch if id_ in lacking and replayer.can_replay(batch[id_])]:
                decisions = replayer.replay("incumbent", [batch[id_] for id_ in ids])
                for id_, decision in zip(ids, decisions, strict=True):
                    batch[id_] = replace(batch[id_], confidence=decision.confidence)
                replayed += len(ids)
            yield from batch.values()
    if note := replayer.lacking(len(lacking) - replayed, len(lacking)):
        notes["confidence"] = note


SCENES, SCENE_LIST = "trial-scenes.json", TypeAdapter(list[Scene])


def trial_scenes(context: Context) -> list[Scene]:
    """The failed trials that the cycle's batch asked to have corrected."""
    return SCENE_LIST.validate_json(context.output("triage", SCENES) or b"[]")
