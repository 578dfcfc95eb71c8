"""A bag is its folder, however it is split, compressed or encoded."""

import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from mcap.writer import Writer

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.errors import InputError
from tests.episodes.bags import (
    at,
    flag,
    header,
    joints,
    make,
    motion,
    three_successes,
    write_folder,
)

PLAIN = TableMapping(fps=10, observations={"state": "/arm.position"}, action="/cmd.position")
SPLIT = PLAIN.but(marker="/start.data", success="/done.data")
TAKEOVER = PLAIN.but(takeover="/takeover.data")
TICKS = np.arange(30) / 10


def read(path, mapping=PLAIN):
    recording = open_recording(path, mapping)
    return list(recording.episodes()), recording


def elbow(episode):
    return episode.observations["observation.state"][:, 0]


def kinds(recording):
    return [(one.kind, one.channel) for one in recording.findings]


@pytest.mark.parametrize("zstd", ["", "file", "message"])
@pytest.mark.parametrize("storage", ["mcap", "db3"])
def test_an_attempt_runs_on_from_one_file_into_the_next(tmp_path, storage, zstd):
    bag = write_folder(tmp_path / "bag", three_successes(), (1.5, 5), storage, zstd)
    episodes, _ = read(bag.rename(tmp_path / "50% #1?"), SPLIT)
    assert [(len(one), one.reported_success) for one in episodes] == [
        (30, True),
        (30, True),
        (29, True),
    ]
    np.testing.assert_allclose(elbow(episodes[1]), 3.1 + TICKS, atol=1e-6)


def test_a_file_that_the_metadata_lists_stands_for_the_bag_and_another_for_itself(tmp_path):
    bag = write_folder(tmp_path / "bag", motion(3), (1,))
    (write_folder(tmp_path / "b", motion(2), storage="db3") / "b_0.db3").rename(bag / "other.db3")
    for name, frames in {"metadata.yaml": 30, "bag_1.mcap": 30, "other.db3": 20, "": 30}.items():
        assert [len(one) for one in read(bag / name)[0]] == [frames]
    assert "other.db3" in read(bag)[1].findings[0].message


