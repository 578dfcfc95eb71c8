"""Whether a row of a sheet is one trial or a count of many, and which columns hold the counts."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from robot_flywheel.compare.scores import FRACTION, is_placeholder, number_in
from robot_flywheel.errors import InputError
from robot_flywheel.sheets.sheet import Sheet, column_key

_TRIAL = r"(trial|episode|rollout|run|eval|evaluation|test|sample)"
_NUMBER_OF = r"((n|no\.?|nb|nr|num|number|total|#)_?(of_)?)"


def _counting(one: str, many: str) -> re.Pattern[str]:
    """`successes`, `num_successes`, `n_success` or `success_count`, but not `success`."""
    either = f"({one}|{many})"
    return re.compile(rf"{_NUMBER_OF}?({many})|{_NUMBER_OF}{either}|{either}_?(count|total|\(n\))")


_SUCCESSES = _counting(
    "success|ok|pass", f"successes|succeeded|wins|passe[sd]|successful(_{_TRIAL}s)?"
)
_FLAGS = ("succeeded", "successful", "passed")
"""Of those, the names that may also head a column of yes and no."""
_FAILURES = _counting("failure|fail", f"failures|fails|losses|failed(_{_TRIAL}s)?")
_TRIALS = re.compile(
    _counting(_TRIAL, f"(eval_|test_)?{_TRIAL}s").pattern + r"|n|total|count|out_of|sample_size"
)
_ATTEMPTS = _counting("attempt", "attempts|tries")
"""These may be the tries within one trial."""
_RATE = re.compile(
    r"(.+_)?rate|sr|(success|pass)(rate|_ratio|_fraction)|(pc|pct|percent|avg|mean|%)_?success"
)
_SUCCESS_RATE = re.compile(r"(?!.*rate$).*|(.*success_?|pass_?)?rate")
_PERCENT = re.compile(r"_?[(\[]?(%|pct|percent|percentage)[)\]]?$")
_SCORE = re.compile(r"score|reward|progress|grade|points")
_ONE_TRIAL = re.compile(r"(trial|episode|rollout)(_?(id|index|idx|ix|no\.?|number|#))?")

USUAL = ("successes", "num_successes", "n_success", "success_rate", "pc_success")
"""What a header is looked for by, in a table that has no column of policies."""


class CountColumns(NamedTuple):
    kind: Literal["fractions", "successes", "rates", "frequencies"]
    """What the outcomes hold: 20/50, 20, 0.4, or a word that `trials` counts."""
    trials: str | None = None
    failures: str | None = None


def outcome_column(sheet: Sheet) -> str | None:
    """Its one column of successes or, failing that, of success rates."""
    for found in (_named(sheet, _SUCCESSES), success_rates(sheet)):
        if len(found) > 1:
            raise InputError(f"{sheet.name} has {' and '.join(found)}. Name one with --outcome.")
        if found:
            return found[0]
    return None


def success_rates(sheet: Sheet) -> list[str]:
    rates = filter(_is_rate, sheet.columns)
    return [one for one in rates if _SUCCESS_RATE.fullmatch(_PERCENT.sub("", one))]


def is_percent(column: str) -> bool:
    return bool(_PERCENT.search(column) or re.match(r"pc_|pct|percent|%", column))


def count_columns(
    sheet: Sheet, outcomes: Sequence[str], policy: str, has_scenes: bool, out_of: float
) -> CountColumns | None:
    """None if each row is one trial. A sheet that could be either is refused."""
    column, wide = column_key(outcomes[0]), len(outcomes) > 1
    cells = [row.text(one) for row in sheet.rows for one in outcomes]
    cells = [cell for cell in cells if not is_placeholder(cell)]
    numbered = any(_ONE_TRIAL.fullmatch(one) for one in sheet.columns)
    is_score = not wide and bool(_SCORE.search(column))
    if fraction := next(filter(FRACTION.fullmatch, cells), None):
        if not (numbered or is_score):
            return CountColumns("fractions")
        if out_of != 1:
            return None
        raise InputError(
            f"{sheet.name}, column {column}: {fraction!r} could be a count of successes or one "
            "trial's score. For a score, give the top one with --out-of. For counts, call the "
            "column successes, and leave out any that numbers trials."
        )

    values = [found for cell in cells if (found := number_in(cell))]
    binary = all(one.share(1) in (0, 1) for one in values)
    whole = all(one.value.is_integer() and not one.percent for one in values)
    is_flag = len(values) < len(cells) or (binary and column in _FLAGS)
    counts = not wide and not is_flag and bool(_SUCCESSES.fullmatch(column))
    rates = not wide and (_is_rate(column) or (counts and not whole))
    if not cells or (numbered and not ((rates or counts) and _named(sheet, _TRIALS))):
        return None
    trials = _trials_column(sheet, outcomes, policy, with_attempts=counts or rates or not binary)
    failures = _failures_column(sheet, binary) if whole and not wide else None

    # The column's name says that it sums trials up.
    if rates or counts:
        if trials or failures or (counts and whole and out_of > 1):
            return CountColumns("rates" if rates else "successes", trials, failures)
        if rates or not binary:
            raise _lacks_trials(sheet, column)
        return None
    # It holds outcomes, as a sheet of trials does.
    if binary:
        if failures and column == "success" and not trials and not has_scenes:
            return CountColumns("successes", None, failures)
        return _frequencies(sheet, column, trials, policy) if trials and not wide else None
    # It holds other numbers, which only the rest of the sheet tells from scores.
    if is_score and (has_scenes or out_of != 1):
        return None
    if trials and _ATTEMPTS.fullmatch(trials) and (is_score or (not whole and column != "success")):
        trials = None
    if trials and is_score:
        raise _either(sheet, column, trials)
    if trials or (failures and not is_score):
        return CountColumns("successes" if whole and out_of != 100 else "rates", trials, failures)
    cases = {(row.text(policy), "" if is_score else row.text("task")) for row in sheet.rows}
    if not has_scenes and len(cells) > 1 and len(cases) == len(sheet.rows):
        raise _lacks_trials(sheet, column)
    return None


def _failures_column(sheet: Sheet, binary: bool) -> str | None:
    """Beside successes of 0 and 1, failures of 0 and 1 are flags."""
    found = _named(sheet, _FAILURES) or [one for one in sheet.columns if one in ("failure", "fail")]
    return found[0] if found and (not binary or _counts_many(sheet, found[0])) else None


def _trials_column(
    sheet: Sheet, outcomes: Sequence[str], policy: str, with_attempts: bool
) -> str | None:
    taken = {column_key(one) for one in (*outcomes, policy)}
    found = _named(sheet, _TRIALS) or (_named(sheet, _ATTEMPTS) if with_attempts else [])
    found = [one for one in found if one not in taken and not _numbers_rows(sheet, one, policy)]
    if not with_attempts:
        found = [one for one in found if _counts_many(sheet, one)]
    elif len({tuple(row.text(one) for row in sheet.rows) for one in found}) > 1:
        raise InputError(
            f"{sheet.name}: {' or '.join(found)} could be the number of trials. Keep that one, and "
            "rename the others."
        )
    return found[0] if found else None


def _frequencies(sheet: Sheet, column: str, trials: str, policy: str) -> CountColumns | None:
    """As a pivot table gives them: old, success, 20 and then old, failure, 30."""
    labels = [one for one in sheet.columns if one not in (column, trials) and not _is_share(one)]
    cases = [tuple(row.text(one) for one in labels) for row in sheet.rows]
    distinct = {(case, row.text(column)) for case, row in zip(cases, sheet.rows, strict=True)}
    if len(distinct) < len(cases):
        return None
    if len(set(cases)) < len(cases):
        return CountColumns("frequencies", trials)
    if max(Counter(row.text(policy) for row in sheet.rows).values()) == 1:
        raise _either(sheet, column, trials)
    return None


def _numbers_rows(sheet: Sheet, column: str, policy: str) -> bool:
    """Whether it runs 1, 2, 3, through the sheet or for each policy, in whatever order."""
    each: dict[str, list[float]] = {}
    for row in sheet.rows:
        if found := number_in(row.text(column)):
            each.setdefault(row.text(policy), []).append(found.value)

    def runs(numbers: list[float]) -> bool:
        return sorted(numbers) in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])

    every = [number for numbers in each.values() for number in numbers]
    return len(every) > len(each) and (runs(every) or all(map(runs, each.values())))


def _counts_many(sheet: Sheet, column: str) -> bool:
    cells = [row.text(column) for row in sheet.rows if not is_placeholder(row.text(column))]
    numbers = [found.value for cell in cells if (found := number_in(cell))]
    return len(numbers) == len(cells) and max(numbers, default=0) > 1


def _named(sheet: Sheet, name: re.Pattern[str]) -> list[str]:
    return [column for column in sheet.columns if name.fullmatch(column)]


def _is_rate(column: str) -> bool:
    bare = _PERCENT.sub("", column)
    return bool(_RATE.fullmatch(bare)) or (bare != column and bare in ("success", "successes"))


def _is_share(column: str) -> bool:
    return _is_rate(column) or is_percent(column) or column in ("share", "proportion", "fraction")


def _lacks_trials(sheet: Sheet, column: str) -> InputError:
    return InputError(
        f"{sheet.name}: {column} seems to sum up many trials, and no column says how many. "
        "Add one called trials. If each row is one graded trial, add one called trial that numbers "
        "them."
    )


def _either(sheet: Sheet, column: str, trials: str) -> InputError:
    return InputError(
        f"{sheet.name}: a row could be one trial, or as many as the column {trials} says. For "
        f"counts, give the successes in a column called successes, in place of {column}. If each "
        "row is one trial, add a column called trial that numbers them."
    )
