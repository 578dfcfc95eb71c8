import pytest

from robot_flywheel.store.local import LocalStore


@pytest.fixture
def local(tmp_path):
    return LocalStore(tmp_path / "store")


@pytest.fixture(params=["local"])
def store(request):
    """An empty store of each kind. To hold another to the contract, name its fixture above."""
    return request.getfixturevalue(request.param)
