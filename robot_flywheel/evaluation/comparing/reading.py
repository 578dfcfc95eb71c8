"""From trial sheets, as their authors keep them, to one list of trials."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from robot_flywheel.episodes.sheets import NoHeader, Row, Sheet, column_key, read_sheet
from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.comparing.scores import Scale, is_placeholder, was_aborted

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


def read_trials(files: Mapping[str, bytes], layout: Layout, arms: tuple[str, ...] = ()) -> Trials:
    """`arms` are the policies to compare. A sheet may give each of them a column."""
    trials: list[Trial] = []
    warnings: list[str] = []
    policies, groups = Spellings(), Spellings()
    earlier: dict[tuple[object, ...], tuple[Row, float | None]] = {}
    sheets: dict[tuple[Trial, ...], str] = {}
    for name, data in files.items():
        sheet, outcomes = _find_sheet(data, name, layout, arms)
        if len(trials) + len(sheet.rows) > MAX_ROWS:
            raise InputError(f"{name} takes the rows past the limit of {MAX_ROWS:,}. Give fewer.")
        named = len(outcomes) > 1 or column_key(layout.policy or "policy") in sheet.columns
        if not named:
            warnings.append(
                f"{name} has no policy column, so its trials are taken as one policy's, "
                f"{PurePath(name).stem}. Name another column with --policy."
            )
        stamped: dict[tuple[object, ...], tuple[Row, float | None]] = {}
        fresh, repeats = [], 0
        for row, trial in _trials(sheet, outcomes, layout, named):
            group = trial.group and groups.of(trial.group)
            trial = trial._replace(policy=policies.of(trial.policy), group=group)
            if time := _time(row):
                key = (time, trial.scene, named and trial.policy)
                if key in earlier:
                    _check_same(row, trial.score, *earlier[key])
                    repeats += 1
                    continue
                stamped[key] = (row, trial.score)
            fresh.append(trial)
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


def _find_sheet(
    data: bytes, name: str, layout: Layout, arms: tuple[str, ...]
) -> tuple[Sheet, tuple[str, ...]]:
    """The sheet and its column of outcomes, or one such column for each arm."""
    policy = layout.policy or "policy"
    usual = (layout.outcome,) if layout.outcome else _OUTCOME_COLUMNS
    for outcome in usual:
        with suppress(NoHeader):
            return read_sheet(data, name, [policy, outcome]), (outcome,)
    if not layout.policy:
        if arms and not layout.outcome:
            with suppress(NoHeader):
                return read_sheet(data, name, arms), arms
        for outcome in usual:
            with suppress(NoHeader):
                sheet = read_sheet(data, name, [outcome])
                if outcome != "success" or layout.outcome or _is_a_flag(sheet):
                    return sheet, (outcome,)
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


def _trials(
    sheet: Sheet, outcomes: tuple[str, ...], layout: Layout, named: bool
) -> Iterator[tuple[Row, Trial]]:
    for column in (*layout.scene, layout.by):
        if column and column_key(column) not in (*sheet.columns, "file"):
            raise InputError(
                f"{sheet.name} has no column {column!r}. {choices(column, sheet.columns)}"
            )
    wide, policy_column = len(outcomes) > 1, layout.policy or "policy"
    scenes = layout.scene or (("scene",) if "scene" in sheet.columns else ())
    for row in sheet.rows:
        scene = tuple(row.text(column) for column in scenes)
        if layout.unpaired:
            scene = ()
        elif all(is_placeholder(name) for name in scene):
            scene = (sheet.name, str(row.line)) if wide else ()
        for outcome in outcomes:
            aborted = was_aborted(row, outcome)
            score = 0.0 if aborted else layout.scale.score(row, outcome)
            policy = outcome if wide else row.text(policy_column)
            if not named:
                policy = PurePath(sheet.name).stem
            if policy:
                yield row, Trial(policy, group_of(row, layout.by), scene, score, aborted)
            elif score is not None:
                raise row.error(policy_column, "it is blank. Fill it in, or remove the row.")


def _time(row: Row) -> str | None:
    """Only a date and time to the second tell a repeated row from a trial that ended alike."""
    times = (row.text(column) for column in _TIME_COLUMNS)
    return next((time.replace("T", " ") for time in times if _TO_THE_SECOND.search(time)), None)


def _check_same(row: Row, score: float | None, first: Row, first_score: float | None) -> None:
    if score != first_score:
        raise InputError(
            f"{row.sheet}, line {row.line} and {first.sheet}, line {first.line} give the trial at "
            f"{_time(row)} different outcomes. Correct one, or leave a file out."
        )
