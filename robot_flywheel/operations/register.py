"""Making a checkpoint that was trained elsewhere the incumbent."""

from pathlib import Path

from robot_flywheel.adapters.lerobot_checkpoint import model_folder
from robot_flywheel.errors import InputError
from robot_flywheel.operations.decisions import decide
from robot_flywheel.operations.lerobot import ADAPTER
from robot_flywheel.operations.runnable import check_against_production, check_files, tried
from robot_flywheel.robot.release import Lineage
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.record import Deployment, Record
from robot_flywheel.state.releases import keep, release_from
from robot_flywheel.state.steps import current_stage
from robot_flywheel.state.transitions import deployed


def register(lease: Lease, folder: Path, reason: str, who: str | None, loaded: str = "") -> str:
    """It goes into production untested: the owner says that it is what the line runs.

    `loaded` is what the adapter found, if it has run this checkpoint already.
    """
    project, record = lease.project, lease.record
    _check_cycle(record)
    if ADAPTER in project.settings.outside.adapter:
        folder = model_folder(folder)
    if project.folder.is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the project. Give the checkpoint a folder of its own.")
    lineage = Lineage(cycle=len(record.cycles), parent=None, digests={})
    release = release_from(folder, project, record, project.settings, lineage)
    version, production = release.manifest.version, record.deployment.production
    if production and record.release(production).digest == release.manifest.digest:
        return f"That checkpoint is in production already, as {production}."

    check_files(folder, release, record)
    check_against_production(project, release, record)
    files = release.listed()
    evidence = (
        f"It was trained elsewhere: {sum(file.size for file in files):,} bytes in {len(files):,} "
        f"files, from {folder.resolve().name}. {loaded or tried(release)}"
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
