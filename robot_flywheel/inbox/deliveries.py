"""One pass over an inbox, and what is remembered of each delivery until the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import Field, model_validator

from robot_flywheel.episodes.integrity import Finding, NotReady
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.listing import deliveries, retry_fingerprint
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Intake, Record
from robot_flywheel.store.base import Entry, Missing


class Delivery(Frozen):
    signature: str = Field(description="Of its listing. It only says whether to look inside.")
    content: str | None = Field(None, description="A digest of its data. Version 1 kept none.")
    size: int = 0
    attempts: int = Field(0, description="How many episodes a recording declares, sound or not.")
    origin: str | None = Field(None, description="A digest of a recording's sidecars.")
    episodes: tuple[str, ...] = Field((), description="The ids of those that it holds.")
    findings: tuple[Finding, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in stored.items() if key != "sidecars"}


class Deliveries(Frozen):
    format_version: int = 2
    read: dict[str, Delivery] = {}


class IntakeResult(NamedTuple):
    record: Record
    summary: str


def deliveries_read(project: Project, record: Record, inbox: str) -> dict[str, Delivery]:
    if inbox not in record.intake:
        return {}
    stored = project.objects.get(record.intake[inbox].deliveries)
    return parse_json(Deliveries, stored, f"The deliveries to {inbox}").read


def signature_of(files: list[Entry]) -> str:
    return fingerprint((one.key, one.size, one.stamp) for one in files)


class InboxScan:
    """One scan of an inbox. A bad delivery is refused, and the others are still read."""

    def __init__(self, project: Project, record: Record, inbox: str) -> None:
        self.project, self.record, self.inbox = project, record, inbox
        self.entries = deliveries(project.store, inbox)
        self.read = deliveries_read(project, record, inbox)
        self.refused: dict[str, str] = {}
        self.unfinished: dict[str, str] = {}

    def is_unchanged(self, key: str, files: list[Entry]) -> bool:
        last = self.read.get(key)
        return bool(last and last.content and last.signature == signature_of(files))

    @contextmanager
    def trying(self, key: str) -> Iterator[None]:
        try:
            yield
        except (NotReady, Missing) as error:
            self.unfinished[key] = str(error)
        except InputError as error:
            self.refused[key] = str(error)

    def done(self, record: Record, summary: str) -> IntakeResult:
        stored = Deliveries(read=self.read).model_dump_json().encode()
        intake = Intake(
            listing=fingerprint(self.entries),
            context=retry_fingerprint(self.project, record, self.inbox),
            deliveries=self.project.objects.put(stored),
            refused=self.refused,
            unfinished=self.unfinished,
        )
        summary += f" {len(self.refused)} refused." if self.refused else ""
        summary += f" {len(self.unfinished)} not yet whole." if self.unfinished else ""
        return IntakeResult(record.but(intake=record.intake | {self.inbox: intake}), summary)
