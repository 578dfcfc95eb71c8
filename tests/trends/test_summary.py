"""The trends, gathered from made-up records."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.catalogue.splits import SplitSettings
from robot_flywheel.charts.draw import draw
from robot_flywheel.charts.plot import Plot
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Ledger
from robot_flywheel.operations.create import create_project
from robot_flywheel.outcomes.line_results import LineResult, dump_results
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import Cycle, Data, Record, ReleaseEntry, StageResult
from robot_flywheel.stats.rates import exact_rate
from robot_flywheel.trends.summary import summarise_trends
from tests.episodes.made_up import CHANNELS, episode

NOW = datetime(2027, 1, 4, tzinfo=UTC)


class Story:
    def __init__(self, folder):
        taxonomy = {"failure_modes": {"drop": "It fell.", "crush": "It was crushed."}}
        self.project = create_project(folder, job="Lift", channels=CHANNELS, taxonomy=taxonomy)
        self.cycles, self.releases, self.data = [], [], Data()

    def cycle(self, incumbent, site, candidate=None, conclusion=None, rows=(0, 0), **stages):
        number = len(self.cycles) + 1
        for version in (incumbent, candidate):
            if version and version not in [entry.version for entry in self.releases]:
                digests = dict.fromkeys(("digest", "manifest", "checkpoint"), "")
                self.releases.append(ReleaseEntry(version=version, cycle=number, **digests))
        alike = {"round": 1, "summary": "", "inputs": "", "started_at": NOW, "ended_at": NOW}
        self.cycles.append(
            Cycle(
                number=number,
                settings=self.project.objects.put(self.project.settings.model_dump_json().encode()),
                opened_at=NOW,
                incumbent=incumbent,
                candidate=candidate,
                conclusion=conclusion,
                rows=rows,
                before=Data(),
                metrics=figures("production_success", site, 1000) if site else {},
                stages={
                    stage: StageResult(status="done", metrics=metrics, **alike)
                    for stage, metrics in stages.items()
                },
            )
        )

    def told(self):
        """The closing cycle's figures are handed over, and are not on the record."""
        *earlier, last = self.cycles
        cycles = (*earlier, last.but(metrics={}))
        record = Record(id="x", cycles=cycles, releases=self.releases, data=self.data)
        return summarise_trends(Context(self.project, record, "promote", NOW), last.metrics)


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path)


def figures(name, share, n):
    return rate_figures(name, exact_rate(round(share * n), n))


def sim(share):
    return figures("sim_success", share, 500)


def tried(share, n=100):
    return figures("candidate_success", share, n)


def causes(told):
    return {one.check: one.cause for one in told.report.signs if one.points}


def report(told):
    return json.loads(told.outputs["outlook.json"])


def test_rejected_candidates_count_and_cancelled_cycles_do_not(story):
    story.cycle("v1", 0.6, "v2", pretrain=sim(0.94), simulation=sim(0.9), trials=tried(0.3))
    story.cycle("v1", 0.1, conclusion="cancelled")
    story.cycle("v1", 0.5, "v3", "promoted", simulation=sim(0.98), trials=tried(0.99))
    story.cycle("v3", 0.8, "v4", simulation=sim(1), trials=tried(0.5), canary=tried(0.9, 900))
    told = story.told()
    assert [
        (one["release"], one["site"]["value"], one["source"], one["cycles"])
        for one in report(told)["prediction"]["releases"]
    ] == [
        ("v1", 0.55, "production", [1, 3]),
        ("v2", 0.3, "trials", [1]),
        ("v3", 0.8, "production", [4]),
        ("v4", 0.9, "canary", [4]),
    ]
    oracle = np.corrcoef([0.94, 0.9, 0.98, 1], [0.55, 0.3, 0.8, 0.9])[0, 1]
    assert told.figures["sim_site_correlation"] == pytest.approx(oracle)
    assert (told.figures["sim_site_mmrv"], told.figures["plateau"]) == (0, 0)
    assert told.figures["gap_change"] == pytest.approx(0.18 - 0.44)
    assert (told.report.gap.direction, told.report.gap.since, told.warnings) == ("closing", 3, {})
    assert not report(told)["signs"]
    plot = Plot.model_validate_json(told.outputs["outlook.plot.json"])
    assert plot.series[0].y == pytest.approx((34, 44, 18))
    assert draw(plot).startswith(b"\x89PNG")


