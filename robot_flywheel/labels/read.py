"""Labels as they come back, checked against the taxonomy and the project's episodes."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from robot_flywheel.episodes.sheets import OUTCOME_WORDS, Row, Sheet, read_sheet
from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.studio_export import export_rows
from robot_flywheel.labels.taxonomy import Taxonomy

_PROBLEMS_SHOWN = 10
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*")')
_NOT_APPLICABLE = ("", "-", "none", "n/a", "na")
_SUMMARY_ROWS = ("total", "totals", "subtotal", "grand total", "sum", "average")


def read_labels(
    data: bytes, name: str, taxonomy: Taxonomy, frames: Mapping[str, int]
) -> list[Label]:
    """Read a Label Studio export or a filled-in sheet: every label in it, or an InputError.

    `frames` maps each known episode's id to its length.
    """
    exported = name.lower().endswith(".json") or _JSON_START.match(data)
    rows = export_rows(data, name) if exported else _sheet_rows(data, name)
    labels: dict[tuple[str, str], Label] = {}
    problems = []
    for row in rows:
        try:
            label = _label(row, taxonomy, frames)
            if label is None:
                continue
            # An export dates its annotations, so the latest wins. A sheet's order says nothing.
            if not exported and labels.get(label.judgement, label) != label:
                raise row.error(
                    "episode",
                    f"{label.annotator} labelled {label.episode} differently on an earlier line. "
                    "Remove one of the rows, or name the annotator of each.",
                )
            labels[label.judgement] = label
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        hidden = len(problems) - _PROBLEMS_SHOWN
        more = [f"... and {hidden} more."] if hidden > 0 else []
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    if not labels:
        raise InputError(f"{name} holds no label. Give at least one episode an outcome.")
    return list(labels.values())


def _sheet_rows(data: bytes, name: str) -> list[Row]:
    sheet = read_sheet(data, name, required=("episode", "outcome"))
    _refuse_misspelt_columns(sheet)
    return [row for row in sheet.rows if row.text("episode").lower() not in _SUMMARY_ROWS]


def _refuse_misspelt_columns(sheet: Sheet) -> None:
    """These columns are optional, so a slip in a name would silently lose what training needs."""
    for column in ("failure_mode", "onset", "exclude"):
        near = get_close_matches(column, sheet.columns, n=1, cutoff=0.8)
        if near and near != [column]:
            raise InputError(
                f"{sheet.name} has a column {near[0]!r} and none called {column!r}. Rename it."
            )


def _label(row: Row, taxonomy: Taxonomy, frames: Mapping[str, int]) -> Label | None:
    """None if nobody has filled the row in."""
    outcome = row.choice("outcome", OUTCOME_WORDS)
    modes = {mode: mode for mode in taxonomy.failure_modes}
    named = row.text("failure_mode") in modes or _applies(row, "failure_mode")
    mode = row.choice("failure_mode", modes) if named else None
    onset = row.integer("onset") if _applies(row, "onset") else None
    exclude = _applies(row, "exclude") and bool(row.flag("exclude"))
    if mode is not None or onset is not None:
        given = f"failure_mode is {mode!r}" if mode else f"onset is {onset}"
        if outcome is None:
            raise row.error("outcome", f"it is blank, but {given}. Write failure or recovered.")
        if outcome == "success":
            raise row.error(
                "outcome",
                f"it is success, but {given}. Write failure or recovered, or clear the other.",
            )
    if outcome is None and not exclude and not row.text("note"):
        return None
    episode = _episode(row, frames)
    if onset is not None and not 0 <= onset < frames[episode]:
        raise row.error(
            "onset",
            f"frame {onset} is outside {episode}. Give a frame from 0 to {frames[episode] - 1}.",
        )
    return Label(
        episode=episode,
        annotator=" ".join(row.text("annotator").split()) or "unnamed",
        batch=row.text("batch") or None,
        taxonomy_version=taxonomy.version,
        outcome=outcome or "unknown",
        failure_mode=mode,
        onset=onset,
        exclude=exclude,
        note=row.text("note"),
    )


def _applies(row: Row, column: str) -> bool:
    return row.text(column).lower() not in _NOT_APPLICABLE


def _episode(row: Row, frames: Mapping[str, int]) -> str:
    # No "did you mean" here: ids are digests, so a similar one is just another episode.
    typed = row.text("episode")
    for episode in (typed, typed.lower()):
        if episode in frames:
            return episode
    raise row.error(
        "episode",
        f"{typed[:80]!r} is not an episode of this project. "
        "Use the id that the batch gave, or ingest its recording first.",
    )
