"""Correlation and MMRV from sheets that give each policy's real and simulated success."""

from collections import defaultdict
from collections.abc import Mapping

from robot_flywheel.episodes.sheets import read_sheet
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.comparing.reading import Layout, Spellings, group_of
from robot_flywheel.evaluation.comparing.results import Ranking
from robot_flywheel.evaluation.ranking import correlation, mmrv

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
        rates = layout.scale.share(row, real), layout.scale.share(row, sim)
        groups[group and names.of(group)].append(rates)
    return [_ranking(group, *zip(*rates, strict=True)) for group, rates in groups.items()]


def _ranking(group: str | None, real: tuple[float, ...], sim: tuple[float, ...]) -> Ranking:
    return Ranking(
        group=group,
        correlation=correlation(real, sim),
        mmrv=mmrv(real, sim),
        real=real,
        simulated=sim,
    )
