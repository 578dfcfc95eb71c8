"""The package as users get it, away from the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module", params=["wheel", "git URL"])
def python(request, tmp_path_factory):
    """Runs Python with the installed package first on the path, in a folder of a user's."""
    root = tmp_path_factory.mktemp("installed")
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        subprocess.run(["git", "clone", "--quiet", ROOT, root / "clone"], check=True)
        subprocess.run([sys.executable, "-m", "build", "-o", root, root / "clone"], check=True)
        (source,) = root.glob("*.whl")
    pip("install", "--no-deps", "--target", root / "site", source)
    theirs = root / "theirs"
    (theirs / "models").mkdir(parents=True)
    for own in ("models/__init__.py", "tasks.py"):
        (theirs / own).write_text("raise SystemExit('the user\\'s own module was imported')")

    def run(*arguments):
        env = os.environ | {"PYTHONPATH": str(root / "site")}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=theirs, env=env, check=True, stdout=subprocess.PIPE
        ).stdout

    run.site, run.folder, run.source = root / "site", theirs, request.param
    return run


def test_only_robot_flywheel_is_installed(python):
    packages = {path.name for path in python.site.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"robot_flywheel", "bin"}


def test_prefect_loads_every_flow_beside_the_users_own_models_and_tasks(python):
    files = (ROOT / "flows").glob("*.py")
    names = sorted(path.stem for path in files if re.search(r"@\w+_flow", path.read_text()))
    assert {"advance", "rollback"} <= set(names)
    program = f"""
from inspect import getfile, unwrap
from prefect.flows import load_flow_from_entrypoint
for name in {names}:
    print(getfile(unwrap(load_flow_from_entrypoint(f"robot_flywheel.flows.{{name}}.{{name}}").fn)))
"""
    files = python("-c", program).decode().splitlines()
    assert files == [str(python.site / f"robot_flywheel/flows/{name}.py") for name in names]


@pytest.mark.parametrize("cell", ["pick-place", "peg-insert", "so101"])
def test_a_built_in_cell_comes_with_its_model_and_its_site(python, cell):
    program = f"""
from robot_flywheel.sim_site.description import site_for
site = site_for("{cell}").cell_in(1)
print(site.mjcf if site.model.nu and site.faults.ranges else "")
"""
    assert Path(python("-c", program).decode().strip()).is_relative_to(python.site)


@pytest.mark.slow
def test_the_guide_takes_a_new_cell_to_a_promoted_release(python):
    if python.source != "wheel":
        pytest.skip("once is enough")
    guide = (ROOT / "docs/simulator.md").read_text().partition("## Start a cell")[2]
    commands = "".join(re.findall(r"^```sh\n(.*?)^```", guide, re.MULTILINE | re.DOTALL))
    path = f"{python.site / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PYTHONPATH": str(python.site), "PATH": path}
    subprocess.run(["bash", "-ec", commands], cwd=python.folder, env=env, check=True)

    def status(project):
        command = python.site / "bin/flywheel", "status", "--json", "--project", project
        return json.loads(python(*command))

    assert 'name = "shuttle"' in (python.folder / "my-line/cell.py").read_text()
    rehearsal, line = status("my-line/rehearsal"), status("my-line")
    assert (rehearsal["conclusion"], rehearsal["production"]) == ("promoted", "v2")
    assert (python.folder / "my-line/rehearsal/success-by-quarter.png").stat().st_size > 0
    # A report that cannot be drawn, as without its templates, stops no cycle.
    assert "v2 replaced v1" in Path(rehearsal["report"]).read_text()
    assert (line["waiting_for"], line["production"]) == ("recordings", "v1")
