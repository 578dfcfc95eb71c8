"""Alpha collapses when nearly every label is the same. Nothing may be read into that."""

import pytest
from typer.testing import CliRunner

from robot_flywheel.cli.main import app
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.quality.review import review
from robot_flywheel.labels.settings import QualitySettings
from robot_flywheel.trends import plateau


def pairs(count, differing):
    """Two annotators call everything a success, but for a few failures that only one gives."""
    return [
        Label(
            episode=f"e{n}",
            annotator=name,
            taxonomy_version=1,
            outcome="failure" if n < differing and name == "ab"[n % 2] else "success",
        )
        for n in range(count)
        for name in "ab"
    ]


@pytest.mark.parametrize(("count", "differing"), [(60, 1), (60, 4), (600, 10), (1000, 90)])
def test_nobody_is_paused_or_flagged_for_a_few_slips(count, differing):
    result = review(pairs(count, differing), QualitySettings())
    agreed = result.agreement_on("outcome")
    assert agreed.alpha == pytest.approx(0, abs=0.05)
    assert agreed.share == pytest.approx(1 - differing / count)
    assert (result.held, result.problems, agreed.is_under(0.667)) == (frozenset(), [], False)
    assert not plateau.agreement("outcome", agreed.alpha, 0.667, agreed.percent, False).points


def test_annotators_who_often_differ_are_still_paused():
    result = review(pairs(200, 60), QualitySettings())
    assert result.agreement_on("outcome").is_under(0.667)
    assert [problem.endswith("70% agree.") for problem in result.problems] == [True, True]


@pytest.mark.parametrize(
    ("count", "differing", "said"),
    [(60, 1, "98% of pairs (alpha is 0.00 only"), (60, 0, "100% of pairs."), (300, 1, "99% of")],
)
def test_the_command_says_how_many_pairs_agree(tmp_path, count, differing, said):
    rows = [f"{one.episode},{one.annotator},{one.outcome}" for one in pairs(count, differing)]
    (sheet := tmp_path / "a.csv").write_text("\n".join(["episode,annotator,outcome", *rows]))
    assert f"Agreement: outcome {said}" in CliRunner().invoke(app, ["labels", str(sheet)]).stdout
