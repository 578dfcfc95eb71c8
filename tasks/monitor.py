"""Looking at what production has delivered."""

from datetime import UTC, datetime

from prefect import task
from prefect.cache_policies import NO_CACHE

from robot_flywheel.monitoring.monitor import check_production
from robot_flywheel.state.alarms import Watch
from robot_flywheel.state.lease import Lease


@task(name="watch production", cache_policy=NO_CACHE, persist_result=False)
def watch_production(lease: Lease) -> tuple[Watch, bool]:
    return check_production(lease.project, lease.record, datetime.now(UTC))
