import json
import os
import time

from robot_flywheel.demo.true_rates import NOTEBOOK, measuring
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim_site.line import Line


def test_the_other_process_measures_the_rate_that_this_one_would(demo_at, tmp_path, monkeypatch):
    demo = demo_at("trials")
    setup, store = demo.setup, demo.project.store
    # At the lowest priority it would wait for the other tests.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nos.nice = os.sched_setscheduler = lambda *_: None\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    measured = demo.folder / NOTEBOOK / "truth/q2-v1-40.json"
    with measuring(demo.folder, setup.site, setup.seed, 40) as ask:
        ask(2, "v1")
        deadline = time.monotonic() + 300
        while not measured.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
    here = Line(setup.site, 2, setup.seed, store, store).true_success(load_release(store, "v1"), 40)
    assert 0 < json.loads(measured.read_text()) == here < 1
