import os
import socket
from unittest.mock import patch

import pytest

from robot_flywheel.demo.demo import Demo, Setup
from robot_flywheel.errors import InputError
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.services.environment import given_prefect, use_own_prefect
from robot_flywheel.sim_site.description import site_for
from tests.support import flywheel, free_port


@pytest.fixture
def profiles(tmp_path):
    """Writes profiles, by name, as `prefect cloud login` does. The first is active."""
    file = tmp_path / "profiles.toml"

    def write(**urls):
        sections = [f'[profiles.{name}]\nPREFECT_API_URL = "{url}"' for name, url in urls.items()]
        file.write_text("\n".join([f'active = "{next(iter(urls))}"', *sections]))
        return file

    with patch.dict(os.environ, PREFECT_HOME=str(tmp_path)):
        os.environ.pop("PREFECT_API_URL", None)
        yield write


def test_the_variable_comes_before_the_chosen_profile_and_that_before_the_active(profiles):
    one, two, three = (f"http://127.0.0.1:{free_port()}/api" for _ in range(3))
    assert given_prefect() is None
    profiles(cloud=one, lab=two)
    assert given_prefect().url == one
    os.environ["PREFECT_PROFILE"] = "lab"
    assert given_prefect().url == two
    os.environ["PREFECT_API_URL"] = three
    assert given_prefect().url == three
    os.environ["PREFECT_API_URL"] = ""
    assert given_prefect() is None


def test_a_profile_that_names_ups_own_address_lets_it_start(profiles):
    with socket.create_server(("127.0.0.1", 0)) as another_server:
        port = another_server.getsockname()[1]
        profiles(local=f"http://localhost:{port}/api")
        assert given_prefect(port).url == f"http://localhost:{port}/api"
    assert given_prefect(port) is None


def test_the_demo_and_a_projects_own_server_follow_no_profile(profiles, tmp_path):
    os.environ["PREFECT_PROFILES_PATH"] = str(profiles(cloud=f"http://127.0.0.1:{free_port()}/api"))
    demo = Demo(tmp_path / "demo", Setup(seed=0, quick=True, site=site_for("pick-place")))
    assert given_prefect() is None
    use_own_prefect(demo.project, f"http://127.0.0.1:{free_port()}")
    del os.environ["PREFECT_API_URL"]
    assert given_prefect() is None


def test_a_profile_that_fails_is_named(profiles, tmp_path):
    project = create_project(tmp_path / "cell", **cell_settings("pick-place"))
    file = profiles(cloud=f"http://127.0.0.1:{free_port()}/api")
    (line,) = flywheel("advance", cwd=project.folder, status=1).stderr.splitlines()
    assert f"profile 'cloud' ({file})" in line and "cannot be reached" in line
    file.write_text("active = cloud")
    with pytest.raises(InputError, match=r"profiles\.toml is not TOML"):
        given_prefect()
