"""The calibrated simulator trains a candidate only where validation episodes vouch for it."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.calibration.record import Reproduction
from robot_flywheel.catalogue.splits import is_correction
from robot_flywheel.catalogue.value_model import known_outcomes
from robot_flywheel.evaluation.holdout import Errors, compare_errors
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.models.calibrated import choose
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.models.validation import Agreement
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim_gap.reproduction import reproduction
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData
from tests.flows.test_offline_checks import context_of


@pytest.fixture
def chosen(quick_demo):
    """With no real frame in a batch, so that the simulators do all the teaching."""
    context = context_of(project := quick_demo.demo.project)
    parent = context.data.release("v1")
    settings = context.settings.but(
        pretrain=context.settings.pretrain.but(episodes=40),
        finetune=context.settings.finetune.but(steps=100, real_fraction=0),
    )

    def choose_with(friction, splits=("training", "validation"), reproduction=None, **calibration):
        given = TrainingData.of(context.data, context.simulator)
        ranges, table = {"pad_friction": friction}, context.data.catalogue.table
        # Fragile cans need a light grip, for a cause that no simulator here has.
        table = table[~table["scene"].str.startswith("fragile", na=False)].copy()
        # The demo validates on two corrections, which is too few to tell grips apart.
        corrections = table.index[table["purpose"].eq("correction") & table["split"].eq("training")]
        table.loc[corrections[::2], "split"] = "validation"
        given = given._replace(
            catalogue=replace(given.catalogue, table=table[table["split"].isin(splits)]),
            calibration=given.calibration.but(
                ranges=ranges, failures=(), reproduction=reproduction
            ),
        )
        mine = settings.but(calibration=settings.calibration.but(**calibration))
        trainer = open_trainer(project, context.record, mine, 1)

        def train(training_sets):
            made = trainer.train_each([(one, None) for one in training_sets], parent)
            return [one.checkpoint.graph for one in made]

        built = build_training_set(mine, 1, given, context.simulator, parent)
        choice = choose(trainer, built, train, lambda graph: nullcontext(OnnxPolicy(graph)))
        return choice._replace(made=choice.made or train([choice.training_set])[0])

    return choose_with


def test_it_is_used_where_it_teaches_the_grip_that_people_use(chosen):
    choice = chosen((0.48, 0.6))
    assert choice.figures["calibrated_simulator_used"] == 1, choice.reason
    assert choice.training_set.calibrated.frames > 0


def test_it_is_left_out_where_it_contradicts_them(chosen):
    choice = chosen((1.5, 1.6))
    errors = [choice.figures[f"error_{way}_calibrated_simulator"] for way in ("with", "without")]
    assert "is left out" in choice.reason and errors[0] > errors[1]
    switched_off = chosen((1.5, 1.6), repaired_share=0)
    assert choice.training_set.digests() == switched_off.training_set.digests()
    assert choice.made == switched_off.made


@pytest.mark.parametrize(
    ("error", "simulated", "used"), [(1.05, 0.3, True), (1.2, 0.3, False), (0.95, 0.02, False)]
)
def test_a_close_call_goes_by_whether_it_reproduces_the_failures(
    chosen, monkeypatch, error, simulated, used
):
    monkeypatch.setattr(Agreement, "errors", (error, 1))
    found = Reproduction(release="v1", at_site=0.4, simulated=simulated)
    choice = chosen((0.48, 0.6), reproduction=found)
    assert bool(choice.training_set.calibrated) is used and "40% at the site" in choice.reason


@pytest.mark.parametrize(("friction", "holds"), [((0.45, 0.55), True), ((0.9, 1.1), False)])
def test_only_the_sites_friction_reproduces_its_failures(quick_demo, friction, holds):
    context = context_of(quick_demo.demo.project)
    measured = context.data.calibration(context.simulator.fingerprint)
    ranges = measured.ranges | {"pad_friction": friction}
    found = reproduction(context, context.simulator, measured.but(ranges=ranges))
    assert (found.release, found.holds) == ("v1", holds)


def test_outcomes_of_picked_episodes_alone_give_no_rate_to_reproduce(quick_demo, monkeypatch):
    context = context_of(quick_demo.demo.project)
    picked = known_outcomes(context.data).sort_values()[:80]
    monkeypatch.setattr("robot_flywheel.sim_gap.reproduction.known_outcomes", lambda _: picked)
    measured = context.data.calibration(context.simulator.fingerprint)
    assert measured.reproduction and not reproduction(context, context.simulator, measured)


def test_with_no_validation_split_some_corrections_are_lent_and_then_train(chosen):
    choice = chosen((1.5, 1.6), splits=("training", "holdout"))
    table = choice.training_set.data.catalogue.view("training").table
    corrections = table.index[is_correction(table)]
    assert 0 < choice.figures["calibrated_simulator_episodes"] <= len(corrections) // 4
    assert "is left out: " in choice.reason and "set aside" in choice.reason
    assert choice.made == chosen((1.5, 1.6), splits=("training", "holdout"), repaired_share=0).made


def test_a_gain_on_average_does_not_make_up_for_one_product():
    boxes, noise = np.arange(20) < 5, np.random.default_rng(0).uniform(0, 0.02, (20, 1))
    ours = Errors(np.where(boxes[:, None], 0.6, 0.1) + noise, 0 * noise)
    theirs = Errors(0.3 + 0 * noise, 0 * noise)
    for slices, closer in (({}, True), ({"product: box": boxes}, False)):
        gaps = compare_errors(ours, theirs, ["force"], slices, HoldoutSettings())
        assert Agreement(gaps).closer() is closer
