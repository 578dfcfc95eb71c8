"""Assigning episodes to the training, validation and holdout splits.

Episodes of one day share lighting, wear and stock, so a random split would overestimate a policy.
They are split by whole days, else by operators, else in contiguous blocks. Every task and condition
should be in every split, above all in training, so a day is divided where that needs it.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import compress
from typing import TypeAlias, TypeVar

import pandas as pd

from robot_flywheel.catalogue.kinds import Fact, Facts, facts_of, stamped_days
from robot_flywheel.config.settings import SplitSettings
from robot_flywheel.episodes.episode import Split

GROUPINGS = ("day", "operator")
SCARCE_CORRECTIONS = 20
"""With fewer, all of them train. Each is worth much there, and a handful could judge nothing."""
_LEAST_TRAINING = 1 / 3
"""Of a kind's episodes. With three of them, each split has one."""

_Purpose: TypeAlias = tuple[str, bool]
"""A purpose, and whether it is a canary. A canary's few large days would fill the shares."""
_Kind: TypeAlias = tuple[_Purpose, Fact | None]
"""Within one purpose, since only some are trained on. None is the purpose as a whole."""
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(slots=True, eq=False)
class _Row:
    purpose: _Purpose
    groups: dict[str, str]
    """Its day and operator, as far as they are known."""
    facts: Facts
    kinds: tuple[_Kind, ...]
    split: Split | None
    split_by: str | None
    was: Split | None
    """Its split before this call."""


def assign_splits(table: pd.DataFrame, settings: SplitSettings) -> pd.DataFrame:
    """The catalogue's table, with `split` and `split_by` filled in where they were empty.

    Episodes that have a split move only if their kind has none in training, and then never out
    of training or into the holdout.
    """
    rows = _rows(table)
    for row in rows:
        if row.purpose[0] == "trial":
            row.split, row.split_by = "holdout", "trial"
        elif row.purpose[0] == "withdrawn" and not row.split:
            row.split, row.split_by = "training", "block"
    corrections = list(compress(rows, is_correction(table)))
    _Splitter(
        [row for row in rows if row.purpose[0] not in ("trial", "withdrawn")], settings
    ).assign(must_train=corrections if len(corrections) < SCARCE_CORRECTIONS else ())
    placed = table.assign(split=[r.split for r in rows], split_by=[r.split_by for r in rows])
    return placed if rows else table


def is_correction(table: pd.DataFrame) -> pd.Series:
    """Recorded as one, or production in which a person took over."""
    taken_over = table["purpose"].eq("production") & table["takeover_frames"].gt(0)
    return table["purpose"].eq("correction") | taken_over


def maybe_seen(table: pd.DataFrame, registered_on: date | None) -> pd.Series:
    """The demonstrations that are not known to be later than a registered checkpoint.

    Nothing lists what trained it, and on what it has memorised it would beat a better policy.
    """
    if registered_on is None:
        return pd.Series(False, table.index)
    days = pd.to_datetime(table["day"]).fillna(stamped_days(table))
    return table["purpose"].eq("demonstration") & ~days.gt(pd.Timestamp(registered_on))


def _rows(table: pd.DataFrame) -> list[_Row]:
    @cache
    def kinds(purpose: _Purpose, facts: Facts) -> tuple[_Kind, ...]:
        return tuple((purpose, fact) for fact in (None, *sorted(facts.kinds)))

    columns = table[["purpose", "canary", "split", "split_by", *GROUPINGS]].astype(object)
    plain, rows = columns.where(columns.notna(), None).to_numpy(), []
    for (name, canary, split, by, *named), facts in zip(plain, facts_of(table), strict=True):
        groups = {
            key: str(one).casefold() for key, one in zip(GROUPINGS, named, strict=True) if one
        }
        purpose = name, bool(canary)
        rows.append(_Row(purpose, groups, facts, kinds(purpose, facts), split, by, split))
    return rows


