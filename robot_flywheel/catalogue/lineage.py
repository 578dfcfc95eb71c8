"""From a release to the episodes and labels that shaped it, and back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from robot_flywheel.catalogue.project_data import ProjectData, batch_of
from robot_flywheel.outcomes.success import among
from robot_flywheel.robot.release import Manifest
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record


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


def sources_of(data: ProjectData, episodes: Sequence[str]) -> bytes:
    """What a release stores of the real episodes that it was given, and of their labels."""
    rows, sources = data.catalogue.table.loc[episodes], []
    for row in rows[rows["takeover_frames"] > 0].itertuples():
        batch = f"cycle-{row.cycle}" if row.purpose == "correction" else None
        sources.append(Source(episode=row.Index, purpose=row.purpose, split=row.split, batch=batch))
    sources += [
        Source(
            episode=label.episode,
            purpose=rows["purpose"][label.episode],
            split=rows["split"][label.episode],
            batch=batch_of(label),
            annotator=label.annotator,
            taxonomy_version=label.taxonomy_version,
        )
        for label in data.labels
        if label.episode in rows.index and label.judgement not in data.review.held
    ]
    # The rest were chosen by their outcome alone.
    rest = rows[~among(rows.index, {one.episode for one in sources})]
    sources += [
        Source(episode=row.Index, purpose=row.purpose, split=row.split, batch=None)
        for row in rest.itertuples()
    ]
    return Sources(sources=tuple(sources)).model_dump_json().encode()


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
