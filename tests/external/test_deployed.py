"""An external policy is judged in simulation as its adapter would run it on a robot."""

import sys

import pytest

from robot_flywheel.operations.create import create_with_cell
from robot_flywheel.operations.register import register
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.transitions import opened
from robot_flywheel.tasks.simulation import check_in_simulation
from tests.support import edit_settings

POLICY = """
import numpy as np

class load:
    inputs, cameras = ["observation.state", "observation.mark"], []

    def __init__(self, request):
        self.works = request["real"] == {sound_if_real}

    def reset(self, mask):
        pass

    def act(self, seen):
        force = 60 * seen["observation.mark"] - 12 * seen["observation.state"]
        return force * self.works, np.ones(len(force))
"""


@pytest.mark.parametrize(("sound_if_real", "status"), [(True, "done"), (False, "failed")])
def test_only_what_it_does_on_a_robot_counts(tmp_path, sound_if_real, status):
    project, _ = create_with_cell(tmp_path / "line", "new_cell.py")
    (policy := tmp_path / "policy.py").write_text(POLICY.format(sound_if_real=sound_if_real))
    (checkpoint := tmp_path / "checkpoint").mkdir()
    (checkpoint / "weights").write_text("none")
    adapter = [sys.executable, "{adapters}/serve.py", str(policy)]
    edit_settings(project.folder, outside={"adapter": adapter}, evaluation={"sim_episodes": 10})
    with hold(project.folder) as lease:
        register(lease, checkpoint, "", None)
        frozen = project.objects.put(lease.project.settings.model_dump_json().encode())
        record = opened(lease.record, frozen, lease.record.decisions[0].at)
    record = record.with_cycle(record.cycles[0].but(candidate="v1", incumbent=None))
    result = check_in_simulation.fn(Context(lease.project, record, "simulation", None))
    assert (result.status, result.metrics["sim_success_rate"]) == (status, sound_if_real)
