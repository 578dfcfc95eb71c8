"""A store with made-up releases, each of whose actions is the state plus its version's number."""

import numpy as np
from onnx import TensorProto, helper

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.robot.release import Lineage, Manifest, Release
from robot_flywheel.store import folders
from robot_flywheel.store.current import CURRENT, Current, read_current
from robot_flywheel.store.objects import digest_of

STATE = "observation.state"
CHANNELS = Channels(fps=10, observations={STATE: Channel.of(x="m")}, action=Channel.of(dx="m"))


def graph(offset):
    def values(kind=TensorProto.FLOAT, **shapes):
        return [helper.make_tensor_value_info(name, kind, shape) for name, shape in shapes.items()]

    nodes = [
        helper.make_node("Add", [STATE, "offset"], ["action"]),
        helper.make_node("Identity", ["real"], ["confidence"]),
        helper.make_node("Identity", ["memory"], ["next_memory"]),
    ]
    inputs = values(memory=["B", 2, 1], real=["B"], **{STATE: ["B", 1]})
    inputs += values(TensorProto.BOOL, fresh=["B"])
    outputs = values(action=["B", 1], confidence=["B"], next_memory=["B", 2, 1])
    constant = helper.make_tensor("offset", TensorProto.FLOAT, [], [offset])
    made = helper.make_graph(nodes, "step", inputs, outputs, [constant])
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(made, opset_imports=opsets, ir_version=8).SerializeToString()


def release(number, weights=None, channels=CHANNELS, kind="onnx", source=None):
    weights = weights or graph(number)
    manifest = Manifest(
        version=f"v{number}",
        kind=kind,
        digest=digest_of(weights),
        job="Add.",
        channels=channels,
        lineage=Lineage(cycle=1, parent=None, digests={}),
    )
    return Release(manifest, weights, source)


def deploy(store, production, canary=None, share=0.5, level="supervised", copy=True):
    named = [one for one in (production, canary) if one]
    for one in named if copy else ():
        one.copy_to(store)
    before, tag = read_current(store)
    current = Current(
        revision=before.revision + 1,
        production=production.manifest.version,
        canary=canary and canary.manifest.version,
        share=share if canary else 0,
        digests={one.manifest.version: one.manifest.digest for one in named},
        levels={one.manifest.version: level for one in named},
    )
    store.swap(CURRENT, current.model_dump_json().encode(), tag)


def ran(robot, x=0, **origin):
    """One episode of one step. Returns the number of the release that really acted."""
    with robot.episode(**origin) as live:
        return float(live.act({STATE: [x]})[0][0] - x)


def delivered(store):
    roots = find_recordings(store.list(folders.RECORDINGS))
    return [episode for root in roots for episode in read_recording(store, root).episodes()]


def states(store):
    return sorted(int(np.ravel(one.observations[STATE])[0]) for one in delivered(store))
