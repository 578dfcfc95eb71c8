from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.catalogue import catalogue as module
from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.splits import SplitSettings
from robot_flywheel.episodes.episode import Origin, VideoRef
from robot_flywheel.episodes.parquet import decode, encode
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.objects import Objects
from tests.episodes.made_up import assert_same, episode

PRODUCTION = Origin(purpose="production")


@pytest.fixture
def objects(tmp_path):
    return Objects(LocalStore(tmp_path))


@pytest.fixture
def empty(objects):
    return Catalogue.load(objects, None)


def add(catalogue, episodes, purpose="production", cycle=1):
    return catalogue.add([("r", episodes)], cycle=cycle, purpose=purpose, splits=SplitSettings())


def test_episodes_come_back_as_they_went_in(objects, empty):
    origin = Origin(
        purpose="trial",
        name="A-17",
        robot="left",
        release="v2",
        canary=True,
        day="2026-03-01",
        started_at="2026-03-01T08:00:00+01:00",
        operator="ana",
        scene="007",
        conditions={"lighting": "dim"},
    )
    episodes = [
        episode(0, origin=PRODUCTION),
        episode(
            1,
            origin=origin,
            confidence=np.linspace(0.25, 1, 6, dtype="f"),
            takeover=np.arange(6) > 3,
            reported_success=False,
            videos={"top": VideoRef("r/top.mp4", 12)},
        ),
        episode(2, origin=PRODUCTION, observations={"observation.other": np.ones((6, 4), "f")}),
    ]
    added = add(empty, episodes)
    loaded = Catalogue.load(objects, added.save())
    pd.testing.assert_frame_equal(loaded.table, added.table)
    assert loaded.save() == added.save()
    assert_same(loaded.episodes(e.id for e in reversed(episodes)), episodes[::-1])
    table = loaded.table
    assert table["name"].tolist() == ["0", "A-17", "2"]
    assert table["takeover_frames"].tolist() == [0, 2, 0]
    assert table["reported_success"].tolist() == [pd.NA, False, pd.NA]
    np.testing.assert_equal(table["confidence"].to_numpy(), [np.nan, 0.25, np.nan])
    assert empty.table.empty


def test_an_empty_catalogue_works(objects, empty):
    loaded = Catalogue.load(objects, add(empty, []).save()).view("training")
    assert loaded.episodes([]) == list(loaded.stream([])) == []


def test_delivering_again_adds_only_what_is_new(empty):
    first = add(empty, [episode(0), episode(1), episode(1)])
    assert add(first, [episode(1)], cycle=2).save() == first.save()
    assert add(first, [episode(1), episode(2)], cycle=2).table["cycle"].tolist() == [1, 1, 2]


def test_purpose_and_day_where_the_origin_gives_none(empty):
    driven = np.ones(6, bool)
    episodes = [
        episode(0, origin=Origin(started_at="2026-03-02T00:30:00+02:00")),
        episode(1, takeover=driven),
        episode(2, origin=PRODUCTION),
    ]
    catalogue = add(empty, episodes, purpose="demonstration")
    assert catalogue.table["purpose"].tolist() == ["demonstration", "correction", "production"]
    assert catalogue.table["day"].iloc[0] == date(2026, 3, 2)
    assert [e.takeover.sum() for e in catalogue.episodes(catalogue.table.index)] == [6, 6, 0]


def test_a_training_view_cannot_load_the_rest(empty):
    catalogue = add(empty, [*map(episode, range(10)), episode(10, origin=Origin(purpose="trial"))])
    training = catalogue.view("training")
    assert len(training.episodes(training.table.index)) == 8
    assert training.view("holdout").table.empty
    hidden = catalogue.table.index.difference(training.table.index)
    assert len(hidden) == 3
    for id_ in hidden:
        with pytest.raises(InputError, match=id_):
            training.episodes([id_])


def test_packs_are_bounded_and_read_on_demand(objects, empty, monkeypatch):
    monkeypatch.setattr(module, "PACK_FRAMES", 20)
    episodes = [episode(index, origin=PRODUCTION) for index in range(10)]
    catalogue = add(empty, episodes)
    assert catalogue.table.groupby("pack", sort=False)["frames"].sum().tolist() == [18, 18, 18, 6]
    reads, get = [], objects.get
    monkeypatch.setattr(objects, "get", lambda digest: reads.append(digest) or get(digest))
    mixed = episodes[::2] + episodes[1::2]
    assert_same(catalogue.episodes(e.id for e in mixed), mixed)
    assert len(reads) == 4
    next(catalogue.stream(catalogue.table.index))
    assert len(reads) == 5
    assert_same(list(catalogue.stream(e.id for e in mixed)), mixed)


def test_a_newer_format_is_refused(objects, empty):
    table = decode(objects.get(empty.save())).replace_schema_metadata({"format_version": "3"})
    with pytest.raises(InputError, match="format version 3"):
        Catalogue.load(objects, objects.put(encode(table)))


def test_a_real_dataset_with_no_origin_is_cut_into_blocks(empty, data):
    recording = read_recording(LocalStore(data / "lerobot"), "dobot-cr5-v2.1")
    table = add(empty, recording.episodes(), purpose="demonstration").table
    assert table["frames"].sum() == 18_039
    assert table["split"].tolist() == ["training"] * 65 + ["validation"] * 8 + ["holdout"] * 8
    assert set(table["split_by"]) == {"block"}


def test_version_1_opens_with_the_tasks_that_it_withheld_in_training(objects, empty):
    tasks = ["training", "validation", "holdout"] * 10
    made = [episode(n, origin=Origin(conditions={"task": task})) for n, task in enumerate(tasks)]
    added = add(empty, made)
    withheld = replace(added, table=added.table.assign(split=tasks, split_by="conditions"))
    stored = decode(objects.get(withheld.save())).drop_columns("task")
    digest = objects.put(encode(stored.replace_schema_metadata({"format_version": "1"})))
    table = Catalogue.load(objects, digest).table.assign(was=tasks)
    assert table[table["split"].eq("training")]["was"].value_counts().tolist() == [10, 9, 8]
    assert table[table["split"].eq("holdout")]["was"].tolist() == ["holdout"]
