"""A real Label Studio on loopback, and a browser that is logged in to it."""

import os
import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.studio.site import EMAIL, PASSWORD, TOKEN
from tests.support import free_port, until

QUIET = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
}


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """Its address."""
    if not shutil.which("label-studio"):
        pytest.fail("`label-studio` is not on PATH. Run `make test-studio`.")
    home, port = tmp_path_factory.mktemp("studio"), free_port()
    command = ["label-studio", "start", "--no-browser", "--enable-legacy-api-token"]
    command += ["--internal-host", "127.0.0.1", "-p", str(port), "--data-dir", str(home)]
    command += ["--username", EMAIL, "--password", PASSWORD, "--user-token", TOKEN]
    env = os.environ | QUIET | {"XDG_CONFIG_HOME": str(home), "XDG_DATA_HOME": str(home)}
    with (home / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert server.poll() is None, (home / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    try:
        until(answers, seconds=400)
        yield url
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def page(studio):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 1600, "height": 1100})
        page.set_default_timeout(60_000)
        page.goto(f"{studio}/user/login/")
        page.fill("#email", EMAIL)
        page.fill("#password", PASSWORD)
        with page.expect_navigation(wait_until="commit"):
            page.press("#password", "Enter")
        yield page
        browser.close()
