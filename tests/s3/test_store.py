import io
import random
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.store import s3
from robot_flywheel.store.base import Conflict, Missing
from robot_flywheel.store.probe import check_conditional_writes
from robot_flywheel.store.url import open_store
from tests.s3.server import BUCKET, SECRET

pytestmark = pytest.mark.s3


@pytest.fixture
def large(monkeypatch):
    """Three parts of the smallest size that S3 allows."""
    monkeypatch.setattr(s3, "PART_BYTES", 5 * 2**20)
    return random.Random(0).randbytes(11 * 2**20)


def unfinished_uploads(store):
    uploads = store.bucket.call("list_multipart_uploads").get("Uploads", [])
    return [one for one in uploads if store.prefix in one["Key"]]


def test_a_listing_of_several_pages(store):
    keys = [f"many/{number % 3}/{number:04}" for number in range(1050)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda key: store.put(key, b""), keys))
    assert [entry.key for entry in store.list("many")] == sorted(keys)


def test_entries_have_tags_and_times_and_are_never_folders(store, store_url):
    store.bucket.call("put_object", Key=f"{store.prefix}/a/marker/")
    tag = store.swap("a/b+c %20", b"1", None)
    (entry,) = open_store(f"{store_url.replace('s3', 'S3', 1)}/").list("a")
    assert entry[:3] == ("a/b+c %20", 1, tag)
    assert entry.modified == pytest.approx(time.time(), abs=600)


def test_a_large_value_goes_up_in_parts_and_is_read_by_ranges(store, large):
    assert store.put("large", large)
    assert not store.put("large", large[::-1])
    data, tag = store.read("large")
    assert (data == large, tag.endswith('-3"')) == (True, True)
    with store.open("large") as stream:
        stream.seek(s3.PART_BYTES - 2)
        assert stream.read(4) == large[s3.PART_BYTES - 2 :][:4]
        stream.seek(-3, io.SEEK_END)
        assert (stream.read(9), stream.read()) == (large[-3:], b"")


def test_a_bucket_with_object_lock_takes_values_and_keeps_one_probe(store_url, large):
    admin = boto3.Session("admin", SECRET).client("s3")
    admin.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    lock = {"ObjectLockEnabled": "Enabled", "Rule": rule}
    admin.put_object_lock_configuration(Bucket="locked", ObjectLockConfiguration=lock)
    first, second = (open_store("s3://locked", probe=True) for _ in range(2))
    tag = first.swap("key", b"1", None)
    second.swap("key", b"2", tag)
    with pytest.raises(Conflict):
        first.swap("key", b"3", tag)
    assert first.put("large", large) and second.get("large") == large
    assert len(admin.list_object_versions(Bucket="locked", Prefix=".probe")["Versions"]) == 1


def test_a_stream_never_mixes_two_versions(store):
    tag = store.swap("key", b"", None)
    assert store.open("key").read() == b""
    tag = store.swap("key", b"old", tag)
    with store.open("key") as stream:
        store.swap("key", b"new", tag)
        with pytest.raises(Missing, match="changed while"):
            stream.read()


def test_an_upload_that_is_overtaken_or_fails_leaves_nothing(store, large):
    def interrupted(by):
        class Source(io.BytesIO):
            def read(self, size):
                if self.tell() == 2 * s3.PART_BYTES:
                    assert (len(unfinished_uploads(store)), store.list()) == (1, [])
                    by()
                return super().read(size)

        return Source(large)

    with pytest.raises(ZeroDivisionError):
        store.put("key", interrupted(lambda: 1 / 0))
    assert not store.put("key", interrupted(lambda: store.put("key", b"rival")))
    assert (store.get("key"), unfinished_uploads(store)) == (b"rival", [])


@pytest.mark.parametrize(
    "fault", ["lose reply", (503, "SlowDown"), (409, "ConditionalRequestConflict")]
)
def test_a_retried_write_is_no_conflict(proxy, store, fault):
    first = proxy.once(fault, "PUT")
    assert store.put("key", b"1")
    second = proxy.once(fault, "PUT")
    tag = store.swap("key", b"2", store.read("key")[1])
    assert (store.read("key"), first, second) == ((b"2", tag), [], [])
    proxy.once(fault, "PUT")
    assert not store.put("key", b"2"), "the same bytes, but not this write's"


def test_a_retried_upload_or_download_succeeds(proxy, store, large):
    joining = proxy.once("lose reply", "POST", "uploadId")
    assert store.put("key", large)
    reading = proxy.once("half reply", "GET")
    assert (store.get("key") == large, joining, reading) == (True, [], [])


def test_a_swap_of_an_absent_key_is_a_conflict_however_the_server_says_so(proxy, store):
    for fault in (None, (404, "NoSuchKey")):
        proxy.once(fault, "PUT")
        with pytest.raises(Conflict):
            store.swap("key", b"x", '"0123"')


@pytest.mark.parametrize("cause", ["no bucket", "refused the credentials"])
def test_a_store_out_of_reach_is_neither_empty_nor_bad_input(store_url, monkeypatch, cause):
    if cause == "no bucket":
        store_url = store_url.replace(BUCKET, "absent")
    else:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    store = open_store(store_url)
    for call in (store.get, store.open, store.list):
        with pytest.raises(FlywheelError, match=cause) as failure:
            call("key")
        assert failure.type is FlywheelError
    with pytest.raises(FlywheelError) as failure:
        store.put("key", b"x")
    assert failure.type is FlywheelError


@pytest.mark.parametrize(
    ("ignored", "header"), [("IfMatch", "If-Match"), ("IfNoneMatch", "If-None-Match")]
)
def test_a_server_that_ignores_conditions_is_found_out(store, ignored, header):
    check_conditional_writes(store)

    def drop(params, **_):
        params.pop(ignored, None)

    store.bucket.client.meta.events.register("before-parameter-build.s3.PutObject", drop)
    with pytest.raises(InputError, match=f"ignores {header}"):
        check_conditional_writes(store)
