import pytest
import yaml

from robot_flywheel.cells.registry import BUILT_IN
from robot_flywheel.config.settings import Settings
from robot_flywheel.demo.demo import Setup, demo_settings
from robot_flywheel.labels.standalone.summary import read_taxonomy
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.sim_site.description import site_for


def text_of(project):
    return (project.folder / "flywheel.yaml").read_text()


@pytest.mark.parametrize("cell", BUILT_IN)
def test_the_file_is_short_and_loses_nothing_that_a_cell_or_the_demo_gives(cell, tmp_path):
    project = create_project(tmp_path / "plain", **cell_settings(cell))
    assert project.settings == Settings(name="plain", **cell_settings(cell))
    assert len(text_of(project).splitlines()) <= 110
    assert yaml.safe_load(text_of(project))["triage"]["label_budget"] == 80

    given = demo_settings(Setup(seed=3, quick=True, site=site_for(cell)))
    assert create_project(tmp_path / "demo", **given).settings == Settings(name="demo", **given)


def test_any_text_and_any_depth_of_setting_comes_back(tmp_path):
    given = cell_settings("pick-place") | {
        "job": "Pick # not a comment:\n\n  the 'süß' can" + " and carry it" * 40,
        "taxonomy": {"phases": {}},
        "collect": {"splits": {"holdout": 0.2}},
        "outside": {"trainer": ["train # it", "{dataset}\n", "{output}"], "cameras": []},
        "evaluation": {"safety": {"damage": {"tolerance": 0.12, "margin": 0.25}}},
    }
    assert create_project(tmp_path / "line", **given).settings == Settings(name="line", **given)


def test_as_a_taxonomy_the_file_also_has_the_groups_that_it_leaves_out(tmp_path):
    text = text_of(create_project(tmp_path, **cell_settings("pick-place")))
    assert "lighting" not in yaml.safe_load(text)["taxonomy"]
    assert "lighting" in read_taxonomy(text.encode(), "flywheel.yaml").model_fields_set
