"""Faulty candidates, each stopped at its own check before anyone at the site spends time on it."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import torch

from robot_flywheel.charts.draw import draw
from robot_flywheel.charts.plot import PLOT_SUFFIX, Plot
from robot_flywheel.models.policy.dataset import dataset_of
from robot_flywheel.models.policy.export import from_checkpoint
from robot_flywheel.models.policy.train import TrainingRun
from robot_flywheel.models.trainers import built_in
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.stage.context import Context
from robot_flywheel.store.current import read_current
from robot_flywheel.tasks import control, finetune
from robot_flywheel.tasks.shadow import check_in_shadow
from robot_flywheel.tasks.stress import check_under_stress
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData
from tests.support import NO_HOLDOUT_CHECKS, UNCALIBRATED, edit_settings, refreeze

pytestmark = pytest.mark.usefixtures("without_mlflow")

OFFLINE = ("simulation", "stress", "holdout", "control", "shadow")
CLOSE, FORCE = 4, 5
FEW_FRAMES = {"episodes": 5}


def climb(demo, open_next=False):
    """The cycle as it is when the site would first be asked to run its candidate."""
    current = advance_project(demo.folder, open_next=open_next)
    while current.waiting_for in ("recordings", "labels", "adjudication"):
        demo.answer(current)
        current = advance_project(demo.folder)
    return demo.project.record().cycles[-1]


def stopped_at(demo, cycle):
    assert cycle.conclusion == "rejected", [cycle.stages[check].summary for check in OFFLINE]
    assert read_current(demo.project.store)[0].production == cycle.incumbent
    return cycle.decided_by


def evidence(demo, cycle, check):
    return json.loads(demo.project.objects.get(cycle.stages[check].outputs[f"{check}.json"]))


def context_of(project, **changes):
    record = project.record()
    record = record.with_cycle(record.cycles[-1].but(**changes))
    return Context(project, record, "stress", datetime.now(UTC))


@pytest.fixture
def stretched(monkeypatch, quick_demo, demo_at):
    """A demo whose training hands back the good network, with one action stretched."""

    def install(element, factor, about, adapted=True):
        project = quick_demo.demo.project
        checkpoint = project.objects.get(project.record().release("v2").checkpoint)
        network = from_checkpoint(checkpoint, project.settings.channels)
        with torch.no_grad():
            network.action_mean[element] = about + factor * (network.action_mean[element] - about)
            network.action_scale[element] *= factor
            network.real_bias *= adapted
        monkeypatch.setattr(
            built_in, "train", lambda *_: TrainingRun(network, 0.4, [1], [0.1], [], 1)
        )
        return demo_at("adjudication")

    return install


def test_a_good_candidate_passes_every_check_and_leaves_its_evidence(quick_demo):
    demo = quick_demo.demo
    record = demo.project.record()
    cycle = record.cycles[0]
    for check in OFFLINE:
        assert cycle.stages[check].status == "done"
        assert evidence(demo, cycle, check)["format_version"] == 1
        plots = [d for name, d in cycle.stages[check].outputs.items() if name.endswith(PLOT_SUFFIX)]
        assert draw(Plot.model_validate_json(demo.project.objects.get(plots[0])))[1:4] == b"PNG"
    assert list(evidence(demo, cycle, "holdout")["split_by"]) == ["day"]
    assert evidence(demo, cycle, "control")["frames"]["real_frames"] == 0
    assert [release.version for release in record.releases] == ["v1", "v2"]


@pytest.mark.slow
def test_a_policy_that_forgot_simulation_stops_there(demo_at):
    demo = demo_at("adjudication")
    refreeze(
        demo.project, pretrain=FEW_FRAMES, finetune={"real_fraction": 1, "learning_rate": 0.02}
    )
    cycle = climb(demo)
    assert stopped_at(demo, cycle) == "simulation"
    assert cycle.stages["simulation"].code == "worse"


def test_a_light_grip_passes_ordinary_scenes_and_stops_under_stress(stretched):
    demo = stretched(FORCE, 0.74, about=0, adapted=False)
    refreeze(demo.project, pretrain=FEW_FRAMES)
    cycle = climb(demo)
    assert stopped_at(demo, cycle) == "stress"
    suites = evidence(demo, cycle, "stress")["suites"]
    assert "heavy and slippery" in [one["name"] for one in suites if one["regressed"]]


def test_a_policy_that_does_the_job_with_commands_out_of_range_stops_in_shadow(stretched):
    demo = stretched(CLOSE, 1.6, about=0.5)
    gate = NO_HOLDOUT_CHECKS | {"sim_episodes": 50}
    refreeze(demo.project, pretrain=FEW_FRAMES, evaluation=gate, **UNCALIBRATED)
    cycle = climb(demo)
    assert stopped_at(demo, cycle) == "shadow"
    assert cycle.stages["shadow"].code == "limits broken"
    assert list(evidence(demo, cycle, "shadow")["candidate"]["frames"]["out of range"]) == ["close"]


@pytest.mark.slow
def test_a_policy_trained_on_biased_corrections_stops_on_the_holdout(demo_at, monkeypatch):
    def too_hard(sample):
        actions = sample.episode.action.copy()
        if sample.reason == "correction":
            actions[sample.episode.takeover, FORCE] *= 1.5
        return sample._replace(episode=replace(sample.episode, action=actions))

    monkeypatch.setattr(
        built_in, "dataset_of", lambda samples, *rest: dataset_of(map(too_hard, samples), *rest)
    )
    demo = demo_at("nothing")
    edit_settings(
        demo.folder,
        pretrain={"episodes": 125},
        triage={"label_budget": 10, "correction_budget": 1},
        collect={"splits": {"holdout": 0.3}},
        evaluation={"sim_episodes": 50},
    )
    # The default holdout of a few corrections is too small to show this.
    demo.site(2)._line.correct([f"spot-check-{number}" for number in range(450)])
    cycle = climb(demo, open_next=True)
    assert stopped_at(demo, cycle) == "holdout"
    gaps = evidence(demo, cycle, "holdout")["gaps"]
    assert any("force" in one["name"] for one in gaps["parts"] + gaps["biases"] if one["worse"])

    # The control, which learns from the first cycle's data as it was delivered, would stop it too.
    result = control.check_against_control.fn(context_of(demo.project))
    first = demo.project.record().cycles[0].stages["finetune"].metrics["real_frames"]
    assert 0.8 * first <= result.metrics["real_frames"] <= first
    assert (result.status, result.ends) == ("failed", "rejected")


def test_a_control_gets_the_candidates_own_simulated_frames(demo_at):
    demo = demo_at("adjudication")
    refreeze(demo.project, pretrain=FEW_FRAMES, finetune={"steps": 1})
    context = context_of(demo.project)
    lineage = json.loads(finetune.train_candidate.fn(context).files["releases/v2/manifest.json"])
    before = TrainingData.before_cycle(context)
    again = build_training_set(
        context.settings, 1, before, context.simulator, context.data.release("v1")
    )
    assert again.digests() == {
        "simulated_frames": lineage["lineage"]["digests"]["simulated_frames"]
    }


@pytest.mark.parametrize("multiplied", [False, True])
def test_simulated_episodes_are_shared_only_if_no_real_data_is_in_them(quick_demo, multiplied):
    context = context_of(quick_demo.demo.project)
    tuning = context.settings.finetune.but(multiply_corrections=multiplied)
    settings, data = context.settings.but(finetune=tuning), TrainingData.before_cycle(context)

    def simulated(cycle, version):
        given = data, context.simulator, context.data.release(version), context.carried
        return build_training_set(settings, cycle, *given).simulated

    first = simulated(1, "v1")
    assert (simulated(1, "v1") is first) is not multiplied
    assert simulated(2, "v1") is not first and simulated(1, "v2") is not first


def test_a_first_release_is_stressed_and_shadowed_with_no_incumbent(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"sim_episodes": 20})
    context = context_of(demo.project, incumbent=None)
    stress, shadow = check_under_stress.fn(context), check_in_shadow.fn(context)
    assert (stress.status, shadow.status) == ("done", "done")
    assert (
        "incumbent_edges_success_rate" not in stress.metrics
        and stress.metrics["edges_success_rate"]
    )
    report = json.loads(shadow.outputs["shadow.json"])
    assert (report["against"], report["incumbent"]) == ("the recorded actions", None)
