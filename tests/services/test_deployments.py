import asyncio
from datetime import UTC, datetime

import pytest
import yaml
from prefect.flows import load_flow_from_entrypoint
from prefect.server.schemas.schedules import CronSchedule

from robot_flywheel.services.deployments import POOL, PREFECT_YAML

DEPLOYMENTS = {
    one["name"].removeprefix("{{ project.name }}-"): one
    for one in yaml.safe_load(PREFECT_YAML.read_text())["deployments"]
}


def dates(name, count, after):
    (schedule,) = DEPLOYMENTS[name]["schedules"]
    cron = CronSchedule(cron=schedule["cron"], timezone=schedule["timezone"])
    return asyncio.run(cron.get_dates(count, start=after))


def test_the_quarterly_schedules_next_four_dates():
    assert dates("quarterly", 4, datetime(2027, 2, 14, tzinfo=UTC)) == [
        datetime(year, month, 1, 6, tzinfo=UTC)
        for year, month in [(2027, 4), (2027, 7), (2027, 10), (2028, 1)]
    ]


def test_the_hourly_schedule_keeps_clear_of_the_quarterly():
    assert dates("hourly", 2, datetime(2027, 4, 1, 5, tzinfo=UTC)) == [
        datetime(2027, 4, 1, hour, 30, tzinfo=UTC) for hour in (5, 6)
    ]


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_a_deployment_loads_and_its_form_explains_every_field(name):
    deployment = DEPLOYMENTS[name]
    assert deployment["description"]
    assert deployment["work_pool"]["name"] == POOL
    flow = load_flow_from_entrypoint(deployment["entrypoint"], use_placeholder_flow=False)
    schema = flow.parameters.model_dump()
    assert list(schema["properties"])[-1] == "project"
    for model in (schema, *schema["definitions"].values()):
        for key, field in model.get("properties", {}).items():
            assert field.keys() & {"type", "anyOf", "$ref"}, key
            assert field.get("description"), key
