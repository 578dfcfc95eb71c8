"""A made-up ROS 2 bag, whose topics run at different rates."""

import sys

import numpy as np
import pytest
from mcap_ros2.writer import Writer

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.errors import InputError

START = 1_800_000_000
NEXT = "\n" + "=" * 80 + "\nMSG: "
HEADER = NEXT + "std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id"
TYPES = {
    "sensor_msgs/msg/JointState": "std_msgs/Header header\nstring[] name\nfloat64[] position\n"
    "float64[] velocity\nfloat64[] effort" + HEADER,
    "std_msgs/msg/Float64MultiArray": "float64[] data",
    "geometry_msgs/msg/WrenchStamped": "std_msgs/Header header\ngeometry_msgs/Wrench wrench"
    f"{HEADER}{NEXT}geometry_msgs/Wrench\ngeometry_msgs/Vector3 force\ngeometry_msgs/Vector3 torque"
    f"{NEXT}geometry_msgs/Vector3\nfloat64 x\nfloat64 y\nfloat64 z",
    "std_msgs/msg/Bool": "bool data",
    "sensor_msgs/msg/CompressedImage": "std_msgs/Header header\nstring format\nuint8[] data"
    + HEADER,
}
MAPPING = TableMapping(
    fps=10,
    observations={"state": "/joint_states.position", "force": "/ft.wrench.force"},
    action="/commands.data",
    takeover="/takeover",
    marker="/start",
)


def joints(t):
    """Every other message lists its joints the other way round."""
    order = 1 if round(t * 100) % 20 == 0 else -1
    return {"name": ["elbow", "wrist"][::order], "position": [t, -t][::order]}


def write_bag(path, wrench_stops=4.0):
    def every(hz, stop=4.0):
        return np.arange(round(stop * hz)) / hz

    topics = [
        ("/joint_states", 0, every(100), joints),
        ("/commands", 1, every(4), lambda t: {"data": [t, 2 * t]}),
        ("/ft", 2, every(250, wrench_stops), lambda t: {"wrench": {"force": {"z": 10 * t}}}),
        ("/takeover", 3, [0, 2.95, 3.25], lambda t: {"data": t == 2.95}),
        ("/start", 3, [0, 1.93], lambda t: {"data": True}),
        ("/camera/compressed", 4, every(15), lambda t: {"format": "jpeg", "data": b"\xff\xd8"}),
    ]
    with path.open("wb") as stream, Writer(stream) as writer:
        schemas = [writer.register_msgdef(name, text) for name, text in TYPES.items()]
        for topic, kind, times, message in topics:
            for t in map(float, times):
                ns = START * 10**9 + round(t * 1e9)
                writer.write_message(topic, schemas[kind], message(t), ns, ns)
    return path


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bag") / "shift.mcap")


def test_topics_are_resampled_and_split_at_the_marker(bag):
    recording = open_recording(bag, MAPPING)
    first, second = recording.episodes()
    assert recording.channels.observations["observation.state"].names == ("elbow", "wrist")
    assert recording.channels.observations["observation.force"].names == ("x", "y", "z")
    assert (len(first), len(second), second.origin.started_at.timestamp()) == (20, 20, START + 2)
    t = 2 + np.arange(20) / 10
    np.testing.assert_allclose(second.observations["observation.state"], np.c_[t, -t], atol=1e-5)
    np.testing.assert_allclose(second.observations["observation.force"][:, 2], 10 * t, atol=1e-4)
    np.testing.assert_allclose(second.action[:, 0], np.floor(t * 4) / 4)
    assert np.flatnonzero(second.takeover).tolist() == [10, 11, 12]
    assert [(f.channel, f.kind) for f in recording.findings] == [
        ("/camera/compressed", "unread_feature")
    ]


def test_a_sensor_that_falls_silent_costs_only_its_attempt(tmp_path):
    recording = open_recording(write_bag(tmp_path / "a.mcap", wrench_stops=3), MAPPING)
    assert [one.index for one in recording.episodes()] == [0]
    assert [(f.episode, f.channel) for f in recording.findings if f.damaging] == [
        (1, "observation.force")
    ]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (None, "needs its rate and channels declared.*/joint_states"),
        (MAPPING.but(action="/command.data"), "Did you mean '/commands'"),
        (MAPPING.but(action="/ft.wrench.forse"), "no column '/ft.wrench.forse'"),
    ],
)
def test_a_wrong_mapping_is_told_what_the_bag_has(bag, mapping, message):
    with pytest.raises(InputError, match=message):
        open_recording(bag, mapping)


def test_a_cut_bag_waits_and_a_damaged_one_is_refused(bag, tmp_path):
    whole, copy = bag.read_bytes(), tmp_path / "a.mcap"
    copy.write_bytes(whole[:-100])
    with pytest.raises(NotReady, match="no MCAP footer"):
        open_recording(copy, MAPPING)
    copy.write_bytes(whole[:500] + bytes(200) + whole[700:])
    with pytest.raises(InputError, match="is damaged"):
        open_recording(copy, MAPPING)


def test_without_the_extra_it_says_what_to_install(bag, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(InputError, match=r"robot-flywheel\[mcap\]"):
        open_recording(bag, MAPPING)
