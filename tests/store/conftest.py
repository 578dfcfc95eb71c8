import pytest

from robot_flywheel.store.local import LocalStore


@pytest.fixture
def store(tmp_path):
    """Empty. tests/s3 holds a bucket to the same contract."""
    return LocalStore(tmp_path / "store")
