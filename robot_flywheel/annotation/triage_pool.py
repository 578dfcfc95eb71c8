"""A cycle's episodes as triage sees them, and what its audit says afterwards."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from robot_flywheel.annotation.experience import with_experience
from robot_flywheel.annotation.label_uses import SMALL_AUDIT, audit_size, wants_label
from robot_flywheel.annotation.similar import like_failures
from robot_flywheel.catalogue.production import measured_rows, rate_figures
from robot_flywheel.catalogue.value_model import value_model
from robot_flywheel.episodes.episode import SIGHT, Episode
from robot_flywheel.episodes.pack import layout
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
from robot_flywheel.triage.views import cameras_of

AUDIT = "audit.json"
_REPLAYED_AT_ONCE = 128


class TriageChoice(NamedTuple):
    picks: list[Pick]
    pool_size: int
    metrics: dict[str, float]
    outputs: dict[str, bytes]
    details: dict[str, str]
    """By topic: each threshold or why there is none, and the signals that could not be had."""


def choose_episodes(
    context: Context, places: int, corrections: int | None = None, start: int = 0
) -> TriageChoice | None:
    """At most `places` picks and `corrections` scenes, from the catalogue's row `start` on.

    None if there is nothing to pick.
    """
    rows, data = _rows(context, start), context.data
    if rows.empty or places < 1:
        return None
    notes: dict[str, str] = {}
    channels = _shared_channels(context, rows)

    def load(ids: Sequence[str]) -> list[Episode]:
        return [one.observing(channels) for one in data.catalogue.episodes(ids)]

    pool, settings = _pool(context, rows, channels, notes), context.settings.triage
    corrections = settings.correction_budget if corrections is None else corrections
    settings = settings.but(label_budget=places, correction_budget=corrections)
    if context.settings.world_model.surprise:
        pool = _with_surprise(context, pool, notes)
    learnt: dict[str, float] = {}
    if settings.learns:
        value = value_model(data, context.seed("value"))
        pool, learnt = with_experience(pool, data, channels), value.metrics()
        notes["value"] = value.describe()
    scores = score(pool, settings.false_alarm_rate, context.seed("score"), settings.learns)
    if risk := scores.risk:
        notes["ranking"] = risk.describe()
        learnt |= {} if risk.skill.value is None else {"ranking_skill": risk.skill.value}
    wanted, seed = wants_label(context, rows), context.seed("triage")
    most = audit_size(context, rows[pool.auditable], wanted[pool.auditable].any())
    most_audited = None if wanted[pool.auditable].all() else most
    trusted = (rows["purpose"].eq("demonstration") & ~wanted).to_numpy(bool)
    pool = replace(pool, labelled=pool.labelled | trusted)
    picks = select(pool, scores, settings, seed, load, most_audited)
    picks = [pick.but(label=pick.kind == "audit" or bool(wanted[pick.episode])) for pick in picks]
    picks = _with_demonstrations(context, rows, wanted, picks, places)
    if settings.failures_first:
        picks = _with_similar(context, rows, pool, picks, corrections)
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
            for drawn, among in audit_of(pool, settings, seed, most_audited)
        ],
    )
    metrics = {
        "known_failures": float(pool.failed.sum()),
        "suspects": float((scores.flagged & ~pool.failed).sum()),
        **learnt,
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


def _with_demonstrations(
    context: Context, rows: pd.DataFrame, wanted: pd.Series, picks: list[Pick], places: int
) -> list[Pick]:
    """In the places that are left: those that are held out if all need labels, else a few."""
    shown = rows["purpose"].eq("demonstration")
    places -= sum(pick.label for pick in picks)
    # One that went wrong would mislead the gate. They go in order of arrival, whatever their look.
    held_out = rows.index[shown & wanted & rows["split"].eq("holdout")][:places]
    reason = "It is held out, to judge candidates."
    picks += [Pick(episode=one, kind="representative", reason=reason) for one in held_out]
    free = shown & ~rows.index.isin([pick.episode for pick in picks])
    count = min(places - len(held_out), SMALL_AUDIT * (context.settings.triage.audit_share > 0))
    drawn = np.random.default_rng(context.seed("demonstrations")).permutation(rows.index[free])
    reason = "Drawn at random, to check the demonstrations."
    return picks + [Pick(episode=one, kind="audit", reason=reason) for one in drawn[:count]]


def _with_similar(
    context: Context, rows: pd.DataFrame, pool: Pool, picks: list[Pick], corrections: int
) -> list[Pick]:
    """With the rest of the corrections spent on the scenes that are most like the failures'."""
    asked = [pick.episode for pick in picks if pick.correct]
    free = pool.correctable & ~pool.held_out & ~rows.index.isin(asked)
    failed = pool.failed & ~pool.held_out & rows["purpose"].eq("production") & ~rows["unsplit"]
    if len(asked) >= corrections or not failed.any():
        return picks
    channels, views = context.settings.channels.observations, pool.signals.views
    width = sum(len(channel.names) for key, channel in channels.items() if key != SIGHT)
    starts = [pool.signals.features[:, :width], *(views[one][:, 0] for one in cameras_of(views))]
    found = like_failures(rows, starts, failed.to_numpy(bool), free, corrections - len(asked))
    by_episode = {pick.episode: pick for pick in picks}
    for episode, failure in found:
        reason = "It failed." if episode == failure else f"It starts like {failure}, which failed."
        similar = Pick(episode=episode, kind="similar", reason=reason, label=False)
        pick = by_episode.get(episode, similar)
        by_episode[episode] = pick.but(correct=True, reason=pick.reason if pick.label else reason)
    return list(by_episode.values())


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


