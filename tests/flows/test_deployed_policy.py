"""The simulation and stress checks judge what a robot would run: the policy with real = 1."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from robot_flywheel.models.policy.export import from_checkpoint, to_onnx
from robot_flywheel.simulators.scoring import score_in_simulation
from robot_flywheel.tasks.simulation import check_in_simulation
from robot_flywheel.tasks.stress import check_under_stress
from tests.flows.test_offline_checks import context_of


@pytest.fixture
def judged(quick_demo):
    """The demo's first cycle, with few scenes, and with its candidate changed."""

    def context_with(change, calibrated, **ranges):
        context = context_of(project := quick_demo.demo.project)
        settings, load = context.settings, context.data.release
        stress = settings.evaluation.stress.but(share=0.5, time_step_factor=1, solver=None)
        context.settings = settings.but(
            evaluation=settings.evaluation.but(sim_episodes=30, stress=stress),
            simulation=settings.simulation.but(ranges=ranges),
        )
        checkpoint = project.objects.get(context.record.release("v2").checkpoint)
        with torch.no_grad():
            change(network := from_checkpoint(checkpoint, settings.channels))
        manifest, digests = load("v2").manifest, {"repaired_frames": "0"} if calibrated else {}
        manifest = manifest.but(lineage=manifest.lineage.but(digests=digests))
        candidate = replace(load("v2"), manifest=manifest, weights=to_onnx(network))
        context.data.release = cache(lambda one: candidate if one == "v2" else load(one))
        return context

    return context_with


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_policy_that_is_sound_only_when_told_it_is_simulated_is_stopped(judged, calibrated):
    context = judged(lambda network: network.real_bias.fill_(-3), calibrated)
    told_so = context.data.release("v2").simulated
    assert score_in_simulation(context.simulator, told_so, context.settings).success.value >= 0.9
    simulation, stress = check_in_simulation.fn(context), check_under_stress.fn(context)
    assert (simulation.ends, stress.ends) == ("rejected", "rejected")
    assert simulation.metrics["sim_success_rate"] == 0
    assert simulation.metrics["calibrated_simulator"] == calibrated


def test_a_firm_grip_learnt_at_the_site_may_crush_in_a_simulator_that_is_unlike_it(judged):
    context = judged(lambda network: None, False, wall_strength=(0.5, 0.52))
    simulation, stress = check_in_simulation.fn(context), check_under_stress.fn(context)
    assert simulation.metrics["sim_success_rate"] < context.settings.evaluation.min_sim_success
    for result in (simulation, stress):
        assert (result.status, result.metrics["fall_owed_to_site"]) == ("done", 1)


def test_a_fall_that_the_site_does_not_account_for_is_not_excused(judged):
    def nearly_as_firm_in_simulation(network):
        network.biases[0] += 0.9 * network.real_bias
        network.real_bias *= 0.1

    context = judged(nearly_as_firm_in_simulation, False, wall_strength=(0.5, 0.52))
    assert check_in_simulation.fn(context).ends == "rejected"
