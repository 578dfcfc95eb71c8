"""Releases as versions of a registered model."""

from collections.abc import Callable

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from robot_flywheel.robot.release import CHECKPOINT, ENCODER, MANIFEST, WEIGHTS, Manifest
from robot_flywheel.schema import parse_json
from robot_flywheel.state.present import standing
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Record, ReleaseEntry
from robot_flywheel.store import folders
from robot_flywheel.store.project_file import PROJECT_FILE, ProjectFile
from robot_flywheel.store.selection import read_or_blank
from robot_flywheel.tracking.database import CONTENT
from robot_flywheel.tracking.overview import above_notes
from robot_flywheel.tracking.pyfunc import model_files
from robot_flywheel.tracking.release_card import Card
from robot_flywheel.tracking.runs import folder_of

RELEASE_FOLDER = "release"


def register(
    client: MlflowClient,
    project: Project,
    record: Record,
    maker: Callable[[ReleaseEntry], Run],
    cards: dict[str, Card],
    account: str,
) -> None:
    """`maker` writes the run that holds a release's files."""
    name = project.settings.name
    if not record.releases:
        return
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    versions = {
        found.tags["release"]: found
        for found in client.search_model_versions(f"name = '{name}'")
        if found.tags.get("flywheel.project") == record.id
    }
    limits, _ = read_or_blank(project.store, PROJECT_FILE, ProjectFile)
    for release in record.releases:
        if release.version not in versions:
            run = maker(release).info
            place = project.store.locate(f"{folders.RELEASES}/{release.version}/{CHECKPOINT}")
            versions[release.version] = client.create_model_version(
                name,
                f"{run.artifact_uri}/{RELEASE_FOLDER}",
                run.run_id,
                {
                    "flywheel.project": record.id,
                    "release": release.version,
                    "digest": release.digest,
                    **({"checkpoint": place} if release.kind == "outside" else {}),
                },
            )
        found, card = versions[release.version], cards[release.version]
        if release.kind == "onnx":
            _write_model(client, project, release, limits, found)
        if found.description != (description := above_notes(card.description, found.description)):
            client.update_model_version(name, found.version, description)
        for tag, value in card.tags.items():
            if found.tags.get(tag) != value:
                client.set_model_version_tag(name, found.version, tag, value)

    model = client.get_registered_model(name)
    if model.description != (description := above_notes(account, model.description)):
        client.update_registered_model(name, description)
    wanted = {"production": record.deployment.production, "candidate": _candidate(record)}
    aliases = model.aliases
    for alias, version in wanted.items():
        if version is None and alias in aliases:
            client.delete_registered_model_alias(name, alias)
        if version and str(aliases.get(alias)) != str(versions[version].version):
            client.set_registered_model_alias(name, alias, versions[version].version)


def _candidate(record: Record) -> str | None:
    """The latest, unless it has been withdrawn."""
    latest = next((cycle.candidate for cycle in reversed(record.cycles) if cycle.candidate), None)
    return (
        None if not latest or standing(record, latest) in ("rolled back", "cancelled") else latest
    )


def _write_model(
    client: MlflowClient,
    project: Project,
    release: ReleaseEntry,
    limits: ProjectFile,
    version: ModelVersion,
) -> None:
    """Straight to the version's folder, since its run may have been deleted."""
    content = fingerprint([release.manifest, limits.action_limits])
    if version.tags.get(CONTENT) == content:
        return
    files = {MANIFEST: project.objects.get(release.manifest)}
    manifest = parse_json(Manifest, files[MANIFEST], release.version)
    files |= {WEIGHTS: project.objects.get(release.digest), **model_files(manifest, limits)}
    files |= {ENCODER: project.objects.get(manifest.encoder)} if manifest.encoder else {}
    with folder_of(files) as folder:
        get_artifact_repository(str(version.source), client.tracking_uri).log_artifacts(folder)
    client.set_model_version_tag(version.name, version.version, CONTENT, content)
