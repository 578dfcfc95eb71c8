import uuid

import pytest

from robot_flywheel.store.url import open_store
from tests.s3.proxy import running_proxy
from tests.s3.server import BUCKET, point_at, running_s3


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with running_s3(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def store_url(s3_server, monkeypatch):
    """An empty prefix, with the environment set to reach it."""
    point_at(s3_server, monkeypatch)
    return f"s3://{BUCKET}/tests/{uuid.uuid4().hex}"


@pytest.fixture
def store(store_url):
    return open_store(store_url)


@pytest.fixture
def proxy(s3_server, store_url, monkeypatch):
    """Stores that are opened after this go through it."""
    with running_proxy(s3_server) as proxy:
        point_at(proxy.endpoint, monkeypatch)
        yield proxy
