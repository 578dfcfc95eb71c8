"""Entries for the log of decisions, when recordings in the inbox are corrected or removed."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

import pandas as pd

from robot_flywheel.catalogue.lineage import releases_among, uses
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import FLYWHEEL, Action, Decision, Record


def changes_to_log(
    project: Project, record: Record, before: pd.DataFrame, after: pd.DataFrame
) -> Sequence[Decision]:
    def entry(action: Action, reason: str) -> Decision:
        when, cycle = datetime.now(UTC), len(record.cycles)
        return Decision(
            at=when, who=FLYWHEEL, action=action, cycle=cycle, release=None, reason=reason
        )

    logged = [
        entry("correct", f"The origin of {root} was corrected: {'; '.join(phrases)}.")
        for root, phrases in _origin_changes(before, after).items()
    ]
    now = after["purpose"].iloc[: len(before)]
    gone = before[now.eq("withdrawn") & before["purpose"].ne("withdrawn")]
    used = list(uses(project, record)) if len(gone) else []
    for root, rows in gone.groupby("recording"):
        reason = f"{len(rows):,} episodes are no longer in {root}, so they are withdrawn."
        if releases := releases_among(use for use in used if use.source.episode in rows.index):
            reason += f" {' and '.join(releases)} learned from them."
        logged.append(entry("withdraw", reason))
    return logged


def _origin_changes(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, list[str]]:
    """By recording, phrases on the stated facts that were replaced."""
    changes: dict[str, list[str]] = {}
    after = after.iloc[: len(before)]
    live = before["purpose"].ne("withdrawn") & after["purpose"].ne("withdrawn")
    for fact in [name for name in Origin.model_fields if name in before.columns]:
        old, new = (table.loc[live, fact].astype("string").fillna("") for table in (before, after))
        changed = old.ne(new) & ~old.isin(["", "{}"])
        moves = zip(after["recording"][live][changed], old[changed], new[changed], strict=True)
        by_root: dict[str, list[tuple[str, str]]] = {}
        for root, *values in moves:
            by_root.setdefault(root, []).append((values[0], values[1]))
        for root, pairs in by_root.items():
            (was, now), count = Counter(pairs).most_common(1)[0]
            example = "" if count == len(pairs) else "for example "
            phrase = f"{fact} of {len(pairs):,} episodes, {example}from {was} to {now or 'nothing'}"
            changes.setdefault(root, []).append(phrase)
    return changes
