import pytest


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    """Robots keep their files here, not in the developer's home."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
