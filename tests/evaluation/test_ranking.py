import pytest
from scipy.stats import pearsonr

from robot_flywheel.evaluation.comparing.rankings import rank_sheets
from robot_flywheel.evaluation.comparing.reading import Layout
from robot_flywheel.evaluation.ranking import correlation, mmrv


def test_mmrv_weighs_a_swap_by_its_real_gap():
    assert mmrv([0.1, 0.5, 0.9], [0.2, 0.3, 0.4]) == 0
    assert mmrv([0.1, 0.5, 0.9], [0.2, 0.4, 0.3]) == pytest.approx(0.8 / 3)


def test_too_little_to_rank_gives_none():
    assert mmrv([0.5], [0.4]) is mmrv([], []) is None
    assert correlation([0.5, 0.5], [0.1, 0.2]) is correlation([], []) is None


def test_simpler_gives_its_published_figures(data):
    files = {"simpler.csv": (data / "trials/simpler-real-vs-sim.csv").read_bytes()}
    rankings = rank_sheets(files, "real_success", "sim_success", Layout(by="task"))
    assert [round(ranking.mmrv, 3) for ranking in rankings[:2]] == [0.031, 0.111]
    assert sum(len(ranking.real) for ranking in rankings) == 42
    for ranking in rankings:
        assert ranking.correlation == pytest.approx(pearsonr(ranking.real, ranking.simulated)[0])
