"""Who hears of a session: MLflow, and in a flow run Prefect too."""

from collections.abc import Sequence

from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.tracking.sync import catch_up

Happened = Sequence[tuple[str, str]]


class Observer:
    """This one keeps MLflow up to date. The other methods are for one that has a Prefect server."""

    signals: tuple[type[BaseException], ...] = (KeyboardInterrupt,)
    """How a request to stop arrives."""

    def mirror(self, project: Project, record: Record) -> None:
        catch_up(project, record)

    def told(self, what: str, summary: str) -> None:
        pass

    def changed(self, project: Project, before: Record, after: Record) -> None:
        pass

    def decided(self, project: Project, record: Record) -> None:
        """Production has changed, by the decisions in `record.unannounced`."""

    def failed(self, folder: str, happened: Happened, cause: str) -> None:
        pass

    def stopped(self, folder: str, happened: Happened, signal: BaseException) -> None:
        pass

    def ended(self, project: Project, record: Record, happened: Happened) -> None:
        pass
