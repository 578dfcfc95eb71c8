"""Looking at what production has delivered."""

from datetime import UTC, datetime

from robot_flywheel.monitoring.monitor import check_production
from robot_flywheel.stage.task import task
from robot_flywheel.state.alarms import MonitorState
from robot_flywheel.state.lease import Lease


@task(name="monitor production")
def monitor_production(lease: Lease) -> tuple[MonitorState, bool]:
    return check_production(lease.project, lease.record, datetime.now(UTC))
