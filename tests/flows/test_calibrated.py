"""The calibrated simulator trains a candidate only where validation episodes vouch for it."""

from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.evaluation.holdout import Errors, gaps_between
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.tasks.calibrated import choose
from robot_flywheel.tasks.recipe import Given, Parent, gather
from robot_flywheel.tasks.validation import Agreement
from tests.flows.test_offline_rungs import context_of


@pytest.fixture
def chosen(quick_demo):
    """With no real frame in a batch, so that the simulators do all the teaching."""
    context = context_of(project := quick_demo.demo.project)
    parent = Parent.load(project.objects, context.record.release("v1"))
    settings = context.settings.but(
        pretrain=context.settings.pretrain.but(episodes=40),
        finetune=context.settings.finetune.but(steps=100, real_fraction=0),
    )

    def choose_with(friction, splits=("training", "validation"), **calibration):
        given = Given.held(context.held, context.cell)
        ranges, table = {"pad_friction": friction}, given.catalogue.table
        given = given._replace(
            catalogue=replace(given.catalogue, table=table[table["split"].isin(splits)]),
            calibration=given.calibration.but(ranges=ranges, failures=()),
        )
        mine = settings.but(calibration=settings.calibration.but(**calibration))
        return choose(gather(mine, 1, context.cell, parent, given), given, mine)

    return choose_with


def test_it_is_used_where_it_teaches_the_grip_that_people_use(chosen):
    choice = chosen((0.48, 0.6))
    assert choice.figures["calibrated_simulator_used"] == 1, choice.reason
    assert choice.recipe.counts()["repaired_frames"] > 0


def test_it_is_left_out_where_it_contradicts_them(chosen):
    choice = chosen((1.5, 1.6))
    errors = [choice.figures[f"error_{way}_calibrated_simulator"] for way in ("with", "without")]
    assert "is left out" in choice.reason and errors[0] > errors[1]
    switched_off = chosen((1.5, 1.6), repaired_share=0).recipe
    assert choice.recipe.digests() == switched_off.digests()
    assert choice.trained.training_loss == switched_off.train().training_loss


def test_the_holdout_cannot_vouch_for_it(chosen):
    choice = chosen((0.48, 0.6), splits=("training", "holdout"))
    assert "no validation correction" in choice.reason
    assert choice.recipe.mix.repaired is None


def test_a_gain_on_average_does_not_make_up_for_one_product():
    boxes, noise = np.arange(20) < 5, np.random.default_rng(0).uniform(0, 0.02, (20, 1))
    ours = Errors(np.where(boxes[:, None], 0.6, 0.1) + noise, 0 * noise)
    theirs = Errors(0.3 + 0 * noise, 0 * noise)
    for slices, closer in (({}, True), ({"product: box": boxes}, False)):
        gaps = gaps_between(ours, theirs, ["force"], slices, HoldoutSettings())
        assert Agreement(gaps).closer is closer
