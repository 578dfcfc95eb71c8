"""What the flywheel asks of a site, and the site's answers, without the sheets in between."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from posixpath import basename
from typing import NamedTuple, TypeAlias

from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.plans import TRIAL_SHEET, read_key
from robot_flywheel.evaluation.regression_suite import AS_SCENE
from robot_flywheel.labels.batch.files import CORRECTIONS_SHEET, LABELS_SHEET
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.sheets.sheet import read_sheet, write_sheet
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing, Store

TRIALS_PER_SITTING = 100

Answer: TypeAlias = bool | Mapping[str, object] | None
"""Whether it succeeded, if that is known, or the cells of a sheet's row."""


class Trial(NamedTuple):
    scene: str
    release: str
    setup: str
    """What the scene must have in it, such as `product=jar`. Usually nothing."""


class Request:
    """`folder` is a batch or a trial plan, as a key of the store. With none, it is production."""

    def __init__(self, store: Store, folder: str | None) -> None:
        self._store, self._folder, self.name = store, folder, basename(folder or "")
        self.wants_production = folder is None

    @property
    def to_correct(self) -> list[str]:
        """Scenes."""
        return [row["scene"] for row in self._rows(CORRECTIONS_SHEET, "scene")]

    @property
    def to_label(self) -> list[str]:
        """Episodes. One that needs a second opinion comes twice."""
        return [row["episode"] for row in self.label_rows]

    @cached_property
    def label_rows(self) -> list[dict[str, str]]:
        return self._rows(LABELS_SHEET, "episode")

    @property
    def trials(self) -> list[Trial]:
        """The next sitting's. The flywheel may need no more after it."""
        key, trials = read_key(self._store, self.name) if self._sitting else {}, []
        for row in self._sitting:
            scene, setup = row["scene"], row.get("setup", "")
            if setup.startswith(AS_SCENE):
                scene, setup = setup.removeprefix(AS_SCENE), ""
            if (code := row["policy"]) not in key:
                sheet = f"{self._folder}/{TRIAL_SHEET}"
                raise InputError(f"{sheet} has a row for the policy {code!r}. {choices(code, key)}")
            trials.append(Trial(scene, key[code], setup))
        return trials

    def label(self, answers: Iterable[Answer]) -> None:
        """One for each of `to_label`."""
        rows, asked = [], dict[str, int]()
        for row in _filled(self.label_rows, answers, "labels"):
            asked[row["episode"]] = asked.get(row["episode"], 0) + 1
            rows.append(row | {"annotator": row["annotator"] or f"script-{asked[row['episode']]}"})
        self.deliver_labels(rows)

    def deliver_labels(self, rows: Sequence[Mapping[str, object]]) -> None:
        _put(self._store, f"{folders.LABELS}/{self.name}.csv", rows)

    def report(self, answers: Iterable[Answer]) -> None:
        """One for each of `trials`. An incident that no answer names is not recorded."""
        asked = [{k: v for k, v in row.items() if k not in INCIDENTS} for row in self._sitting]
        rows = _filled(asked, answers, "trials")
        _put(self._store, f"{self._returned}/sitting-{self._sittings + 1}.csv", rows)

    @property
    def _returned(self) -> str:
        return f"{folders.OUTCOMES}/trials-{self.name}"

    @cached_property
    def _sittings(self) -> int:
        return len(self._store.list(self._returned))

    @cached_property
    def _sitting(self) -> list[dict[str, str]]:
        rows = self._rows(TRIAL_SHEET, "scene", "policy")
        return rows[self._sittings * TRIALS_PER_SITTING :][:TRIALS_PER_SITTING]

    def _rows(self, file: str, *required: str) -> list[dict[str, str]]:
        if self._folder is None:
            return []
        try:
            sheet = read_sheet(self._store.get(key := f"{self._folder}/{file}"), key, required)
        except Missing:  # it asks for something else
            return []
        return [{column: row.text(column) for column in sheet.columns} for row in sheet.rows]


def deliver_results(store: Store, shift: str, rows: Sequence[Mapping[str, object]]) -> None:
    """End-of-line results, each with a robot, an episode and an outcome."""
    _put(store, f"{folders.OUTCOMES}/end-of-line-{shift}.csv", rows)


def cells_of(answer: Answer) -> Mapping[str, object]:
    if isinstance(answer, Mapping):
        return answer
    return {"outcome": "unknown" if answer is None else "success" if answer else "failure"}


def _filled(rows: Sequence[dict[str, str]], answers: Iterable[Answer], what: str) -> list[dict]:
    if len(given := list(answers)) != len(rows):
        raise InputError(f"The request has {len(rows)} {what}, and {len(given)} were answered.")
    return [{**row, **cells_of(answer)} for row, answer in zip(rows, given, strict=True)]


def _put(store: Store, key: str, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        store.put(key, write_sheet(list({name: 0 for row in rows for name in row}), rows))
