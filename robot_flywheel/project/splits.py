"""Which episodes train, which select and which judge.

Episodes of one day share lighting, wear and stock, so a random split would flatter a policy.
They are split by whole days, else operators, else conditions, else in contiguous blocks.
"""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from robot_flywheel.episodes.episode import Split
from robot_flywheel.project.settings import SplitSettings

GROUPINGS = ("day", "operator", "conditions")


@dataclass(slots=True)
class _Row:
    purpose: str
    groups: dict[str, str]
    """Its day, operator and conditions, as far as they are known."""
    conditions: frozenset[tuple[str, str]]
    split: Split | None
    split_by: str | None


def assign_splits(table: pd.DataFrame, settings: SplitSettings) -> pd.DataFrame:
    """The catalogue's table, with `split` and `split_by` filled in where they were empty."""
    rows = _rows(table)
    held: dict[Split, float] = {"validation": settings.validation, "holdout": settings.holdout}
    held = {split: share for split, share in held.items() if share}
    purposes = defaultdict(list)
    # A canary's few large days would use up the shares of production for quarters to come.
    for row, canary in zip(rows, table["canary"], strict=True):
        if row.purpose == "trial":
            row.split, row.split_by = "holdout", "trial"
        else:
            purposes[row.purpose, canary].append(row)
    others = [row for row in rows if row.purpose != "trial"]
    # Purposes share days, and the scarcest has the fewest ways to meet its shares.
    ordered = sorted(purposes.values(), key=len)
    for grouping in GROUPINGS:
        seen = _follow_earlier(others, grouping)
        for own in ordered:
            groups = _gather((r for r in own if not r.split and grouping in r.groups), grouping)
            new = {name: group for name, group in groups.items() if name not in seen}
            lacking = {"training", *held} - {row.split for row in own}
            # A new condition that arrives alone is better cut, so that every split has some.
            if new and len(new) >= (1 + len(held) if grouping == "conditions" else len(lacking)):
                _deal_groups(own, new, grouping, held)
                seen = _follow_earlier(others, grouping)
    for own in ordered:
        _cut_blocks(own, held)
    return table.assign(split=[r.split for r in rows], split_by=[r.split_by for r in rows])


def _rows(table: pd.DataFrame) -> list[_Row]:
    columns = table[["purpose", *GROUPINGS, "split", "split_by"]].astype(object)
    parsed = {text: frozenset(json.loads(text).items()) for text in table["conditions"].unique()}
    rows = []
    for purpose, day, operator, text, split, by in columns.where(columns.notna(), None).to_numpy():
        named = zip(GROUPINGS, (day, operator, parsed[text] and text), strict=True)
        groups = {grouping: str(name).casefold() for grouping, name in named if name}
        rows.append(_Row(purpose, groups, parsed[text], split, by))
    return rows


def _gather(rows: Iterable[_Row], grouping: str) -> dict[str, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.groups.get(grouping, "")].append(row)
    return groups


def _settle(rows: Iterable[_Row], split: Split | None, split_by: str) -> None:
    for row in rows:
        row.split, row.split_by = split, split_by


def _follow_earlier(rows: Sequence[_Row], grouping: str) -> set[str | None]:
    """Send new rows where their group went whole. Returns every group seen, whole or cut."""
    whole = {row.groups[grouping]: row.split for row in rows if row.split_by == grouping}
    for row in rows:
        if not row.split and row.groups.get(grouping) in whole:
            row.split, row.split_by = whole[row.groups[grouping]], grouping
    return {row.groups.get(grouping) for row in rows if row.split}


def _deal_groups(
    own: Sequence[_Row], new: dict[str, list[_Row]], grouping: str, held: dict[Split, float]
) -> None:
    """Hold out whole groups while that brings a split nearer its share. The rest train.

    `own` is every row of one purpose, and `new` its groups that have not been seen before.
    """
    counts = Counter(row.split for row in own if row.split)
    total = counts.total() + sum(map(len, new.values()))
    shown = {name: {c for row in group for c in row.conditions} for name, group in new.items()}
    sources = Counter(condition for conditions in shown.values() for condition in conditions)
    trained = {c for row in own if row.split == "training" for c in row.conditions}
    # In hash order, so that held-out days are spread over the period and not at one end of it.
    free = sorted(new, key=lambda name: hashlib.sha256(name.encode()).digest())
    for split, share in held.items():
        covered = {c for row in own if row.split == split for c in row.conditions}
        while len(free) > (0 if counts["training"] else 1):
            room = share * total - counts[split] + 1e-9
            options = []
            for position, name in enumerate(free):
                size = len(new[name])
                # Training's only chance to see a condition is given up last, and reluctantly.
                needed = any(sources[c] == 1 for c in shown[name] - trained)
                excess = max((size if needed else size / 2) - room, 0)
                if not excess or not counts[split]:
                    options.append((needed, excess, -len(shown[name] - covered), position))
            if not options:
                break
            name = free.pop(min(options)[-1])
            _settle(new[name], split, grouping)
            counts[split] += len(new[name])
            covered |= shown[name]
            sources.subtract(shown[name])
    for name in free:
        _settle(new[name], "training", grouping)


def _cut_blocks(own: Sequence[_Row], held: dict[Split, float]) -> None:
    """Cut what is left of one purpose, condition by condition. The earliest episodes train."""
    counts = Counter(row.split for row in own if row.split)
    present = {(row.conditions, row.split) for row in own}
    for rest in _gather((row for row in own if not row.split), "conditions").values():
        size, total = len(rest), counts.total() + len(rest)
        conditions = rest[0].conditions
        spare = size - (size > len(held) or (conditions, "training") not in present)
        for split, share in reversed(held.items()):
            least = size > len(held) and (conditions, split) not in present
            due = min(round(share * total - counts[split]), math.ceil(share * size))
            taken = min(max(due, least), spare)
            _settle((rest.pop() for _ in range(taken)), split, "block")
            counts[split] += taken
            spare -= taken
        _settle(rest, "training", "block")
        counts["training"] += len(rest)
