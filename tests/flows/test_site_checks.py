"""Candidates that are better on average, and that only the site can fault. All is simulated."""

import pytest
import torch

from robot_flywheel.models.policy.export import from_checkpoint
from robot_flywheel.models.policy.train import TrainingRun
from tests.support import NO_HOLDOUT_CHECKS, refreeze, vetoes

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_mlflow")]


def with_reflex(network, inputs, threshold, action, gain):
    """One more neuron. On a real robot it adds gain * max(0, sum of inputs - threshold)."""
    names = [name for one in network.channels.observations.values() for name in one.names]
    pad, weights, biases = torch.nn.functional.pad, network.weights, network.biases
    for layer, sides in enumerate([(0, 1), (0, 1, 0, 1), (0, 0, 0, 1)]):
        weights[layer] = torch.nn.Parameter(pad(weights[layer], sides))
    for layer in (0, 1):
        biases[layer] = torch.nn.Parameter(pad(biases[layer], (0, 1)))
    network.real_bias = torch.nn.Parameter(pad(network.real_bias, (0, 1), value=100))
    network.later_weights = torch.nn.Parameter(pad(network.later_weights, (0, 0, 0, 1)))
    network.task_bias = torch.nn.Parameter(pad(network.task_bias, (0, 1)))
    with torch.no_grad():
        biases[0][..., -1] = -100 - threshold
        for name, weight in inputs.items():
            at = names.index(name)
            weights[0][:, at, -1] = weight / network.feature_gain[at]
            biases[0][..., -1] += weight * network.feature_mean[at]
        weights[1][:, -1, -1] = 1
        at = network.channels.action.names.index(action)
        weights[2][:, -1, at] = gain / network.action_scale[at]
    return network


@pytest.fixture
def cycle_with(demo_at, quick_demo, monkeypatch):
    """The demo's first cycle, with a reflex added to its good candidate."""

    def run(*reflex, **evaluation):
        project = quick_demo.demo.project
        checkpoint = project.objects.get(project.record().release("v2").checkpoint)
        network = with_reflex(from_checkpoint(checkpoint, project.settings.channels), *reflex)
        trained = TrainingRun(network, 0.4, [1], [0.1], [], 1)
        monkeypatch.setattr("robot_flywheel.models.trainers.built_in.train", lambda *_: trained)
        demo = demo_at("adjudication")
        refreeze(demo.project, evaluation=NO_HOLDOUT_CHECKS | evaluation)
        demo.run_cycle()
        (cycle,) = demo.project.record().cycles
        failed = [stage for stage, result in cycle.stages.items() if result.status == "failed"]
        before, after = (demo.site(1).true_success(version, 500) for version in ("v1", "v2"))
        assert after > before
        assert demo.project.record().deployment.production == "v1"
        return failed, vetoes(demo.project)

    return run


def test_better_on_average_and_worse_on_dented_cans_stops_at_the_regression_suite(cycle_with):
    # Simulation draws every mark at random, so a dent with no other mark is all but unseen there.
    only_dented = {"dent": 1, "gloss": -1, "glare": -1, "open_lid": -1, "loose_cap": -1}
    failed, vetoed = cycle_with(only_dented, 0.1, "force", 8, regression={"protected": ["dented"]})
    assert failed == ["regression"]
    assert "dented" in vetoed


def test_more_successes_and_more_collisions_stop_at_the_trials(cycle_with):
    carries_narrow_boxes_low = {"holding": 5, "is_box": 5, "base": 10, "width": -20}
    failed, vetoed = cycle_with(carries_narrow_boxes_low, 9.45, "vz", -1)
    assert failed == ["trials"]
    assert "collision" in vetoed
