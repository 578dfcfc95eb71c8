"""The package with no experimental/ folder."""

import os
import shutil
from pathlib import Path

import pytest

import robot_flywheel
from tests.support import UNTRAINED, edit_settings, flywheel, refreeze

SETTINGS = [
    ("pretrain", "context"),
    ("calibration", "residual"),
    ("world_model", "imagine"),
    ("world_model", "surprise"),
]


@pytest.fixture(scope="module")
def without(quick_demo, tmp_path_factory):
    """Runs `flywheel` from such a copy."""
    root = tmp_path_factory.mktemp("without")
    ignore = shutil.ignore_patterns("experimental", "__pycache__")
    shutil.copytree(Path(robot_flywheel.__file__).parent, root / "robot_flywheel", ignore=ignore)
    # An editable install would find the folder in the checkout.
    hide = "import sys; sys.meta_path = [f for f in sys.meta_path if 'editable' not in repr(f)]"
    (root / "sitecustomize.py").write_text(hide)

    def run(demo, *arguments, status=0):
        env = os.environ | {"PYTHONPATH": str(root), "PREFECT_API_URL": ""}
        return flywheel(*arguments, "--json", cwd=demo.folder, env=env, status=status).json

    return run


@pytest.mark.slow
def test_the_loop_runs(without, demo_at):
    demo = demo_at("adjudication")
    refreeze(demo.project, **UNTRAINED)
    request = demo.project.record().cycles[0].stages["quality"].wait.request
    for _ in range(2):  # the expert is asked for gold answers, and then to settle disputes
        demo.site(1).answer_batch(f"outbox/batches/{Path(request).name}")
        status = without(demo, "advance")
        request = status["request"]
    stages = {one["stage"]: one["status"] for one in status["stages"]}
    assert (stages["calibrate"], stages["finetune"]) == ("done", "done")
    assert stages["simulation"] in ("done", "failed")


def test_a_setting_that_needs_it_is_named_and_nothing_is_done(without, demo_at):
    demo = demo_at("recordings")
    demo.site(1).produce()
    for section, key in SETTINGS:
        edit_settings(demo.folder, **{section: {key: True}})
    error = without(demo, "advance", status=2)["error"]
    assert all(f"{section}.{key}" in error for section, key in SETTINGS)
    assert "experimental/ is not installed" in error

    refreeze(demo.project)
    for section, key in SETTINGS:
        edit_settings(demo.folder, **{section: {key: False}})
    assert "flywheel cancel" in without(demo, "advance", status=2)["error"]
    assert demo.project.record().data.episodes == 0