def _rows(context: Context, start: int = 0) -> pd.DataFrame:
    table, cycle = context.data.catalogue.table, context.cycle
    rows = table.iloc[max(start, cycle.rows[0]) : cycle.rows[1]]
    measured = rows.index.isin(measured_rows(table, cycle).index)
    # The incumbent's canary episodes give no rate, but their failures can fill spare places.
    in_canary = rows["canary"] & rows["purpose"].eq("production")
    ran = measured | (in_canary & rows["release"].eq(cycle.incumbent))
    unlabelled = ~rows.index.isin(context.data.consensus)
    return rows.assign(measured=measured)[ran | (rows["purpose"].eq("demonstration") & unlabelled)]


def _shared_channels(context: Context, rows: pd.DataFrame) -> set[str]:
    """A recording may have more than the project. Within a pack, all episodes have the same."""
    firsts = context.data.catalogue.stream(rows["pack"].drop_duplicates().index)
    return {key for key, _ in set.intersection(*({*layout(one)[1].items()} for one in firsts))}


def _pool(
    context: Context, rows: pd.DataFrame, channels: Collection[str], notes: dict[str, str]
) -> Pool:
    data = context.data
    production, measured = rows["purpose"].eq("production"), rows["measured"].to_numpy(bool)
    outcomes, by_robot = data.outcomes.loc[rows.index], rows["reported_success"]
    success, source = outcomes["success"], outcomes["source"].fillna(ROBOT)
    failed, taken_over = ~success.to_numpy(bool, na_value=True), source.eq(TAKEOVER).to_numpy(bool)
    ran = rows["release"].fillna(context.cycle.incumbent or "production")
    flags = by_robot.astype("string").fillna("no flag")
    episodes = (one.observing(channels) for one in _with_confidence(context, rows, notes))
    return Pool(
        ids=rows.index.tolist(),
        groups=ran.where(production, rows["purpose"]).tolist(),
        signals=measure(episodes, context.settings.channels.sighted),
        failed=failed,
        taken_over=taken_over,
        unnoticed=failed & ~taken_over & by_robot.to_numpy(bool, na_value=False),
        succeeded=success.to_numpy(bool, na_value=False),
        checked=source.ne(ROBOT).to_numpy(bool),
        held_out=rows["split"].eq("holdout").to_numpy(bool),
        labelled=np.asarray(rows.index.isin(data.consensus)),
        auditable=measured & whole_attempts(data.catalogue.table)[rows.index].to_numpy(bool),
        correctable=(production & ~rows["unsplit"]).to_numpy(bool) & ~taken_over,
        low_priority=~measured,
        strata=flags.mask(source.isin(MEASURED), KNOWN).tolist(),
        tasks=rows["task"].astype("string").fillna("").tolist(),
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
