"""From sheets of trials or of counts, as their authors keep them, to one list of trials."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple

from robot_flywheel.compare.count_columns import USUAL, count_columns, outcome_column
from robot_flywheel.compare.counts import Count, read_counts
from robot_flywheel.compare.eval_info import (
    is_json,
    names_of,
    read_eval_info,
    scene_columns,
)
from robot_flywheel.compare.scores import Scale, is_placeholder, was_aborted
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sheets.sheet import NoHeader, Row, Sheet, column_key, read_sheet

MAX_ROWS = 100_000

_OUTCOME_COLUMNS = ("outcome", "success", "result", "score")
_TIME_COLUMNS = ("timestamp", "time", "started_at")
_TO_THE_SECOND = re.compile(r"[0-9][T ]+[0-9]{1,2}:[0-9]{2}:[0-9]{2}")


@dataclass(frozen=True)
class Layout:
    """Which column says what. Those left out are looked for under their usual names."""

    policy: str | None = None
    outcome: str | None = None
    scene: tuple[str, ...] = ()
    by: str | None = None
    scale: Scale = field(default_factory=Scale)
    unpaired: bool = False
    """Whether to ignore scenes."""


class Trial(NamedTuple):
    policy: str
    group: str | None
    scene: tuple[str, ...]
    """Empty if the sheet does not say."""
    score: float | None
    aborted: bool
    task: str = ""
    """Given for trials that were summed up by task, whose tasks must match to be compared."""


class Trials(NamedTuple):
    trials: list[Trial]
    warnings: list[str]


def name_key(name: str) -> str:
    """The same for names that differ in letter case, spacing, Unicode form or a last full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


class Spellings(dict[str, str]):
    """Gives each name as it was first spelt."""

    def of(self, name: str) -> str:
        return self.setdefault(name_key(name), name)


def read_trials(
    files: Mapping[str, bytes], layout: Layout, compared: tuple[str, ...] = ()
) -> Trials:
    """`compared` are the policies to compare. A sheet may give each of them a column."""
    trials: list[Trial] = []
    warnings: list[str] = []
    policies, groups = Spellings(), Spellings()
    earlier: dict[tuple[object, ...], tuple[Row, list[float | None]]] = {}
    sheets: dict[tuple[Trial, ...], str] = {}
    for name, data in files.items():
        if by_task := is_json(data, name):
            sheet = read_eval_info(data, name, _policy_of(name, files, compared))
            outcomes: tuple[str, ...] = (layout.outcome or "success",)
            own = replace(layout, policy=None, scene=layout.scene or scene_columns(sheet))
        else:
            (sheet, outcomes), own = _find_sheet(data, name, layout, compared), layout
        _check_limit(len(trials) + len(sheet.rows), name)
        named = len(outcomes) > 1 or column_key(own.policy or "policy") in sheet.columns
        if not named:
            warnings.append(
                f"{name} has no policy column, so its trials are taken as one policy's, "
                f"{PurePath(name).stem}. Name another column with --policy."
            )
        stamped: dict[tuple[object, ...], tuple[Row, list[float | None]]] = {}
        fresh: list[Trial] = []
        repeats = 0
        for row, trial, count in _rows(sheet, outcomes, own, named, warnings):
            group = trial.group and groups.of(trial.group)
            task = name_key(row.text("task")) if count or by_task else ""
            trial = trial._replace(policy=policies.of(trial.policy), group=group, task=task)
            _check_limit(len(trials) + len(fresh) + (count.trials if count else 0), name)
            each = _counted(trial, count) if count else [trial]
            scores = [one.score for one in each]
            if time := _time(row):
                key = (time, trial.scene, named and trial.policy, task)
                if key in earlier:
                    _check_same(row, scores, *earlier[key])
                    repeats += len(each)
                    continue
                stamped[key] = (row, scores)
            fresh += each
        if repeats:
            warnings.append(
                f"{name} repeats {repeats} trials of an earlier file. Each counts once."
            )
        if fresh and (twin := sheets.setdefault(tuple(fresh), name)) != name:
            warnings.append(f"{name} reads the same as {twin}. Both count: leave out any copy.")
        earlier |= stamped
        trials += fresh
    if all(trial.score is None for trial in trials):
        raise InputError(f"No trial in {', '.join(files)} has an outcome. Fill some in.")
    return Trials(trials, warnings)


def group_of(row: Row, by: str | None) -> str | None:
    if by is None:
        return None
    if column_key(by) in row.cells or column_key(by) != "file":
        return row.text(by) or "(blank)"
    return row.sheet


def _check_limit(trials: int, name: str) -> None:
    if trials > MAX_ROWS:
        raise InputError(f"{name} takes the trials past the limit of {MAX_ROWS:,}. Give fewer.")


