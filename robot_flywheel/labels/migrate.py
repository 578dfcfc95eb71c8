"""Stored labels in today's names. The ledger itself is never rewritten."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.taxonomy import CHOICES, TRACKS, Group, Taxonomy

_Renames: TypeAlias = dict[tuple[Group, str, int], str | int]


class Migrated(NamedTuple):
    labels: list[Label]
    """One for each label given, in order and at today's version, less split or removed classes."""
    ask_again: list[str]
    """Episodes that lost a class, and that nobody has labelled under a version without it."""


def migrate(labels: Sequence[Label], taxonomy: Taxonomy) -> Migrated:
    """`labels` are in the order delivered: a superseded one asks for nothing."""
    renames: _Renames = {}
    migrated = [_migrate(label, taxonomy, renames) for label in labels]
    newest: dict[str, int] = {}
    for label in labels:
        newest[label.episode] = max(newest.get(label.episode, 0), label.taxonomy_version)
    lost_at = {label.judgement: version for label, version in migrated}
    ask_again = {episode for (episode, _), version in lost_at.items() if version > newest[episode]}
    return Migrated([label for label, _ in migrated], sorted(ask_again))


def _migrate(label: Label, taxonomy: Taxonomy, renames: _Renames) -> tuple[Label, int]:
    """With the last version that split or removed one of its classes, or 0."""
    lost_at = [0]

    def today(group: Group, name: str) -> str | None:
        if (key := (group, name, label.taxonomy_version)) not in renames:
            if name not in taxonomy.names(group, label.taxonomy_version):
                raise _unexplained(label, taxonomy, group, name)
            renames[key] = taxonomy.follow(*key)
        if isinstance(successor := renames[key], str):
            return successor
        lost_at.append(successor)
        return None

    fields = {
        field: today(group, name)
        for field, group in CHOICES.items()
        if (name := getattr(label, field)) is not None
    }
    segments = tuple(
        segment._replace(label=name)
        for segment in label.segments
        if (name := today(TRACKS[segment.track], segment.label))
    )
    changes = {**fields, "segments": segments, "taxonomy_version": taxonomy.version}
    return label.model_copy(update=changes), max(lost_at)


def _unexplained(label: Label, taxonomy: Taxonomy, group: Group, name: str) -> InputError:
    version = max(taxonomy.version, label.taxonomy_version + 1)
    return InputError(
        f"{label.annotator} labelled {label.episode} {name!r} under taxonomy version "
        f"{label.taxonomy_version}, and taxonomy.{group} no longer has that name. Put it back, or "
        f"set the taxonomy's `version: {version}` and say what became of it, as in "
        f"`changes: {{{version}: {{{group}: {{{name}: NEW_NAME}}}}}}`. "
        "Give a list of names if it was split, or null if it was removed."
    )
