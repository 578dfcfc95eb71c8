import os

import pytest

from tests.support import flywheel

ARMS = ("--baseline", "old", "--candidate", "new$^$")


@pytest.fixture
def sheet(tmp_path):
    rows = "".join(f"{n},old,aborted\n{n},new$^$,success\n" for n in range(10))
    (tmp_path / "trials.csv").write_text(f"scene,policy,outcome\n{rows}")
    return tmp_path / "trials.csv"


def test_it_answers_with_no_heavy_import(sheet):
    done = flywheel(
        "compare", sheet, *ARMS, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    (found,) = done.json["comparisons"]
    assert (found["group"], found["verdict"], found["stopped_at"]) == (None, "better", 7)
    assert done.json["rates"][0]["aborted"] == 10
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "scipy.special" in imported
    assert not imported & {"matplotlib", "pandas", "scipy.stats"}


def test_it_says_the_verdict_and_draws_it(sheet, tmp_path):
    done = flywheel("compare", sheet, *ARMS, "--plot", tmp_path / "plot.png", "--by", "file")
    assert "Of 10 pairs it won 10, lost 0 and tied 0." in done.stdout
    assert "\ntrials.csv: new$^$ is better than old, decided at pair 7 of 10." in done.stdout
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_it_ranks_simulation_against_the_site(tmp_path):
    sheet, plot = tmp_path / "rates.csv", tmp_path / "plot.png"
    sheet.write_text("site,sim\n10%,0.2\n50%,0.4\n90%,0.3\n")
    done = flywheel("compare", sheet, "--real", "site", "--sim", "sim", "--plot", plot)
    assert done.stdout.splitlines()[1].split() == ["3", "0.500", "0.267"]
    assert plot.exists()


def test_a_plot_never_replaces_the_sheet(sheet):
    assert ".png" in flywheel("compare", sheet, "--plot", sheet, status=2).stderr
