"""Correlation and MMRV from sheets that give each policy's real and simulated success."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from robot_flywheel.compare.reading import Layout, Spellings, group_of, name_key
from robot_flywheel.compare.results import Ranking
from robot_flywheel.compare.scores import is_placeholder
from robot_flywheel.errors import InputError
from robot_flywheel.sheets.sheet import Row, read_sheet
from robot_flywheel.stats.ranking import MIN_POLICIES, correlation, mmrv

MAX_ROWS = 2000


def rank_sheets(files: Mapping[str, bytes], real: str, sim: str, layout: Layout) -> list[Ranking]:
    """`real` and `sim` name the columns. Each row is a policy."""
    required = [real, sim, *([layout.by] if layout.by and layout.by != "file" else [])]
    rows = [row for name, data in files.items() for row in read_sheet(data, name, required).rows]
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(
            f"Found {len(rows):,} rows in {', '.join(files)}. "
            f"Give one for each policy, and at most {MAX_ROWS:,}."
        )
    groups, names = defaultdict(list), Spellings()
    for row in rows:
        group = group_of(row, layout.by)
        groups[group and names.of(group)].append(row)
    rankings = [_ranking(own, (real, sim), layout).but(group=name) for name, own in groups.items()]
    if not any(ranking.real for ranking in rankings):
        raise InputError(f"No row in {', '.join(files)} has both {real} and {sim}. Fill some in.")
    return rankings


def _ranking(rows: Sequence[Row], columns: tuple[str, str], layout: Layout) -> Ranking:
    kept = [row for row in rows if not any(is_placeholder(row.text(c)) for c in columns)]
    real, sim = ([layout.scale.share(row, column) for row in kept] for column in columns)
    warnings = []
    if missing := len(rows) - len(kept):
        warnings.append(f"Rows that lack a rate are left out: {missing}.")
    policies = Counter(name_key(row.text(layout.policy or "policy")) for row in kept)
    if repeated := sum(count > 1 for name, count in policies.items() if name):
        warnings.append(
            f"Policies with several rows: {repeated}. Each row is ranked as another policy. If a "
            "column tells their jobs apart, give it as --by."
        )
    r = correlation(real, sim)
    if r is not None and len(kept) < MIN_POLICIES:
        warnings.append(f"A correlation across only {len(kept)} policies says little.")
    return Ranking(
        group=None,
        correlation=r,
        mmrv=mmrv(real, sim),
        real=real,
        simulated=sim,
        warnings=warnings,
    )
