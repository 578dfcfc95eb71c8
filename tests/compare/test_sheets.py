import pytest
from scipy.stats import binomtest

from robot_flywheel.compare.compare import compare_sheets
from robot_flywheel.compare.reading import Layout
from robot_flywheel.compare.scores import Scale
from robot_flywheel.errors import InputError


def read(*texts, arms=None, **layout):
    files = {f"day{n}.csv": text.encode() for n, text in enumerate(texts)}
    return compare_sheets(files, Layout(**layout), arms)


def counts(findings):
    return [(rate.successes, rate.n) for rate in findings.rates]


def thesis(data, pattern):
    paths = sorted((data / "trials/so101-thesis").glob(pattern))
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.parametrize("pattern", ["campagne*.csv", "campagne*.xlsx", "campagne*"])
def test_the_scripted_pipeline_counts_once(data, pattern):
    (rate,) = compare_sheets(thesis(data, pattern), Layout()).rates
    assert (rate.successes, rate.n) == (56, 78)
    assert (rate.low, rate.high) == pytest.approx(binomtest(56, 78).proportion_ci())


@pytest.mark.parametrize(
    ("outcome", "scale"),
    [(None, Scale()), ("score_partiel", Scale()), ("stade_atteint", Scale(("place",), ("*",)))],
)
def test_campaigns_in_separate_files(data, outcome, scale):
    layout = Layout(outcome=outcome, by="file", scale=scale)
    found = compare_sheets(thesis(data, "campaign_*"), layout)
    assert counts(found) == [(6, 10), (9, 10), (6, 10), (0, 5)]
    assert found.graded == (outcome == "score_partiel")


def test_any_column_can_name_the_policy(data):
    found = compare_sheets(thesis(data, "campagne*"), Layout(policy="detecteur"), ("hsv", "HF"))
    assert counts(found) == [(26, 39), (30, 39)]
    assert (found.comparisons[0].verdict, found.comparisons[0].paired) == ("inconclusive", False)


def test_a_sheet_as_typed_gives_the_clean_result():
    clean = "scene,policy,outcome\n1,a,1\n1,b,0.5\n2,a,0\n2,b,1\n"
    typed = (
        "March\n\nScene;Policy;Result\n01;a;OK\n1.0;b;0,5\n;;\n\uff12; A.;Failed\n2;\uff22;100 %\n"
    )
    assert read(typed, arms=("a", "b")) == read(clean, arms=("a", "b"))


def test_a_misspelt_policy_is_shown():
    found = read("policy,outcome\nold,1\nnew,1\nnwe,0\n", arms=("old", "new"))
    assert found.warnings == ("Trials of other policies are left out: 'nwe' 1.",)


def test_a_column_for_each_policy_is_paired_by_row():
    found = read("old,new\n" + "2,5\n" * 20, arms=("old", "new"), scale=Scale(out_of=5))
    assert [rate.value for rate in found.rates] == pytest.approx([0.4, 1])
    assert (found.comparisons[0].verdict, found.comparisons[0].pairs) == ("better", 20)


def test_failure_codes_with_a_blank_for_success():
    scale = Scale(("",), ("E*",))
    assert counts(read("policy,code\na,\na,E2\na,e5\n", outcome="code", scale=scale)) == [(1, 3)]


def test_an_aborted_trial_is_a_failure_and_one_not_run_is_shown():
    found = read("policy,outcome,aborted\na,ok,\na,Aborted,\na,,yes\na,,no\na,not started,\n")
    assert (counts(found), found.rates[0].aborted) == ([(1, 3)], 2)
    assert "left out: 2" in found.warnings[0]


@pytest.mark.parametrize(("scene", "unpaired"), [("N/A", False), ("-", False), ("bench", True)])
def test_a_scene_column_that_pairs_nothing(scene, unpaired):
    text = "scene,policy,outcome\n" + f"{scene},a,0\n{scene},b,1\n" * 10
    (found,) = read(text, arms=("a", "b"), unpaired=unpaired).comparisons
    assert (found.paired, found.verdict) == (False, "better")


def test_full_stops_and_full_width_characters_change_no_outcome():
    found = read(
        "policy,outcome\na,Success.\na,\uff11\na,aborted.\na,oui.\n", scale=Scale(("oui",))
    )
    assert (counts(found), found.rates[0].aborted) == ([(3, 4)], 1)


def test_rows_that_are_merely_alike_all_count():
    found = read(*["policy,outcome,time\na,1,0:00:40\na,0,0:01:00\n"] * 2)
    assert counts(found) == [(2, 4)]
    assert "reads the same as day0.csv" in found.warnings[0]


STAMPED = "policy,outcome,timestamp\na,{},2027-01-04T08:30:05\n"


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["model,verdict\na,success\nb,failure\n"], {}, "--policy and --outcome"),
        (["policy,outcome\na,E2\n"], {}, "line 2, column outcome: 'E2'.*--failure"),
        (["policy,outcome\na,3\n"], {}, "--out-of"),
        (["policy,outcome\na,nan\n"], {}, "not known"),
        (["policy,outcome\n,1\n"], {}, "line 2, column policy"),
        (["policy,outcome\na,\n"], {}, "No trial"),
        (["policy,outcome\nv1,1\n"], {"arms": ("v1", "v2")}, "'v2'.*Choose from: v1"),
        (["policy,outcome,task\na,1,x\n"], {"by": "tsk"}, "Did you mean 'task'"),
        ([STAMPED.format(1), STAMPED.format(0)], {}, "different outcomes"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(texts, options, message):
    with pytest.raises(InputError, match=message):
        read(*texts, **options)
