import json
import shutil
import subprocess
import sys

import httpx
import pytest

from robot_flywheel.operations.create import cell_settings, create_project


def register(folder):
    scratch = folder / ".flywheel"
    scratch.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "robot_flywheel.services.registration", folder]
    subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    return len(json.loads((scratch / "registered.json").read_text()))


@pytest.mark.slow
@pytest.mark.cut
def test_edits_on_the_server_outlast_a_restart_and_follow_a_copy(prefect_server, tmp_path):
    def api(method, path, body=None):
        reply = httpx.request(method, f"{prefect_server}/{path}", json=body, timeout=60)
        return reply.raise_for_status().json() if reply.content else reply.raise_for_status()

    def deployments():
        found = api("POST", "deployments/filter", {"deployments": {"tags": {"all_": ["line 9"]}}})
        return {one["name"].removeprefix("line 9-"): one for one in found}

    old = create_project(tmp_path / "line 9", **cell_settings("pick-place")).folder
    count, before = register(old), deployments()
    at = {name: f"deployments/{one['id']}" for name, one in before.items()}
    quarterly, hourly = (before[name]["schedules"][0]["id"] for name in ("quarterly", "hourly"))
    monthly = {"schedule": {"cron": "0 6 1 * *"}, "parameters": {"project": str(old)}}
    api("PATCH", f"{at['quarterly']}/schedules/{quarterly}", monthly)
    api("POST", f"{at['quarterly']}/pause_deployment")
    api("DELETE", f"{at['hourly']}/schedules/{hourly}")
    api("POST", f"{at['collect']}/schedules", [{"schedule": {"interval": 600}, "active": False}])
    older_form = {"type": "object", "properties": {"reason": {"type": "array"}}}
    edits = {
        "experiment": {"parameters": {"project": str(old), "steps": 7, "dropped": 1}},
        "finetune": {"job_variables": {"env": {"CUDA_VISIBLE_DEVICES": "1"}}},
        "cancel": {"parameters": {"reason": [1]}, "parameter_openapi_schema": older_form},
    }
    for name, edit in edits.items():
        api("PATCH", at[name], edit)
    late = api("POST", f"{at['hourly']}/create_flow_run", {})
    edited = deployments()

    new = shutil.copytree(old, tmp_path / "copy")
    assert register(new) == count - 6 == len(before) - 6
    after = deployments()
    assert {one["parameters"]["project"] for one in after.values()} == {str(new)}
    assert api("GET", f"flow_runs/{late['id']}")["parameters"]["project"] == str(new)
    (schedule,) = after["quarterly"]["schedules"]
    assert schedule["schedule"]["cron"] == "0 6 1 * *"
    assert schedule["parameters"] == {"project": str(new)}
    assert after["quarterly"]["paused"]
    assert after["hourly"]["schedules"] == []
    assert after["hourly"]["global_concurrency_limit"]["limit"] == 1
    assert after["collect"]["schedules"] == edited["collect"]["schedules"] != []
    assert after["experiment"]["parameters"] == {"project": str(new), "steps": 7}
    assert after["finetune"]["job_variables"] == edited["finetune"]["job_variables"]
    assert after["cancel"]["parameters"] == {"project": str(new)}
    form_now, form = (one["cancel"]["parameter_openapi_schema"] for one in (after, before))
    assert form_now["properties"] == form["properties"]
