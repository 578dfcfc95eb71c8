import pytest

from robot_flywheel.demo.demo import Setup
from robot_flywheel.demo.ungated import UngatedDemo
from robot_flywheel.sim_site.description import site_for

SMALL = {
    "pretrain": {"episodes": 250, "steps": 1200},
    "vision": {"first_pictures": 1000, "first_steps": 300, "pictures": 250, "steps": 30},
    "collect": {"splits": {"validation": 0.3}},
    "triage": {"label_budget": 40, "correction_budget": 4},
    "calibration": {"enabled": False},
    "finetune": {"steps": 20},
    "evaluation": {
        "sim_episodes": 50,
        "min_sim_success": 0.7,
        "stress": {"share": 1, "time_step_factor": 1, "solver": None},
    },
}


@pytest.fixture(scope="session")
def begun(tmp_path_factory):
    """A project of the vision cell whose first policy and encoder are in production."""
    site = site_for("pick-place-vision").but(episodes_per_quarter=60)
    setup = Setup(seed=100, quick=False, site=site)
    rehearsal = UngatedDemo(tmp_path_factory.mktemp("vision"), setup, **SMALL)
    rehearsal.advance(open_next=True, up_to="pretrain")
    record = rehearsal.project.record()
    assert record.deployment.production == "v1", record.cycles[0].reason
    return rehearsal
