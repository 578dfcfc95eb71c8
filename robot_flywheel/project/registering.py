"""Making a checkpoint that was trained elsewhere the incumbent."""

from pathlib import Path

from robot_flywheel.errors import InputError, choices
from robot_flywheel.project.checkpoints import keep, release_from
from robot_flywheel.project.decisions import decide
from robot_flywheel.project.lease import Lease
from robot_flywheel.project.record import Deployment, Record
from robot_flywheel.project.steps import current_stage
from robot_flywheel.project.transitions import deployed
from robot_flywheel.robot.release import Lineage, Release


def register(lease: Lease, folder: Path, reason: str, who: str | None) -> str:
    """It goes into production untested: the owner says that it is what the line runs."""
    project, record = lease.project, lease.record
    _check_cycle(record)
    if project.folder.is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the project. Give the checkpoint a folder of its own.")
    lineage = Lineage(cycle=len(record.cycles), parent=None, digests={})
    release = release_from(folder, project, record, project.settings, lineage)
    version, production = release.manifest.version, record.deployment.production
    if production and record.release(production).digest == release.manifest.digest:
        return f"That checkpoint is in production already, as {production}."

    files = release.listed()
    evidence = (
        f"It was trained elsewhere: {sum(file.size for file in files):,} bytes in {len(files):,} "
        f"files, from {folder.resolve().name}. {_tried(release)}"
    )
    entry = keep(project, release).but(registered=True)
    small = release.files(with_checkpoint=False)
    record = record.but(
        releases=(*record.releases, entry),
        unpublished=(record.unpublished or {})
        | {key: project.objects.put(data) for key, data in small.items()},
    )
    record = deployed(record, Deployment(production=version))
    if cycle := record.open_cycle:
        record = record.with_cycle(cycle.but(incumbent=version))
    done = f"registered {version}, which is now in production"
    return f"{decide(lease, record, who, 'register', version, reason, done, evidence)} {evidence}"


def _check_cycle(record: Record) -> None:
    """An open cycle takes a new incumbent only while none of its work is about another."""
    if (cycle := record.open_cycle) is None:
        return
    measured = cycle.incumbent and current_stage(cycle) not in ("pretrain", "collect")
    if measured or cycle.candidate:
        raise InputError(
            f"Cycle {cycle.number} is at work on {cycle.candidate or cycle.incumbent}. Let it "
            "close, or run `flywheel cancel`, and then register the checkpoint."
        )


def _tried(release: Release) -> str:
    if release.adapter is None:
        return "No adapter is set, so it was not loaded."
    offered = release.manifest.channels.observations
    with release.adapted(real=True) as policy:
        for key in policy.inputs:
            if key not in offered:
                raise InputError(
                    f"The checkpoint needs {key}, which is not among the project's channels. "
                    f"{choices(key, offered)}"
                )
        return f"The adapter loads it, and it takes {', '.join(policy.inputs + policy.cameras)}."