def _group_by(rows: Iterable[_Row], key: Callable[[_Row], _Key]) -> dict[_Key, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _grouped(rows: Iterable[_Row], grouping: str) -> dict[str, list[_Row]]:
    return _group_by((row for row in rows if grouping in row.groups), lambda r: r.groups[grouping])


def _kinds_in(rows: Iterable[_Row]) -> Counter[_Kind]:
    return Counter(kind for row in rows for kind in row.kinds)


class _Splitter:
    def __init__(self, rows: Sequence[_Row], settings: SplitSettings) -> None:
        shares: dict[Split, float] = {
            "validation": settings.validation,
            "holdout": settings.holdout,
        }
        self.rows, self.held_out_shares = (
            rows,
            {split: share for split, share in shares.items() if share},
        )
        self.sizes = _kinds_in(rows)
        self.counts = Counter((kind, row.split) for row in rows for kind in row.kinds)
        self.least = min(_LEAST_TRAINING, 1 - sum(self.held_out_shares.values()))

    def assign(self, must_train: Sequence[_Row]) -> None:
        self._reset_untrained_kinds()
        if not (unplaced := [row for row in self.rows if not row.split]):
            return
        # Purposes share days, and the scarcest has the fewest ways to meet its shares.
        purposes = sorted(
            _group_by(unplaced, lambda row: row.purpose).values(),
            key=lambda own: self.sizes[own[0].purpose, None],
        )
        for grouping in GROUPINGS:
            groups = _grouped(self.rows, grouping)
            spans = Counter(kind for group in groups.values() for kind in _kinds_in(group))
            self._follow_earlier(groups, grouping)
            for own in purposes:
                self._assign_groups(own, groups, spans, grouping)
        for own in purposes:
            self._cut_blocks(own)
        self._fill_gaps(unplaced)
        held_out = [row for row in must_train if row.split not in ("training", row.was)]
        self._place(held_out, "training", "block")
        self._rename_cut_groups()

    def _place(self, rows: Iterable[_Row], split: Split | None, split_by: str | None) -> None:
        for row in rows:
            for kind in row.kinds:
                self.counts[kind, row.split] -= 1
                self.counts[kind, split] += 1
            row.split, row.split_by = split, split_by

    def _is_scarce(self, kind: _Kind) -> bool:
        return self.sizes[kind] <= len(self.held_out_shares)

    def _lacking(self, kind: _Kind) -> list[Split]:
        splits: list[Split] = ["training", *self.held_out_shares]
        return [split for split in splits if not self.counts[kind, split]]

    def _short_in_training(self, rows: Iterable[_Row]) -> set[_Kind]:
        """The kinds that training would have too little of, were these rows held out."""
        return {
            kind
            for kind, count in _kinds_in(rows).items()
            if self._is_scarce(kind)
            or self.counts[kind, "training"] + self.counts[kind, None] - count
            < self.least * self.sizes[kind] - 1e-9
        }

    def _reset_untrained_kinds(self) -> None:
        """A kind that is wholly held out is placed afresh, as after its origin was corrected."""
        untrained = {kind for kind in self.sizes if not self.counts[kind, "training"]}
        self._place([r for r in self.rows if r.split and untrained & {*r.kinds}], None, None)

    def _follow_earlier(self, groups: dict[str, list[_Row]], grouping: str) -> None:
        """Send new rows where their group went whole, unless training needs them."""
        for group in groups.values():
            if split := next((row.split for row in group if row.split_by == grouping), None):
                new = [row for row in group if not (row.split or row.was)]
                needed = set() if split == "training" else self._short_in_training(new)
                self._place([r for r in new if needed.isdisjoint(r.kinds)], split, grouping)

    def _assign_groups(
        self, own: list[_Row], groups: dict[str, list[_Row]], spans: Counter[_Kind], grouping: str
    ) -> None:
        """Hold out whole groups while that brings a split nearer its share. The rest train.

        `own` is one purpose's new rows, `groups` has every purpose's, and `spans` says how many
        groups each kind is in.
        """

        def is_confined(kind: _Kind) -> bool:
            """To too few groups to give one to each split that lacks it."""
            placed = self.counts[kind, None] < self.sizes[kind]
            return not self._is_scarce(kind) and spans[kind] - placed < len(self._lacking(kind))

        new = {
            name: rows
            for name, rows in _grouped(own, grouping).items()
            if not any(row.split or row.was for row in groups[name])
            and not any(map(is_confined, _kinds_in(rows)))
        }
        whole: _Kind = own[0].purpose, None
        lacking, spare = (
            self._lacking(whole),
            sum(not self._short_in_training(groups[one]) for one in new),
        )
        if len(new) < len(lacking) or spare < len(self.held_out_shares.keys() & lacking):
            return
        total = self.sizes[whole] - self.counts[whole, None] + sum(map(len, new.values()))
        # In hash order, so that held-out days are spread over the period and not at one end of it.
        free = sorted(new, key=lambda name: hashlib.sha256(name.encode()).digest())
        for split, share in self.held_out_shares.items():
            while name := self._next_to_hold_out(free, new, groups, split, share * total):
                free.remove(name)
                self._place(groups[name], split, grouping)
        for name in free:
            self._place(groups[name], "training", grouping)

    def _next_to_hold_out(
        self,
        free: Sequence[str],
        own: dict[str, list[_Row]],
        groups: dict[str, list[_Row]],
        split: Split,
        wanted: float,
    ) -> str | None:
        """Of those that fit the split's share, the one that brings it most kinds that it lacks."""
        options = []
        for position, name in enumerate(free):
            had = self.counts[(own[name][0].purpose, None), split]
            excess = max(len(own[name]) / 2 - (wanted - had + 1e-9), 0)
            if not (excess and had) and not self._short_in_training(groups[name]):
                fresh = sum(not self.counts[kind, split] for kind in _kinds_in(own[name]))
                options.append((excess, -fresh, position))
        return free[min(options)[-1]] if options else None

    def _cut_blocks(self, own: list[_Row]) -> None:
        """Cut what is left of one purpose, for each set of facts. The earliest episodes train."""
        whole: _Kind = own[0].purpose, None
        for rest in _group_by((row for row in own if not row.split), lambda r: r.facts).values():
            size = len(rest)
            total = self.sizes[whole] - self.counts[whole, None] + size
            # A lot is no kind, but it costs nothing to train on its first episode.
            spare = rest[bool(rest[0].facts.lots) :]
            for split, share in reversed(self.held_out_shares.items()):
                due = round(share * total - self.counts[whole, split])
                if any(not self.counts[kind, split] for kind in rest[0].kinds):
                    due = max(due, round(share * size))
                self._hold_out_latest(spare, split, min(due, math.ceil(share * size)))
            self._place([row for row in rest if not row.split], "training", "block")

    def _fill_gaps(self, new: Sequence[_Row]) -> None:
        """Give each split a block of any kind that it still lacks, the rarest kind first."""
        members = defaultdict(list)
        for row in new:
            for kind in row.kinds:
                members[kind].append(row)
        for kind in sorted(members, key=lambda kind: (self.sizes[kind], kind[1] is None)):
            for split, share in reversed(self.held_out_shares.items()):
                if not self.counts[kind, split]:
                    count = max(round(share * len(members[kind])), 1)
                    self._hold_out_latest(members[kind], split, count)

    def _hold_out_latest(self, rows: Sequence[_Row], split: Split, count: int) -> None:
        for row in reversed(rows):
            if count <= 0:
                return
            # A validation episode has chosen between policies, so it cannot judge them.
            leaks = split == "holdout" and row.was == "validation"
            if row.split in (None, "training") and not leaks and not self._short_in_training([row]):
                self._place([row], split, "block")
                count -= 1

    def _rename_cut_groups(self) -> None:
        """So that `split_by` never claims a day or an operator that two splits share."""
        for grouping in GROUPINGS:
            for group in _grouped(self.rows, grouping).values():
                for row in group if len({row.split for row in group}) > 1 else ():
                    row.split_by = "block" if row.split_by == grouping else row.split_by
