"""From a release to the episodes and labels that shaped it, and back."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from robot_flywheel.project.project import Project
from robot_flywheel.project.record import Record
from robot_flywheel.robot.release import Manifest
from robot_flywheel.schema import Frozen, parse_json


class Source(Frozen):
    """One real episode that training was given, with one of its labels if it has any."""

    episode: str
    purpose: str
    split: str
    batch: str | None
    """That asked for the label, or for the correction."""
    annotator: str | None = None
    taxonomy_version: int | None = None


class Sources(Frozen):
    format_version: int = 1
    sources: tuple[Source, ...] = ()


class Use(NamedTuple):
    release: str
    through: str
    """The release that was trained on the source: this one, or an ancestor."""
    source: Source


def uses(project: Project, record: Record) -> Iterator[Use]:
    """Fine-tuning starts from a release's weights, so a release inherits its parent's sources."""
    inherited: dict[str | None, dict[Source, str]] = {None: {}}
    for entry in record.releases:
        parent = parse_json(Manifest, project.objects.get(entry.manifest), entry.version).lineage
        stored = project.objects.get(entry.sources) if entry.sources else b"{}"
        own = parse_json(Sources, stored, f"The sources of {entry.version}").sources
        inherited[entry.version] = inherited[parent.parent] | dict.fromkeys(own, entry.version)
        for source, through in inherited[entry.version].items():
            yield Use(entry.version, through, source)


def releases_among(found: Iterable[Use]) -> list[str]:
    return list(dict.fromkeys(use.release for use in found))
