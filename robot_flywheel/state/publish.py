"""Writing what the record has decided to the outboxes. It is safe to repeat, and to do late."""

from robot_flywheel.robot.release import MANIFEST
from robot_flywheel.state.action_limits import limits_are_stale, publish_limits
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.permit import publish_permit
from robot_flywheel.state.releases import stored_release
from robot_flywheel.store import folders
from robot_flywheel.store.current import CURRENT, Current, read_current


def publish(lease: Lease) -> None:
    project, record = lease.project, lease.record
    publish_permit(project, record)
    if record.unpublished is None:
        if limits_are_stale(project, record):
            publish_limits(project, record)
        return
    for entry in record.releases:  # a checkpoint is streamed, and before its manifest
        manifest = f"{folders.RELEASES}/{entry.version}/{MANIFEST}"
        if entry.kind == "outside" and manifest in record.unpublished:
            stored_release(project, entry).copy_to(project.store)
    for key, digest in record.unpublished.items():
        project.store.put(key, project.objects.get(digest))
    # Last, so that it never names a release that is not there. The revision keeps a process
    # that stalled here from undoing a later decision.
    published, tag = read_current(project.store)
    if deploys := published.revision < record.deployments:
        named = {record.deployment.production, record.deployment.canary}
        running = [one for one in record.releases if one.version in named]
        current = Current(
            revision=record.deployments,
            digests={one.version: one.digest for one in running},
            levels={one.version: one.grade.level for one in running},
            **dict(record.deployment),
        )
        project.store.swap(CURRENT, current.model_dump_json(indent=2).encode(), tag)
    # After it, since a simulator can be slow to open. Its range can change where no setting does.
    if deploys or limits_are_stale(project, record):
        publish_limits(project, record)
    lease.commit(record.but(unpublished=None))
