"""Advice must be possible, and must matter. The counts are made up."""

from dataclasses import replace

import pytest

from robot_flywheel.evaluation.pairs import Pair, Run
from robot_flywheel.outcomes.rescue import Rescue
from robot_flywheel.report.content import Advice, Quality
from robot_flywheel.report.past import as_known
from robot_flywheel.report.running import Measured, measured
from robot_flywheel.report.sections.advice import conditions, more_trials, outlook, ranked
from robot_flywheel.report.sections.reliability import quality
from robot_flywheel.state.project import Project
from robot_flywheel.stats.forecast import Score
from robot_flywheel.stats.rates import exact_rate

NO_LABELS = Quality("")


def running(**counts):
    """From a slice's name, with _ for =, to its failures and attempts."""
    runs = [
        Pair((Run(number >= failed),), frozenset([name.replace("_", "=")]))
        for name, (failed, n) in counts.items()
        for number in range(n)
    ]
    failing = exact_rate(sum(failed for failed, _ in counts.values()), len(runs))
    return Measured("v5", "on trial", failing, runs)


@pytest.fixture
def context(quick_demo):
    project = quick_demo.demo.project
    return as_known(Project(project.folder), project.record(), 1, None)


def change(context, section, **values):
    settings = context.project.settings
    context.project.settings = settings.but(**{section: getattr(settings, section).but(**values)})


@pytest.mark.parametrize("score", [(60, 58), (70, 48), (75, 48), (48, 70)])
def test_no_more_trials_after_5200_pairs_that_showed_nothing(score):
    assert ranked(more_trials("v4", Score(*score, 5200), 200, 0.05), 0.005) == []


def test_more_trials_for_a_lead_that_they_would_probably_settle():
    (advice,) = ranked(more_trials("v4", Score(16, 7, 200), 200, 0.05), 0.005)
    assert advice.command.startswith("flywheel extend v4 --pairs")
    assert advice.gain == pytest.approx(0.045)


def test_no_more_jars_for_a_release_that_failed_0_of_103():
    assert conditions(running(product_jar=(0, 103), product_can=(4, 300)), True) == []
    (advice,) = conditions(running(product_jar=(30, 100), product_can=(3, 300)), True)
    assert advice.command.endswith("--set purpose=correction --set conditions.product=jar")
    assert advice.gain == pytest.approx(29 / 400)


def test_the_figures_are_of_the_release_that_runs(context):
    figures = context.cycle.metrics
    old, new = (measured(context, figures, release) for release in ("v1", "v2"))
    assert old.failing.value == pytest.approx(1 - figures["production_success_rate"])
    assert (old.source, new.source) == ("in production", "on trial")
    assert new.failing.high < old.failing.high and measured(context, figures, "v7") is None


def test_it_is_ranked_by_gain_and_what_cannot_matter_is_dropped():
    worth = [(0.004, 0), (0, 30), (0.02, 0), (0, 9), (0.1, 0)]
    kept = ranked((Advice("", "", "", *one) for one in worth), 0.005)
    assert [one[3:] for one in kept] == [(0.1, 0), (0.02, 0), (0, 30)]


def test_nobody_is_asked_for_corrections_once_the_operators_are_the_limit(context):
    limit = Rescue(operators=exact_rate(10, 60), policy=exact_rate(12, 60))
    weak = running(product_jar=(60, 100), product_can=(20, 300))

    def commands(limit):
        found = outlook(context, {"production_attempts": 4000}, weak, NO_LABELS, limit)
        return " ".join(one.command for one in found.advice)

    assert "triage.correction_budget" in commands(None) and "purpose=correction" in commands(None)
    assert commands(limit) == "exploration.share: 0.2"
    change(context, "exploration", share=0.1)
    assert commands(limit) == ""


def test_a_weak_robot_is_inspected_whatever_operators_can_do():
    (advice,) = conditions(running(robot_a=(30, 100), robot_b=(1, 100)), False)
    assert advice.what == "Inspect a"


def test_a_paused_annotator_matters_by_the_labels_that_were_lost(context):
    found = quality(context)
    one, passed = found.annotators[0]
    paused = found._replace(annotators=[(one.but(status="paused"), passed)])
    assert outlook(context, {}, None, paused, None).advice == []
    own = {label.judgement for label in context.data.labels if label.annotator == one.name}
    context.data.review = replace(context.data.review, held=frozenset(own))
    (advice,) = outlook(context, {}, None, paused, None).advice
    assert one.name in advice.what and advice.minutes == len(own)
