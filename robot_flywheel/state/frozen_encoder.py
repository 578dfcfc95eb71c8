"""The pretrained encoder of a project that was started with one."""

from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record


def frozen_encoder(project: Project, record: Record) -> bytes | None:
    """Its ONNX graph, which every release of the project holds."""
    settings = project.settings_of(record.open_cycle) if record.open_cycle else project.settings
    digest = settings.channels.frozen
    return project.objects.get(digest) if digest else None
