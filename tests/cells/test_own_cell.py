"""A user's cell: starting one, checking it, and making a site for it."""

import cloudpickle
import numpy as np
import pytest

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.errors import InputError
from robot_flywheel.operations.create import create_with_cell
from robot_flywheel.services.checking import check_alone, check_project
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.state.project import Project
from tests.support import flywheel

ARM = """<mujoco><option timestep="0.003"/><worldbody><body>
<joint name="the elbow"/><geom size="0.1" pos="0.2 0 0"/>
<body><joint name="slide" type="slide"/><geom size="0.05" pos="0.5 0 0"/></body></body></worldbody>
<actuator><position joint="the elbow" kp="9" ctrlrange="-1 1"/><motor name="push" joint="slide"/>
</actuator></mujoco>"""


@pytest.fixture
def file(tmp_path):
    return create_with_cell(tmp_path / "line", "new_cell.py")[1][0]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_example_passes_and_is_short(file):
    assert {one.status for one in check_project(file.parent)} == {"passed"}
    assert len(file.read_text().splitlines()) <= 110


@pytest.mark.parametrize(
    ("old", "new", "check", "advice"),
    [
        ("fps=20", "fps=30", "model", "6.67 physics steps"),
        ('with_suffix(".xml")', 'with_name("absent.xml")', "model", "absent.xml"),
        ('fx="N"', 'fx=""', "units", "Give units to action"),
        ('{"fx": (-15', '{"fz": (-15', "units", "'fz', which is no action"),
        ('"fx": (-15, 15)', '"fx": (15, -15)', "units", "Swap them"),
        ('dy="m"', 'dy="m", dz="m"', "shapes", "Make it (13, 3)"),
        ('scenes["mass_kg"][:', 'scenes["mass"][:', "shapes", "no range is called 'mass'"),
        ('body("carriage")', 'body("cart")', "shapes", "new_cell.py, line"),
        ("damage=never", "damage=False", "shapes", "damage from judge has the shape ()"),
        ('world.noise("encoders", 2)', "np.random.rand(2)", "determinism", "differently twice"),
        ("= action\n", "= action / np.abs(action + 9).max()\n", "determinism", "beside other"),
        ('"mass_kg": (', '"unused": (0, 1), "mass_kg": (', "randomisation", "with unused"),
        ("TOLERANCE_M = 0.004", "TOLERANCE_M = -1", "success rule", "0 of 48"),
        ("TOLERANCE_M = 0.004", "TOLERANCE_M = 1", "success rule", "Tighten judge"),
        ('else "missed"', 'else "late"', "success rule", "returned 'late'"),
    ],
)
def test_a_mistake_is_named(file, old, new, check, advice):
    edit(file, old, new)
    first = next(one for one in check_alone(str(file)) if one.status != "passed")
    assert first.check == check
    assert advice in first.message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("GUARD_M = 0.03", "GUARD_M = 1 / 0", r"new_cell.py, line \d+: ZeroDivisionError"),
        ("GUARD_M = 0.03", "GUARD_M = (", "SyntaxError"),
        ('"mass_kg": (0.8, 1.4)', '"mass_kg": 1.0', "default_ranges.mass_kg is 1.0"),
        ("episode_length_s =", "segment_names = ['a']; episode_length_s =", "segment_names is"),
        ("    def stage", "    def __init__(self): ...\n    def stage", "must take `ranges`"),
        ("def judge", "def jduge", "Carriage lacks judge"),
        ("Carriage(Cell)", "Carriage", "one subclass of Cell, and has none"),
    ],
)
def test_a_file_that_does_not_load_says_where(file, old, new, message):
    edit(file, old, new)
    with pytest.raises(InputError, match=message):
        load_cell(str(file))


def test_the_project_follows_a_changed_cell_and_keeps_its_owners_edits(file):
    settings = file.with_name("flywheel.yaml")
    edit(settings, "seed: 0", "seed: 5  # mine")
    edit(settings, "    missed:", "\n# mine\n    jammed: It stuck.\n\n    missed:")
    edit(file, 'dx="m", dy="m"', 'along="m", across="m"')
    stale = flywheel("check", "--project", file.parent, "--json", status=2).json["findings"][-1]
    assert "check --update" in stale["message"]
    assert check_project(file.parent, update=True)[-1].status == "passed"
    assert "seed: 5  # mine" in settings.read_text()
    assert "jammed" in settings.with_suffix(".yaml.bak").read_text()
    assert Project(file.parent).settings.channels == load_cell(str(file)).channels


def test_a_cell_is_started_around_a_model(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    project, _ = create_with_cell(tmp_path / "line", str(tmp_path / "arm.xml"))
    channels = project.settings.channels
    assert channels.observations["observation.state"].names == ("the elbow", "slide")
    assert (channels.action.names, channels.action.units) == (("actuator_0", "push"), ("rad", "N"))
    found = {one.check: one.status for one in check_project(project.folder)}
    assert found.pop("success rule") == "warning"
    assert set(found.values()) == {"passed"}


def test_init_overwrites_no_file(tmp_path):
    (tmp_path / "mine.xml").write_text("mine")
    with pytest.raises(InputError, match=r"mine\.xml exists"):
        create_with_cell(tmp_path, "mine.py")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.xml"]


def test_a_cell_travels_to_a_worker_by_value(file):
    assert b"TOLERANCE_M" in cloudpickle.dumps(load_cell(str(file)))


def test_a_site_shifts_wears_and_mixes_the_ranges(file):
    site = site_for(str(file))
    heavy = {"share": 0.2, "from_quarter": 2, "product": True, "ranges": {"mass_kg": [3, 4]}}
    site = site.but(faults=site.faults | {"conditions": {"heavy": heavy}})
    new, old = (site.cell_in(quarter).draw(Scenes.numbered(1000, 0)) for quarter in (1, 3))
    assert old["cable_drag_n"] == pytest.approx(new["cable_drag_n"] * 1.05**2)
    is_heavy = np.array(site.cell_in(3).products(old)) == "heavy"
    assert np.array_equal(is_heavy, old["mass_kg"] >= 3)
    assert (is_heavy.mean(), new["mass_kg"].max() < 3) == (pytest.approx(0.2, abs=0.04), True)
    with pytest.raises(InputError, match="has no range 'mass'"):
        site.but(faults={"wear": {"mass": 1.1}}).cell_in(1)

    file.with_suffix(".site.yaml").unlink()
    assert site_for(str(file)).cell_in(1).ranges["mass_kg"] == pytest.approx((1.1, 1.7))
