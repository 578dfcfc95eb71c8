import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of real robots' files, which is not part of this repository."""
    folder = Path(os.environ.get("FLYWHEEL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        reason = f"{folder} is absent: point FLYWHEEL_TEST_DATA at the real robots' files"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder.resolve()
