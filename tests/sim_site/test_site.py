import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cells.pick_place.expert import Handling, slip_force_n, steer
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.annotators import Truth, annotate
from robot_flywheel.sim_site.description import default_site_file, load_site
from robot_flywheel.sim_site.operators import Operators

FILE = default_site_file("pick-place")
SITE = load_site(FILE)
TAIL = ("oily", "underfilled", "open lid", "loose cap", "foil wrap")


def run(count, policy=None, intervener=None, quarter=1, only=None):
    site = SITE
    if only:
        condition = SITE.faults["conditions"][only] | {"share": 1}
        site = SITE.but(faults=SITE.faults | {"conditions": {only: condition}})
    cell = site.cell_in(quarter)
    scenes = cell.draw(Scenes.numbered(count, "test"))
    return cell, Run(cell, policy, intervener)(scenes)


def success(attempts):
    return np.mean([one.success for one in attempts])


@pytest.fixture(scope="module")
def first(quick_demo):
    return load_release(quick_demo.demo.project.store, "v1").policy


def test_the_job_can_still_be_done_in_the_fifth_quarter():
    assert success(run(250, intervener=Expert(), quarter=5)[1]) > 0.98


@pytest.mark.parametrize("force_n", [4, 6, 7, 8, 10])
def test_no_constant_grip_is_good_enough(force_n):
    def intervener(cell, world, proposed):
        action = cell.expert(world)
        action[:, 5] = force_n
        return Intervention(action, action, np.ones(len(world), bool))

    assert success(run(250, intervener=intervener)[1]) < 0.8


@pytest.mark.parametrize("condition", TAIL)
def test_each_rare_condition_needs_its_own_handling(first, condition):
    def as_if_ordinary(cell, world, proposed):
        usual = slip_force_n(
            world.scenes["mass_kg"], np.mean(SITE.faults["ranges"]["pad_friction"])
        )
        action = steer(world, Handling(force_n=1.9 * usual + 0.3))
        return Intervention(action, action, np.ones(len(world), bool))

    # A script knows where the object is, so only a policy can be misled by glare.
    driver = {"policy": first} if condition == "foil wrap" else {"intervener": as_if_ordinary}
    assert 0.01 <= SITE.faults["conditions"][condition]["share"] <= 0.04
    assert success(run(30, only=condition, **driver)[1]) < 0.5
    assert success(run(30, intervener=Expert(), only=condition)[1]) > 0.9


def test_the_robots_own_signal_misses_some_damage(first):
    cell, attempts = run(125, first, only="underfilled")
    assert any(cell.reported_success(one) and not one.success for one in attempts)


def test_pads_wear_and_a_product_arrives_in_the_fourth_quarter():
    drawn = {q: SITE.cell_in(q).draw(Scenes.numbered(200, "test")) for q in (1, 3, 4)}
    assert np.allclose(drawn[3]["pad_friction"], drawn[1]["pad_friction"] * 0.97**2)
    assert ["jar" in SITE.cell_in(q).products(drawn[q]) for q in drawn] == [False, False, True]


def test_operators_take_over_late_and_unsteadily(first):
    episodes = [one.episode for one in run(30, first, Operators(SITE.operators), only="oily")[1]]
    began_to_close = np.array([np.argmax(episode.action[:, 4] > 0.5) for episode in episodes])
    took_over = np.array([np.argmax(episode.takeover) for episode in episodes])
    assert np.median(took_over - began_to_close) >= 2
    assert all(episode.action[episode.takeover, 5].std() > 0 for episode in episodes)


def test_one_annotator_drifts():
    def error_rate(annotator, quarter):
        rng, truth = np.random.default_rng(0), Truth(None, None, 50, [])
        rows = [annotate(truth, annotator, ["x"], quarter, rng) for _ in range(4000)]
        return np.mean([row["outcome"] == "failure" for row in rows])

    steady, _, drifting = SITE.annotators
    assert error_rate(steady, 4) == pytest.approx(0.03, abs=0.01)
    assert error_rate(drifting, 4) == pytest.approx(0.22, abs=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("backlash_m", "backlash", "backlash is not a known key"),
        ("mark: gloss", "mark: glos", "Did you mean 'gloss'"),
        ("share: 0.10", "share: 0.95", "add up to more than 1"),
        ("cell: pick-place", "cell: welding", "no cell 'welding'"),
    ],
)
def test_a_bad_site_file_names_the_cause(tmp_path, old, new, message):
    (tmp_path / "site.yaml").write_text(FILE.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_site(tmp_path / "site.yaml")


def test_a_failed_correction_is_tried_once_more(demo_at, monkeypatch):
    demo = demo_at("recordings")
    line, reports = demo.site(1)._line, iter([True, False, False, True, False])
    monkeypatch.setattr(type(line.cell), "reported_success", lambda *_: next(reports))
    line.correct(["a", "b", "c"], attempts=2)
    record = ingest_recordings(demo.project, demo.project.record()).record
    rows = ProjectData(demo.project, record).catalogue.table
    assert sorted(rows.groupby("scene")["reported_success"].agg(list)) == [
        [False, False],
        [False, True],
        [True],
    ]
