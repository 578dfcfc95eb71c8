"""The trials that each row of a table of counts stands for."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from robot_flywheel.compare.count_columns import (
    CountColumns,
    is_percent,
    success_rates,
)
from robot_flywheel.compare.scores import (
    FRACTION,
    Number,
    Scale,
    is_placeholder,
    number_in,
    was_aborted,
)
from robot_flywheel.errors import InputError
from robot_flywheel.sheets.sheet import Row, Sheet, column_key

_TOTALS = ("total", "totals", "grand_total", "subtotal", "sum", "overall", "all", "all_tasks")
_AVERAGES = ("average", "avg", "mean")


class Count(NamedTuple):
    successes: int
    trials: int
    aborted: int = 0
    """Among the failures."""


def read_counts(
    sheet: Sheet, column: str, columns: CountColumns, scale: Scale, policy: str
) -> tuple[list[tuple[Row, Count | None]], list[str]]:
    """Each row's count, or None if it has none, and warnings. Rows of totals are left out."""
    labelled = [row for row in sheet.rows if _says_total(row)]
    # Where a policy has only its total, that is all there is to count.
    itemised = {row.text(policy) for row in sheet.rows if not _says_total(row)}
    totals = {
        row.line
        for row in labelled
        if row.text(policy) in itemised or (_is_total(row.text(policy) or "total") and itemised)
    }
    rows = [row for row in sheet.rows if row.line not in totals]
    filled = [row for row in rows if not is_placeholder(row.text(column))]
    if columns.kind == "rates":
        counted = _from_rates(filled, column, columns, scale)
    else:
        counted = [_count(row, column, columns, scale) for row in filled]
    found = {row.line: count for row, count in zip(filled, counted, strict=True)}
    if columns.kind in ("successes", "fractions") and len(rates := success_rates(sheet)) == 1:
        for row in filled if rates[0] != column_key(column) else ():
            _check_rate(row, rates[0], found[row.line])
    totals |= _unlabelled_totals(filled, found, policy)
    lines = ", ".join(map(str, sorted(totals)[:10]))
    warnings = [f"{sheet.name}: totals of other rows are left out, on line {lines}."] * bool(totals)
    return [(row, found.get(row.line)) for row in rows if row.line not in totals], warnings


def _count(row: Row, column: str, columns: CountColumns, scale: Scale) -> Count | None:
    if columns.kind == "frequencies":
        trials, aborted = _trials(row, columns, 0, scale), was_aborted(row, column)
        score = 0 if aborted else scale.score(row, column)
        return None if score is None else Count(int(score) * trials, trials, aborted * trials)
    if columns.kind == "successes":
        successes = _whole(row, column)
        return _checked(row, column, successes, _trials(row, columns, successes, scale), columns)
    if not (found := FRACTION.fullmatch(row.text(column))):
        problem = f"{row.text(column)[:80]!r} is not a count like the others. Write it as 20/50."
        raise row.error(column, problem)
    return _checked(row, column, int(found[1]), int(found[2]), columns)


def _from_rates(
    rows: list[Row], column: str, columns: CountColumns, scale: Scale
) -> list[Count | None]:
    """A rate must be a whole number of its trials, to the digits that it is written with."""
    rates = [_rate(row, column) for row in rows]
    if scale.out_of != 1:
        tops = [scale.out_of]
    elif any(one.value > 1 and not one.percent for one in rates):
        tops = [100]
    else:
        # A spreadsheet keeps 40% as 0.4, whatever the header says.
        tops = [1, 100] if is_percent(column_key(column)) else [1]

    def read(top: float) -> list[Count | None]:
        counts: list[Count | None] = []
        for row, rate in zip(rows, rates, strict=True):
            trials = _trials(row, columns._replace(failures=None), 0, Scale())
            successes = round(rate.share(top) * trials)
            if trials and not rate.rounds_from(successes / trials, top):
                raise row.error(
                    column,
                    f"{row.text(column)[:80]} is no whole number of successes in {trials} trials. "
                    "If it is a mean over seeds, or of scores, give the successes or every trial.",
                )
            counts.append(_checked(row, column, successes, trials, columns))
        return counts

    readings = []
    for top in tops:
        with suppress(InputError):
            readings.append(read(top))
    if len(readings) > 1 and readings[0] != readings[1]:
        problem = "these could be shares of 1 or percentages. Write them with a sign, as in 40%."
        raise rows[0].error(column, problem)
    return readings[0] if readings else read(tops[0])


def _trials(row: Row, columns: CountColumns, successes: int, scale: Scale) -> int:
    if columns.trials:
        return _whole(row, columns.trials)
    if columns.failures:
        return successes + _whole(row, columns.failures) + _aborted(row)
    return round(scale.out_of)


def _checked(row: Row, column: str, successes: int, trials: int, columns: CountColumns) -> Count:
    failures = _whole(row, columns.failures) if columns.failures else 0
    if not 0 <= successes <= trials - max(failures, _aborted(row)):
        others = " and its failures" if failures or _aborted(row) else ""
        raise row.error(
            column,
            f"{row.text(column)[:80]}{others} cannot be out of {trials} trials. Correct it or, if "
            "it is a percentage, write it with a sign, as in 40%.",
        )
    return Count(successes, trials, _aborted(row))


def _check_rate(row: Row, column: str, count: Count | None) -> None:
    if count and count.trials and (rate := number_in(row.text(column))):
        share = count.successes / count.trials
        if not (rate.rounds_from(share, 1) or rate.rounds_from(share, 100)):
            raise row.error(
                column,
                f"{row.text(column)} is not {count.successes} of {count.trials}. Correct one of "
                "them, or remove the column of rates.",
            )


def _unlabelled_totals(rows: list[Row], counts: dict[int, Count | None], policy: str) -> set[int]:
    """Rows with a blank where the policy's others name a task, that hold the sum of those."""
    each, found = defaultdict(list), set()
    for row in rows:
        if count := counts[row.line]:
            each[row.text(policy)].append((row, count))
    for own in each.values():
        row, most = max(own, key=lambda pair: pair[1].trials)
        sums = [sum(count[i] for _, count in own) for i in (0, 1)]
        blanks = (key for key in {*own[0][0].cells, *own[-1][0].cells} if not row.text(key))
        if len(own) > 2 and sums == [2 * most.successes, 2 * most.trials]:
            others = [other for other, _ in own if other is not row]
            if any(all(other.text(key) for other in others) for key in blanks):
                found.add(row.line)
    return found


def _says_total(row: Row) -> bool:
    return any(map(_is_total, row.cells.values()))


def _is_total(text: str) -> bool:
    return column_key(text).rstrip(":.") in (*_TOTALS, *_AVERAGES)


def _rate(row: Row, column: str) -> Number:
    if found := number_in(row.text(column)):
        return found
    raise row.error(column, f"{row.text(column)[:80]!r} is not a rate. Write it as 0.85 or 85%.")


def _aborted(row: Row) -> int:
    return 0 if is_placeholder(row.text("aborted")) else _whole(row, "aborted")


def _whole(row: Row, column: str) -> int:
    number = row.integer(column)
    if number is None or number < 0:
        raise row.error(column, "it is blank or below 0. Give a number of trials.")
    return number
