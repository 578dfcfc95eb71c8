"""Label Studio's full JSON export, as the rows that the same answers would make in a sheet."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import AliasChoices, AwareDatetime, BaseModel, ConfigDict, Field, RootModel

from robot_flywheel.episodes.grids import check_size
from robot_flywheel.episodes.sheets import Row, column_key
from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json, validate


class _Part(BaseModel):
    """An export holds much more than is read here, so unknown keys are let through."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Range(_Part):
    start: int


class _Value(_Part):
    choices: list[str] = []
    text: list[str] | str = []
    number: str | None = None
    ranges: list[_Range] = []


class _Result(_Part):
    from_name: str = ""
    value: _Value = _Value()


class _User(_Part):
    id: int
    email: str = ""


class _Annotation(_Part):
    completed_by: int | _User | None = None
    was_cancelled: bool = False
    updated_at: AwareDatetime | None = None
    result: list[_Result]


class _Data(_Part):
    episode: str = Field(default="", validation_alias=AliasChoices("episode", "episode_id"))
    batch: str | None = None
    first_frame: int = 0


class _Task(_Part):
    id: int | None = None
    data: _Data
    annotations: list[_Annotation] = []


@dataclass(frozen=True)
class _Answers(Row):
    """A row whose `line` is the id of its task."""

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.sheet}, task {self.line}, {column}: {problem}")


def export_rows(data: bytes, name: str) -> list[Row]:
    """A row for each annotation, oldest first. Skips, drafts and predictions give none."""
    check_size(len(data), name)
    plain = parse_json(RootModel[Any], data, name).root
    dated = []
    for position, entry in enumerate(plain if isinstance(plain, list) else [plain], start=1):
        if not isinstance(entry, dict) or "data" not in entry:
            raise InputError(
                f"{name} is not a full Label Studio export: entry {position} has no 'data'. "
                "Export the project as JSON, not JSON-MIN."
            )
        task = validate(_Task, entry, f"{name}, entry {position}")
        for annotation in task.annotations:
            if not annotation.was_cancelled:
                row = _Answers(name, task.id or position, _cells(task.data, annotation))
                dated.append((annotation.updated_at or datetime.min.replace(tzinfo=UTC), row))
    return [row for _, row in sorted(dated, key=lambda pair: pair[0])]


def _cells(data: _Data, annotation: _Annotation) -> dict[str, str]:
    answers: dict[str, list[str]] = {}
    starts = []
    for result in annotation.result:
        control, value = column_key(result.from_name), result.value
        typed = [value.text] if isinstance(value.text, str) else value.text
        answers.setdefault(control, []).extend([*value.choices, *typed, value.number or ""])
        if control == "onset":
            starts += [span.start for span in value.ranges]
    if starts:
        # The timeline counts the video's frames from 1, though a range can be dragged to 0.
        answers["onset"] = [str(max(min(starts) - 1, 0) - data.first_frame)]
    return {
        "annotator": _name_of(annotation.completed_by),
        **{control: "; ".join(filter(None, parts)).strip() for control, parts in answers.items()},
        "episode": data.episode.strip(),
        "batch": data.batch or "",
    }


def _name_of(user: int | _User | None) -> str:
    if isinstance(user, _User):
        return user.email or _name_of(user.id)
    return "" if user is None else f"user {user}"
