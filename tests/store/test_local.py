import errno
import io

import pytest

from robot_flywheel.errors import FlywheelError
from robot_flywheel.store.url import open_store


def test_a_failed_write_leaves_nothing_behind(store):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            assert store.list() == [], "a write in progress is not listed"
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(FlywheelError, match="No space left"):
        store.put("key", Failing())
    assert list(store.root.iterdir()) == []


def test_a_relative_store_lies_beside_its_project(tmp_path):
    open_store("data", relative_to=tmp_path).put("a/b", b"x")
    assert (tmp_path / "data/a/b").read_bytes() == b"x"
