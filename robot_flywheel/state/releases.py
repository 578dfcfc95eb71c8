"""External checkpoints in the store: each file once, named by its content."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from robot_flywheel.config.settings import Settings
from robot_flywheel.errors import InputError
from robot_flywheel.robot.checkpoint import File, Listing, digest_of_stream
from robot_flywheel.robot.release import Lineage, Manifest, Release
from robot_flywheel.schema import parse_json
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record, ReleaseEntry
from robot_flywheel.store.objects import digest_of

MOST_FILES = 10_000


def release_from(
    folder: Path, project: Project, record: Record, settings: Settings, lineage: Lineage
) -> Release:
    """The checkpoint in `folder` as the next release. Nothing is stored yet."""
    listing = _listing(folder, project.settings.outside.max_checkpoint_gb)
    weights = listing.model_dump_json(indent=1).encode()
    manifest = Manifest(
        version=f"v{len(record.releases) + 1}",
        kind="outside",
        digest=digest_of(weights),
        job=settings.job,
        channels=settings.channels,
        lineage=lineage,
    )
    adapter = project.settings.outside.adapter_in(project.folder)
    return Release(manifest, weights, lambda file: (folder / file.path).open("rb"), adapter)


def keep(project: Project, release: Release) -> ReleaseEntry:
    """Store it. It is a release only once the record has the entry."""
    assert release.source
    project.scratch.mkdir(exist_ok=True)
    for file in release.listed():
        # From a copy: a file that changed midway would lie for ever under the wrong name.
        with release.source(file) as stream, tempfile.TemporaryFile(dir=project.scratch) as copy:
            if digest_of_stream(stream, copy) != file.digest:
                raise InputError(f"{file.path} changed while it was read. Let its writer finish.")
            copy.seek(0)
            project.store.put(_key(file), copy)
    manifest, digest = release.manifest, project.objects.put(release.weights)
    return ReleaseEntry(
        version=manifest.version,
        cycle=manifest.lineage.cycle,
        kind="outside",
        digest=digest,
        manifest=project.objects.put(manifest.model_dump_json().encode()),
        checkpoint=digest,
    )


def stored_release(project: Project, entry: ReleaseEntry) -> Release:
    """Of either kind, with the project's adapter."""

    def source(file: File) -> BinaryIO:
        return project.store.open(_key(file))

    manifest = parse_json(Manifest, project.objects.get(entry.manifest), entry.version)
    weights = project.objects.get(entry.digest)
    if entry.kind == "onnx":
        encoder = project.objects.get(manifest.encoder) if manifest.encoder else None
        return Release(manifest, weights, encoder=encoder)
    return Release(manifest, weights, source, project.settings.outside.adapter_in(project.folder))


def _key(file: File) -> str:
    return f"checkpoints/{file.digest[:2]}/{file.digest}"


def _listing(folder: Path, most_gb: float) -> Listing:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the checkpoint.")
    sizes, files = {}, []
    try:
        for path in _paths(folder):
            sizes[path] = path.stat().st_size
            if len(sizes) > MOST_FILES:
                raise InputError(f"{folder} has over {MOST_FILES:,} files. Leave one checkpoint.")
        if not (total := sum(sizes.values())):
            raise InputError(f"{folder} holds nothing. A checkpoint is one or more files there.")
        if total > most_gb * 1e9:
            raise InputError(
                f"{folder} holds {total / 1e9:.3g} GB, over the limit of {most_gb:g}. Leave out "
                "the optimiser's state, or raise outside.max_checkpoint_gb."
            )
        for path in sorted(sizes):
            with path.open("rb") as stream:
                name = path.relative_to(folder).as_posix()
                files.append(File(path=name, size=sizes[path], digest=digest_of_stream(stream)))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return Listing(files=tuple(files))


def _paths(folder: Path) -> Iterator[Path]:
    """Links to files are followed, since a model hub's cache is made of them."""
    for path in folder.iterdir():
        if os.fsencode(path.name).decode(errors="replace") != path.name:
            raise InputError(f"The name of {str(path)!a} is not UTF-8. Rename it.")
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _paths(path)
        else:
            raise InputError(
                f"{path} is neither a file nor a plain folder. Remove it or, if it is a link to "
                "the checkpoint, give that folder itself."
            )
