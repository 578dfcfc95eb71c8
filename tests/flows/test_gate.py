"""Candidates that must not reach production, and the paths by which good ones do."""

import json

import pytest
import torch

from robot_flywheel.models.policy.export import from_checkpoint
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.store.current import read_current
from tests.support import NO_HOLDOUT_CHECKS, UNCALIBRATED, refreeze, ruling, tie_the_trials

pytestmark = pytest.mark.usefixtures("without_mlflow")


def finish(demo):
    demo.run_cycle()
    return demo.project.record().cycles[-1]


def statuses(cycle):
    return {stage: result.status for stage, result in cycle.stages.items()}


def production(demo):
    return read_current(demo.project.store)[0].production


@pytest.fixture
def spoiled(monkeypatch, quick_demo, demo_at):
    """A demo whose training hands back the good network with a fault in it."""
    from robot_flywheel.models.policy.train import TrainingRun
    from robot_flywheel.models.trainers import built_in

    def install(change, version="v2"):
        project = quick_demo.demo.project
        checkpoint = project.objects.get(project.record().release(version).checkpoint)
        network = from_checkpoint(checkpoint, project.settings.channels)
        with torch.no_grad():
            change(network)
        monkeypatch.setattr(
            built_in, "train", lambda *_: TrainingRun(network, 0.4, [1], [0.1], [], 1)
        )
        demo = demo_at("adjudication")
        refreeze(demo.project, pretrain={"episodes": 5}, **UNCALIBRATED)
        return demo

    return install


def test_nan_weights_are_never_released(spoiled):
    demo = spoiled(lambda network: network.weights[1].fill_(torch.nan))
    cycle = finish(demo)
    assert (cycle.conclusion, cycle.candidate, production(demo)) == ("rejected", None, "v1")
    assert cycle.stages["finetune"].code == "training failed"


def test_nan_weights_would_fail_in_simulation_too(spoiled, monkeypatch):
    demo = spoiled(lambda network: network.weights[1].fill_(torch.nan))
    monkeypatch.setattr("robot_flywheel.models.policy.results.is_finite", lambda _: True)
    cycle = finish(demo)
    assert (statuses(cycle)["simulation"], statuses(cycle)["trials"]) == ("failed", "skipped")
    assert production(demo) == "v1"


def test_a_candidate_that_passes_simulation_and_loses_at_the_site_is_not_promoted(spoiled):
    # A lighter grip is enough for the simulator's pads, and not for the site's.
    demo = spoiled(lambda network: network.action_mean[5:].sub_(0.4), version="v1")
    refreeze(demo.project, evaluation=NO_HOLDOUT_CHECKS)
    cycle = finish(demo)
    assert (statuses(cycle)["simulation"], statuses(cycle)["trials"]) == ("done", "failed")
    assert (cycle.conclusion, production(demo)) == ("rejected", "v1")
    assert ruling(demo.project)["success"]["verdict"] == "worse"


def test_undecided_trials_go_on_to_a_canary_under_the_same_test(demo_at):
    demo = demo_at("trials")
    assert tie_the_trials(demo).waiting_for == "canary"
    current, _ = read_current(demo.project.store)
    assert (current.production, current.canary, current.share) == ("v1", "v2", 0.5)

    cycle = finish(demo)
    current, _ = read_current(demo.project.store)
    assert (cycle.conclusion, current.production, current.canary) == ("promoted", "v2", None)
    verdict = json.loads(demo.project.objects.get(cycle.stages["canary"].outputs["verdict.json"]))
    assert verdict["ruling"]["success"]["stopped_at"] > 200
    assert verdict["digests"] == {one.version: one.digest for one in demo.project.record().releases}


def test_the_robots_own_flag_does_not_decide_a_canary(demo_at):
    demo = demo_at("trials")
    tie_the_trials(demo)
    demo.site(1).run_canary()
    (demo.folder / "inbox/outcomes/end-of-line-q1-canary1.csv").unlink()
    status = advance_project(demo.folder)
    assert (status.waiting_for, status.stages[-1].metrics["canary_pairs"]) == ("canary", 0)