@pytest.mark.parametrize(("storage", "zstd"), [("mcap", ""), ("db3", ""), ("db3", "file")])
def test_a_bag_waits_until_all_of_it_has_come(tmp_path, storage, zstd):
    bag = write_folder(tmp_path / "bag", motion(3), (1, 2), storage, zstd)
    for file in sorted(bag.iterdir()):
        whole = file.read_bytes()
        file.unlink()
        for left in (None, 0) if file.name == "metadata.yaml" else (None, 0, len(whole) // 2):
            if left is not None:
                file.write_bytes(whole[:left])
            for named in (bag, tmp_path):
                with pytest.raises(NotReady):
                    open_recording(named, PLAIN)
        file.write_bytes(whole)


def test_a_database_with_no_definitions_is_read_if_its_types_are_standard(tmp_path):
    bag = write_folder(tmp_path / "bag", motion(3), storage="db3")

    def change(script):
        with closing(sqlite3.connect(bag / "bag_0.db3")) as database:
            database.executescript(script)

    change("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    np.testing.assert_allclose(elbow(read(bag)[0][0]), TICKS, atol=1e-6)
    change("UPDATE topics SET type = 'acme/msg/Arm' WHERE name = '/arm'")
    with pytest.raises(InputError, match=r"does not define the type acme/msg/Arm.*bag convert"):
        read(bag)


def test_idl_definitions_are_read_beside_a_topic_that_is_not_ros(tmp_path):
    rule = "=" * 80 + "\nIDL: acme/msg/"
    idl = (
        f'{rule}Arm\n#include "acme/msg/Point.idl"\n'
        "module acme { module msg { struct Arm { acme::msg::Point position; }; }; };\n"
        f"{rule}Point\nmodule acme {{ module msg {{ struct Point {{ double x; double y; }}; }}; }};"
    )
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema("acme/msg/Arm", "ros2idl", idl.encode())
        channels = [writer.register_channel(topic, "cdr", schema) for topic in ("/arm", "/cmd")]
        writer.register_channel("/notes", "json", writer.register_schema("N", "jsonschema", b"{}"))
        for t in TICKS:
            for channel in channels:
                writer.add_message(channel, at(t), b"\0\1\0\0" + struct.pack("<2d", t, 0), at(t))
        writer.finish()
    (episode,), recording = read(tmp_path / "a.mcap")
    assert recording.channels.action.names == ("x", "y")
    np.testing.assert_allclose(elbow(episode), TICKS, atol=1e-6)
    with pytest.raises(InputError, match="/notes: its messages are jsonschema"):
        read(tmp_path / "a.mcap", PLAIN.but(takeover="/notes"))


@pytest.mark.parametrize("storage", ["mcap", "db3"])
def test_a_silent_topic_means_no_event_and_a_misspelt_one_is_refused(tmp_path, storage):
    bag = write_folder(tmp_path / "bag", motion(3), storage=storage, silent=["/takeover", "/done"])
    (episode,), _ = read(bag, TAKEOVER.but(success="/done"))
    assert (episode.takeover.any(), episode.reported_success) == (False, False)
    for wrong, said in {"/takover.data": "mean '/takeover'", "/takeover.date": "no column"}.items():
        with pytest.raises(InputError, match=said):
            read(bag, PLAIN.but(takeover=wrong))
    with pytest.raises(InputError, match="no values on /done"):
        read(bag, PLAIN.but(action="/done"))
    episodes, recording = read(bag, PLAIN.but(marker="/done"))
    assert (episodes, kinds(recording)) == ([], [("outside_attempts", None)])


def test_a_topic_that_nothing_published_is_silent_if_another_bag_has_it(tmp_path):
    alone = write_folder(tmp_path / "alone", motion(4))
    with pytest.raises(InputError, match="no numeric topic '/takeover'"):
        read(alone, TAKEOVER)
    between_frames = [(1.02, "/takeover", flag(True)), (1.07, "/takeover", flag(False))]
    write_folder(tmp_path / "helped", motion(3) + between_frames)
    episodes, _ = read(tmp_path, TAKEOVER)
    assert [np.flatnonzero(one.takeover).tolist() for one in episodes] == [[], [11]]


def test_a_success_that_is_published_after_the_last_observation_counts(tmp_path):
    bag = write_folder(tmp_path / "bag", [*motion(3), (3.4, "/done", flag(True))])
    assert read(bag, PLAIN.but(success="/done"))[0][0].reported_success


def test_bags_that_list_their_joints_in_other_orders_agree(tmp_path):
    write_folder(tmp_path / "a", motion(3))
    write_folder(tmp_path / "b", motion(3, order=-1, offset=5))
    (_, second), _ = read(tmp_path)
    np.testing.assert_allclose(np.c_[elbow(second), second.action[:, 0]].T, [5 + TICKS] * 2)


def test_joints_and_transforms_go_by_name_in_every_message(tmp_path):
    none, messages = np.empty(0), []
    turn, soon = (
        make("geometry_msgs/Quaternion", 0, 0, 0, 1),
        make("builtin_interfaces/Duration", 0, 1),
    )
    for step, t in enumerate(TICKS):
        pairs = [("elbow", t), ("wrist", -t)][:: 1 if step % 2 == 0 else -1]
        names, values = list(dict(pairs)), np.array([value for _, value in pairs])
        point = make("trajectory_msgs/JointTrajectoryPoint", values, none, none, none, soon)
        frames = []
        for name, x in pairs:
            move = make("geometry_msgs/Transform", make("geometry_msgs/Vector3", x, 0, 0), turn)
            frames.append(make("geometry_msgs/TransformStamped", header(0), name, move))
        messages += [
            (t, "/arm", joints(dict(pairs[:1]))),
            (t, "/arm", joints(dict(pairs[1:]))),
            (t, "/arm", joints({"nameless": 9}, named=False)),
            (t, "/cmd", make("trajectory_msgs/JointTrajectory", header(0), names, [point, point])),
            (t, "/tf", make("tf2_msgs/TFMessage", frames)),
        ]
    channels = {"state": "/arm.position", "tool": "/tf.transforms.elbow.transform.translation.x"}
    mapping = PLAIN.but(observations=channels, action="/cmd.points.0.positions")
    (episode,), recording = read(write_folder(tmp_path / "bag", messages), mapping)
    for values in (episode.observations["observation.state"], episode.action):
        np.testing.assert_allclose(values, np.c_[TICKS, -TICKS], atol=1e-6)
    np.testing.assert_allclose(episode.observations["observation.tool"][:, 0], TICKS, atol=1e-6)
    assert kinds(recording) == [("unread_feature", "/arm")]


def in_bursts(t):
    return t - t % 0.5 + 0.45 if t else 0


@pytest.mark.parametrize(
    ("logged", "arm", "command", "warned"),
    [
        pytest.param(lambda t: t + 0.3, at, lambda t: 0, [], id="a late sensor"),
        pytest.param(in_bursts, at, at, [], id="bursts"),
        pytest.param(lambda t: t + 0.3, lambda t: at(t) * (t != 1), at, [], id="one zero stamp"),
        pytest.param(float, at, lambda t: at(t - 3600), ["/cmd"], id="another computer"),
        pytest.param(float, lambda t: at(0), at, ["/arm"], id="stamps that stand still"),
    ],
)
def test_values_are_placed_by_their_stamps(tmp_path, logged, arm, command, warned):
    messages = []
    for t in np.arange(60) / 20:
        messages += [(logged(t), "/arm", joints({"elbow": t}, arm(t)))]
        messages += [(t, "/cmd", joints({"elbow": t}, command(t)))]
    (episode,), recording = read(write_folder(tmp_path / "bag", messages))
    np.testing.assert_allclose([elbow(episode), episode.action[:, 0]], [TICKS] * 2, atol=1e-6)
    assert [one.channel for one in recording.findings if one.kind == "other_clock"] == warned


def test_a_slow_simulator_s_clock_is_kept_and_events_are_put_on_it(tmp_path):
    messages = [(4.0, "/takeover", flag(True))]
    for t in np.arange(60) / 20:
        messages += [(2 * t, "/arm", joints({"elbow": t}, round((7 + t) * 1e9)))]
        messages += [(2 * t, "/cmd", joints({"elbow": t}))]
    (episode,), _ = read(write_folder(tmp_path / "bag", messages), TAKEOVER)
    np.testing.assert_allclose([elbow(episode), episode.action[:, 0]], [TICKS] * 2, atol=1e-6)
    assert (episode.takeover.argmax(), episode.origin.started_at.timestamp()) == (20, at(0) / 1e9)
