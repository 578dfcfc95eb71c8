"""What every store promises."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.store.base import Conflict, Missing
from robot_flywheel.store.objects import Objects


def test_put_never_replaces(store):
    assert store.put("a/b é", b"first")
    assert not store.put("a/b é", b"second")
    assert store.get("a/b é") == b"first"


def test_streams_go_in_and_come_out_seekable(store):
    store.put("big", io.BytesIO(b"0123456789"))
    with store.open("big") as stream:
        assert stream.seek(0, io.SEEK_END) == 10
        stream.seek(6)
        assert stream.read() == b"6789"


@pytest.mark.parametrize("method", ["get", "open", "read"])
@pytest.mark.parametrize("key", ["absent", "folder", "folder/file/below"])
def test_only_values_can_be_read(store, method, key):
    store.put("folder/file", b"x")
    with pytest.raises(Missing, match=key):
        getattr(store, method)(key)


def test_list_is_sorted_and_goes_by_whole_folders(store):
    assert store.list() == []
    for key in ("ab/x", "a/z", "a/b/c"):
        store.put(key, key.encode())
    assert [(entry.key, entry.size) for entry in store.list("a")] == [("a/b/c", 5), ("a/z", 3)]
    assert [entry.key for entry in store.list()] == ["a/b/c", "a/z", "ab/x"]


def test_swap_needs_the_current_tag(store):
    first = store.swap("state", b"1", None)
    second = store.swap("state", b"2", first)
    for stale in (None, first):
        with pytest.raises(Conflict):
            store.swap("state", b"3", stale)
    assert store.read("state") == (b"2", second)


def test_one_of_many_racing_puts_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: store.put("key", bytes([n])), range(8)))
    assert sum(won) == 1
    assert store.get("key") == bytes([won.index(True)])


def test_racing_swaps_lose_no_update(store):
    def increment(_):
        while True:
            value, tag = store.read("count")
            with suppress(Conflict):
                return store.swap("count", bytes([value[0] + 1]), tag)

    store.put("count", bytes([0]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(20)))
    assert store.get("count") == bytes([20])


@pytest.mark.parametrize("key", ["../beside", "a/../../beside"])
def test_keys_stay_inside(store, key):
    for call in (store.get, store.list, lambda key: store.put(key, b"x")):
        with pytest.raises(InputError, match="outside"):
            call(key)


def test_objects_are_named_by_content_and_verified(store):
    objects = Objects(store)
    digest = objects.put(b"abc")
    assert digest == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180
    assert objects.put(b"abc") == digest
    assert objects.get(digest) == b"abc"
    (entry,) = store.list()
    store.swap(entry.key, b"abd", store.read(entry.key)[1])
    with pytest.raises(FlywheelError, match="no longer matches"):
        objects.get(digest)
