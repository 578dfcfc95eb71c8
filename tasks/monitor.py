"""Looking at what production has delivered."""

from datetime import UTC, datetime

from robot_flywheel.monitoring.monitor import check_production
from robot_flywheel.stage.task import task
from robot_flywheel.state.alarms import Watch
from robot_flywheel.state.lease import Lease


@task(name="watch production")
def watch_production(lease: Lease) -> tuple[Watch, bool]:
    return check_production(lease.project, lease.record, datetime.now(UTC))