def test_with_no_simulator_it_speaks_of_production_alone(story):
    story.cycle(None, None)
    assert list(story.told().details) == ["no_trend"]
    story.cycle(None, 0.8)
    assert list(story.told().details) == ["start"]
    trained = {"training_loss": 0.02, "validation_loss": 0.2, "simulated_frames": 0}
    story.cycle(None, 0.8, "v1", finetune=trained)
    story.cycle("v1", 0.8, triage={"to_correct": 40}, labels={"corrected": 9})
    told = story.told()
    assert (list(told.warnings), list(told.details)) == (["stalled"], ["causes"])
    assert told.figures["plateau"] == 1
    assert (
        "Pointing to volume: 9 corrections came back, of 40 asked for; "
        "validation loss is 0.2, against 0.02 in training."
    ) in told.details["causes"]


def test_a_cycle_with_no_figure_does_not_repeat_an_old_trend(story):
    story.cycle("v1", 0.6, pretrain=sim(1))
    story.cycle("v1", 0.8)
    assert "it is the site that changed" in story.told().details["production"]
    story.cycle("v1", None)
    assert story.told().figures == {}


@pytest.mark.parametrize(
    ("status", "credit", "pointing"),
    [
        ("failed", "neither", {"harm from new data": "label quality"}),
        ("done", "new data", {"gain from new data": "volume"}),
        ("done", "more compute", {}),
    ],
)
def test_the_control_says_what_new_data_does(story, status, credit, pointing):
    for _ in range(3):
        story.cycle(None, 0.8, control={"candidate_error": 0.4, "control_error": 0.5})
    stored = {"control.json": story.project.objects.put(json.dumps({"credit": credit}).encode())}
    control = story.cycles[-1].stages["control"].but(status=status, outputs=stored)
    story.cycles[-1] = story.cycles[-1].but(stages={"control": control})
    assert causes(story.told()) == pointing


def test_a_plateau_from_jars_that_nobody_corrects_points_to_coverage(story):
    """A cycle has 60 cans, of which 4 are dropped and corrected, and 10 jars, all crushed."""
    objects, ran, fixes, labels, results = story.project.objects, [], [], [], []
    for index in range(210):
        place = index % 70
        product = "jar" if place < 10 else "can"
        origin = Origin(purpose="production", scene=index, conditions={"product": product})
        ran.append(one := episode(index, origin=origin))
        results.append(LineResult(one.id, None, None, place >= 14))
        if place < 14:
            said = {"outcome": "failure", "failure_mode": "crush" if place < 10 else "drop"}
            labels.append(Label(episode=one.id, annotator="ana", taxonomy_version=1, **said))
        if 10 <= place < 14:
            origin = origin.but(purpose="correction")
            fixes.append(episode(1000 + index, origin=origin, takeover=np.ones(6, bool)))
    catalogue = Catalogue.load(objects, None).add(
        [("line", ran + fixes)], cycle=1, purpose="production", splits=SplitSettings()
    )
    story.data = Data(
        catalogue=catalogue.save(),
        labels=objects.put(Ledger(labels=labels).dump()),
        line_results=objects.put(dump_results(results)),
    )
    for start in (0, 70, 140):
        story.cycle(
            "v1",
            0.8,
            rows=(start, start + 70),
            pretrain=sim(1),
            triage={"to_correct": 4},
            labels={"corrected": 4},
            finetune={"training_loss": 0.02, "validation_loss": 0.2, "simulated_frames": 9000},
        )
    told = story.told()
    assert told.report.gap.direction == "plateau"
    checks = "corrections by product", "thin product", "corrections by failure mode"
    assert causes(told) == dict.fromkeys(checks, "coverage")
    assert "product jar has 30 of 42 failures and 0 of " in told.details["causes"]
    assert "fails in 30 of 30 episodes, against 7% of the rest" in told.details["causes"]
