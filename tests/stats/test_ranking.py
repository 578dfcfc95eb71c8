import pytest
from scipy.stats import pearsonr

from robot_flywheel.compare.rankings import rank_sheets
from robot_flywheel.compare.reading import Layout
from robot_flywheel.stats.ranking import correlation, correlation_interval, mmrv


def test_mmrv_weighs_a_swap_by_its_real_gap():
    assert mmrv([0.1, 0.5, 0.9], [0.2, 0.3, 0.4]) == 0
    assert mmrv([0.1, 0.5, 0.9], [0.2, 0.4, 0.3]) == pytest.approx(0.8 / 3)


def test_too_little_to_rank_gives_none():
    assert mmrv([0.5], [0.4]) is mmrv([], []) is None
    assert correlation([0.5, 0.5], [0.1, 0.2]) is correlation([], []) is None


def test_the_interval_is_scipys():
    oracle = pearsonr([0.1, 0.5, 0.4, 0.9, 0.7], [0.2, 0.3, 0.5, 0.8, 0.9])
    assert correlation_interval(oracle.statistic, 5) == pytest.approx(oracle.confidence_interval())


def test_rows_with_no_rate_and_pooled_jobs_are_shown():
    text = b"policy,real,sim\na,0.1,0.2\nb,0.5,0.4\nA,0.9,0.3\nc,n/a,0.5\nd,0.2,\n"
    (ranking,) = rank_sheets({"rates.csv": text}, "real", "sim", Layout())
    assert ranking.real == (0.1, 0.5, 0.9)
    lacking, pooled, few = ranking.warnings
    assert "left out: 2" in lacking
    assert "several rows: 1" in pooled
    assert "only 3 policies" in few


def test_simpler_gives_its_published_figures(data):
    files = {"simpler.csv": (data / "trials/simpler-real-vs-sim.csv").read_bytes()}
    rankings = rank_sheets(files, "real_success", "sim_success", Layout(by="task"))
    assert [round(ranking.mmrv, 3) for ranking in rankings[:2]] == [0.031, 0.111]
    assert sum(len(ranking.real) for ranking in rankings) == 42
    for ranking in rankings:
        assert ranking.correlation == pytest.approx(pearsonr(ranking.real, ranking.simulated)[0])
