"""The Meta-World benchmark's own code, on a tiny environment."""

import pytest

from benchmarks import rivals
from robot_flywheel.sim_site.description import site_around
from robot_flywheel.study.run import Study
from robot_flywheel.study.strategy import merged
from tests.envs.support import named

SMALL = {"pretrain": {"episodes": 60, "steps": 300}, "evaluation": {"sim_episodes": 24}}


def shortened(strategy):
    method = strategy.method
    then = merged(method.then, {"finetune": {"steps": 300}})
    return strategy.but(cycles=2, method=method.but(first=SMALL, then=then))


@pytest.mark.slow
def test_a_rival_gets_the_defaults_minutes_and_goes_through_the_same_gate(tmp_path, monkeypatch):
    site = site_around(named()).but(episodes_per_quarter=80, faults={"observation_bias": {2: 0.07}})
    study = Study(tmp_path, site, quick=True, workers=1)
    monkeypatch.setattr(rivals, "DEFAULT", shortened(rivals.DEFAULT))
    monkeypatch.setattr(rivals, "MINUTES", minutes := 40)
    sirius = shortened(rivals.rival("Sirius", 0.4, gated=True))
    runs = study.compare([rivals.DEFAULT, sirius], [100])
    ((first, ours, _),), ((same, theirs, _),) = ([one.steps for one in r] for r in runs.values())
    assert first == same
    assert (ours.conclusion, theirs.conclusion) == ("promoted", "promoted")
    assert theirs.human_minutes > minutes  # its trials count too
    assert "| point | Sirius | 1 |" in rivals.table({"point": runs})
    (tmp_path / "chart.png").write_bytes(rivals.chart({"point": runs}))
