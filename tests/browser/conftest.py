"""The tests that take `up` share one project, and carry it on in the order of their files."""

import json
import os
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import BIN, flywheel, free_port, refreeze, tie_the_trials

BRISK = {
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "3",
    "PREFECT_WORKER_QUERY_SECONDS": "2",
}


@pytest.fixture(scope="session")
def up(quick_demo, tmp_path_factory):
    """`flywheel up` on the quick demo, as "line". Made-up trials have left v2 undecided."""
    demo = quick_demo.resumed("trials", tmp_path_factory.mktemp("up") / "line")
    asks = {"max_canary_pairs": 0, "ask_if_inconclusive": True, "require_approval": True}
    refreeze(demo.project, name="line", evaluation=asks)
    tie_the_trials(demo)
    ports = ["--prefect-port", str(free_port()), "--mlflow-port", str(free_port())]
    with subprocess.Popen(
        [BIN / "flywheel", "up", "--json", *ports],
        cwd=demo.folder,
        env=os.environ | BRISK | {"PREFECT_API_URL": ""},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            addresses = json.loads(process.stdout.readline())
            with httpx.Client(base_url=f"{addresses['prefect']}/api", timeout=60) as api:
                hourly = api.get("deployments/name/advance/line-hourly").json()
                # Or a test that ran at half past would find its work done.
                schedule = f"deployments/{hourly['id']}/schedules/{hourly['schedules'][0]['id']}"
                api.patch(schedule, json={"active": False}).raise_for_status()
                own = {"process": process, "api": api, "schedule": schedule}
                yield SimpleNamespace(demo=demo, folder=demo.folder, **own, **addresses)
        finally:
            process.send_signal(signal.SIGTERM)


@pytest.fixture(scope="session")
def promoted(up):
    """With cycle 1 closed and v2 promoted, as test_decisions.py leaves it if that has run."""
    if not up.demo.project.record().cycles[0].closed_at:
        no_server = os.environ | {"PREFECT_API_URL": ""}
        flywheel("override", "--reason", "It is gentler.", cwd=up.folder, env=no_server)
    return up


@pytest.fixture(scope="session")
def notifications(up):
    """The messages that reach a webhook, by an automation like the one in the manual."""
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    def create(path, **body):
        return up.api.post(path, json=body).raise_for_status().json()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        kind = up.api.get("block_types/slug/custom-webhook").json()["id"]
        schemas = create("block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}})
        url = f"http://127.0.0.1:{server.server_port}"
        block = create(
            "block_documents/",
            name="team",
            block_type_id=kind,
            block_schema_id=schemas[0]["id"],
            data={
                "name": "team",
                "url": url,
                "json_data": {"text": "{{body}}", "event": "{{subject}}"},
            },
        )
        notify = {"block_document_id": block["id"], "body": "{{ event.payload.message }}"}
        create(
            "automations/",
            name="tell the team",
            trigger={
                "type": "event",
                "posture": "Reactive",
                "expect": ["robot-flywheel.cycle.*"],
            },
            actions=[{"type": "send-notification", "subject": "{{ event.event }}", **notify}],
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield received
        server.shutdown()


@pytest.fixture
def page():
    """Debian's Chromium, or else Playwright's. It can reach nothing but this machine."""
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser.new_page(viewport={"width": 1800, "height": 1100})
        browser.close()
