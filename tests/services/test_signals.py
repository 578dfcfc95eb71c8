import json
import os
import subprocess
import sys

from robot_flywheel.operations.create import cell_settings, create_project

STOPPED_IN_MID_RUN = """
import os, signal
from robot_flywheel.cli.main import main
from robot_flywheel.services import advancing

def prepare(project, prepare_prefect=advancing.prepare_prefect):
    prepare_prefect(project)
    from prefect.events.clients import PrefectEventsClient
    from robot_flywheel.orchestration.session import FlowSession

    async def noted(client, event, send=PrefectEventsClient._emit):
        await send(client, event)
        print(event.model_dump_json(include={"event", "payload"}), flush=True)

    PrefectEventsClient._emit = noted
    FlowSession.open = lambda _: os.kill(os.getpid(), signal.SIGTERM)

advancing.prepare_prefect = prepare
main()
"""


def test_sigterm_tells_the_profiles_server_and_frees_the_lease(prefect_server, tmp_path):
    project = create_project(tmp_path / "cell", **cell_settings("pick-place"))
    profile = f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{prefect_server}"'
    (tmp_path / "profiles.toml").write_text(profile)
    env = os.environ | {"PREFECT_HOME": str(tmp_path)}
    del env["PREFECT_API_URL"]
    command = [sys.executable, "-c", STOPPED_IN_MID_RUN, "advance", "--project", project.folder]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (143, "")
    sent = [json.loads(line) for line in done.stdout.splitlines()]
    (ours,) = [one for one in sent if one["event"].startswith("robot-flywheel.")]
    assert ours["event"] == "robot-flywheel.cycle.failed"
    assert "stopped by SIGTERM" in ours["payload"]["message"]
    assert project.record().lease is None
    assert not (project.scratch / "prefect").exists()
