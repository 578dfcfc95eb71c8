"""The store's contract and intake's tests, with this folder's `store` and `store_url`."""

import pytest

from tests.inbox.test_intake import *  # noqa: F403
from tests.store.test_contract import *  # noqa: F403

pytestmark = pytest.mark.s3

del store_url  # noqa: F821
