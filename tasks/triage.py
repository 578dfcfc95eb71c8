"""Choosing the batch that goes to people."""

import json
from collections import Counter

import numpy as np
import pandas as pd

from robot_flywheel.labels.batch import Item, batch_files
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.production import measured_rows
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import PICK_LIST, PICKS
from robot_flywheel.triage.features import summarise
from robot_flywheel.triage.select import Pick, Pool, select


@stage_task
def pick_batch(context: Context) -> Result:
    settings, table = context.settings, context.held.catalogue.table
    pool = _pool(context)
    picks = select(pool, settings.triage, context.seed("triage")) if pool else []
    if pool is None or not picks:
        return Result("skipped", "No new episode needs a label.")

    # A held-out demonstration that went wrong would mislead the gate. With places left, people
    # see those too, in order of arrival and so whatever they look like.
    unseen = [
        e for e, ranked in zip(pool.ids, pool.rankable | pool.auditable, strict=True) if not ranked
    ]
    picks += [
        Pick(episode=episode, kind="representative", reason="It is held out, to judge candidates.")
        for episode in unseen
        if table["purpose"][episode] == "demonstration"
    ][: settings.triage.label_budget - len(picks)]
    items = [_item(context, table.loc[pick.episode], pick) for pick in picks]
    to_correct = [item for item, pick in zip(items, picks, strict=True) if pick.correct]
    files = batch_files(context.name, items, to_correct, settings.taxonomy, settings.channels.fps)
    kinds = Counter(pick.kind for pick in picks)
    by_kind = Series(name="episodes", x=tuple(kinds), y=tuple(kinds.values()))
    return Result(
        "done",
        f"Picked {len(picks)} of {len(pool.ids):,} episodes to label "
        f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())}), "
        f"and {len(to_correct)} to correct.",
        metrics={
            "known_failures": pool.failed.sum(),
            "to_correct": len(to_correct),
            **{f"picked_{kind.replace(' ', '_')}": count for kind, count in kinds.items()},
        },
        outputs={
            PICKS: PICK_LIST.dump_json(picks, indent=1),
            **Plot(title="Why picked", y_label="Episodes", series=[by_kind]).as_output("picks"),
        },
        files={f"{doors.BATCHES}/{context.name}/{name}": data for name, data in files.items()},
    )


def _pool(context: Context) -> Pool | None:
    held, cycle = context.held, context.cycle
    table = held.catalogue.table
    rows, measured = table.iloc[slice(*cycle.rows)], measured_rows(table, cycle).index
    # The incumbent's canary episodes give no rate, but their failures are as good as any.
    ran = rows.index.isin(measured) | (rows["canary"] & rows["release"].eq(cycle.incumbent))
    unlabelled_demonstration = rows["purpose"].eq("demonstration") & ~rows.index.isin(
        held.consensus
    )
    rows = rows[ran | unlabelled_demonstration]
    if rows.empty:
        return None
    production = rows["purpose"].eq("production").to_numpy()
    failed = (
        rows["reported_success"].eq(False).fillna(False).to_numpy(bool)
        | np.array([held.end_of_line.success.get(episode) is False for episode in rows.index])
        | (production & rows["takeover_frames"].gt(0).to_numpy())
    )
    return Pool(
        ids=rows.index.tolist(),
        failed=failed,
        confidence=rows["confidence"].to_numpy(float),
        features=np.array([summarise(episode) for episode in held.catalogue.stream(rows.index)]),
        auditable=rows.index.isin(measured),
        rankable=rows["split"].ne("holdout").to_numpy(),
        correctable=production & rows["takeover_frames"].eq(0).to_numpy(),
    )


def _item(context: Context, row: pd.Series, pick: Pick) -> Item:
    key, first_frame = next(iter(json.loads(row["videos"]).values()), (None, 0))
    return Item(
        episode=pick.episode,
        recording=row["recording"].removeprefix(f"{doors.RECORDINGS}/"),
        index=int(row["episode_index"]),
        frames=int(row["frames"]),
        reason=pick.reason,
        scene=None if pd.isna(row["scene"]) else row["scene"],
        video=key and context.project.store.locate(key),
        start_s=first_frame / context.settings.channels.fps,
    )