def _policy_of(name: str, files: Mapping[str, bytes], compared: tuple[str, ...]) -> str:
    """The compared policy that the file's path names, or else the name of its folder."""
    names = list(names_of(name, files.keys()))
    for known in (names[:3], names):
        keys = {name_key(one) for one in known}
        if len(fitting := [side for side in compared if name_key(side).rstrip("/") in keys]) == 1:
            return fitting[0]
    return names[0]


def _find_sheet(
    data: bytes, name: str, layout: Layout, compared: tuple[str, ...]
) -> tuple[Sheet, tuple[str, ...]]:
    """The sheet and its column of outcomes, or one such column for each compared policy."""
    policy = layout.policy or "policy"
    usual = (layout.outcome,) if layout.outcome else _OUTCOME_COLUMNS
    for outcome in usual:
        with suppress(NoHeader):
            return read_sheet(data, name, [policy, outcome]), (outcome,)
    if not layout.policy:
        if compared and not layout.outcome:
            with suppress(NoHeader):
                return read_sheet(data, name, compared), compared
        for outcome in usual:
            with suppress(NoHeader):
                sheet = read_sheet(data, name, [outcome])
                if outcome != "success" or layout.outcome or _is_a_flag(sheet):
                    return sheet, (outcome,)
    for known in () if layout.outcome else (policy,) if layout.policy else (policy, *USUAL):
        with suppress(NoHeader):
            if column := outcome_column(sheet := read_sheet(data, name, [known])):
                return sheet, (column,)
    try:
        return read_sheet(data, name, [policy, usual[0]]), usual[:1]
    except NoHeader as error:
        raise NoHeader(
            f"{error} Or name yours with --policy and --outcome or, if each row holds a policy's "
            "real and simulated rates, with --real and --sim."
        ) from None


def _is_a_flag(sheet: Sheet) -> bool:
    """False where a trial whose outcome is `success` has been mistaken for the header."""
    words = {column_key(row.text("success")) for row in sheet.rows}
    return bool(words) and words.isdisjoint(("success", "failure", "fail", "failed", "timeout"))


def _rows(
    sheet: Sheet, outcomes: tuple[str, ...], layout: Layout, named: bool, warnings: list[str]
) -> Iterator[tuple[Row, Trial, Count | None]]:
    """With a count, the trial has no score, and stands for all that the row counts."""
    for column in (*layout.scene, layout.by, *outcomes):
        if column and column_key(column) not in (*sheet.columns, "file"):
            raise InputError(
                f"{sheet.name} has no column {column!r}. {choices(column, sheet.columns)}"
            )
    wide, policy_column = len(outcomes) > 1, layout.policy or "policy"
    scenes = layout.scene or (("scene",) if "scene" in sheet.columns else ())
    columns = count_columns(sheet, outcomes, policy_column, bool(scenes), layout.scale.out_of)
    for outcome in outcomes:
        rows: list[tuple[Row, Count | None]] = [(row, None) for row in sheet.rows]
        if columns:
            rows, said = read_counts(sheet, outcome, columns, layout.scale, policy_column)
            warnings += [one for one in said if one not in warnings]
        for row, count in rows:
            scene = tuple(row.text(column) for column in scenes)
            if layout.unpaired:
                scene = ()
            elif all(is_placeholder(name) for name in scene):
                scene = (sheet.name, str(row.line)) if wide and not columns else ()
            aborted = not columns and was_aborted(row, outcome)
            score = None if columns else 0.0 if aborted else layout.scale.score(row, outcome)
            policy = outcome if wide else row.text(policy_column)
            if not named:
                policy = PurePath(sheet.name).stem
            if policy:
                yield row, Trial(policy, group_of(row, layout.by), scene, score, aborted), count
            elif count or score is not None:
                raise row.error(policy_column, "it is blank. Fill it in, or remove the row.")


def _counted(trial: Trial, count: Count) -> list[Trial]:
    failed = count.trials - count.successes - count.aborted
    return (
        [trial._replace(score=1.0)] * count.successes
        + [trial._replace(score=0.0)] * failed
        + [trial._replace(score=0.0, aborted=True)] * count.aborted
    )


def _time(row: Row) -> str | None:
    """Only a date and time to the second tell a repeated row from a trial that ended alike."""
    times = (row.text(column) for column in _TIME_COLUMNS)
    return next((time.replace("T", " ") for time in times if _TO_THE_SECOND.search(time)), None)


def _check_same(row: Row, scores: object, first: Row, first_scores: object) -> None:
    if scores != first_scores:
        raise InputError(
            f"{row.sheet}, line {row.line} and {first.sheet}, line {first.line} give the trial at "
            f"{_time(row)} different outcomes. Correct one, or leave a file out."
        )
