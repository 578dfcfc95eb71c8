"""Identification of robots whose parameters are known."""

import shutil
from dataclasses import replace
from unittest.mock import patch

import mujoco
import numpy as np
import pytest

from robot_flywheel.calibration.excite import excitation
from robot_flywheel.calibration.fit_mjcf import calibrate
from robot_flywheel.calibration.mjcf_folder import MjcfCalibration, Replayer
from robot_flywheel.calibration.read_logs import read_sources
from robot_flywheel.calibration.wiring import wire
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.errors import InputError
from tests.calibration.mjcf_robots import GIVEN, TRUE, arm, logged, waves, write


def fitted(folder, xml, mapping=None, **options):
    (folder / "model.xml").write_text(xml)
    runs = [run for one in read_sources(sorted(folder.glob("*.csv")), mapping) for run in one.runs]
    return calibrate(folder / "model.xml", runs, **options)


@pytest.mark.parametrize(
    "drive",
    ["position", *(pytest.param(one, marks=pytest.mark.slow) for one in ("velocity", "motor"))],
)
def test_the_excitation_routine_identifies_a_robot(tmp_path, drive):
    (tmp_path / "model.xml").write_text(arm(GIVEN, drive))
    routine = excitation(tmp_path / "model.xml", 16, 50, 2.0)
    assert np.abs(np.diff(routine.states, axis=0)).max() * 50 <= 2.0
    assert np.abs(routine.commands[[0, -1]]).max() < 0.05
    states = logged(arm(TRUE, drive), routine.commands, late=2, noise=2e-4)
    write(tmp_path / "log.csv", routine.commands, states + np.array([0, 0.01]))
    record, files, _ = fitted(tmp_path, arm(GIVEN, drive))
    found = record.parameters
    assert found["latency"].value == 0.04
    assert found["Shoulder.friction"].value == pytest.approx(0.12, rel=0.15)
    assert found["elbow.bias"].value == pytest.approx(0.01, abs=0.003)
    assert found["elbow.noise"].value == pytest.approx(2e-4, rel=0.2)
    assert record.validation.physics.rmse < 0.1 * record.validation.nominal.rmse
    if drive == "position":
        assert found["a.gain"].identifiable
        assert found["a.gain"].interval[0] < 14 < found["a.gain"].interval[1]
        assert not found["upper.mass"].identifiable

    (tmp_path / "calibrated.xml").write_bytes(files["calibrated.xml"])
    (tmp_path / "calibration.json").write_text(record.model_dump_json())
    (run,) = read_sources([tmp_path / "log.csv"])[0].runs
    spoilt = replace(run, states=np.vstack([run.states[:1], -run.states[1:]]))
    honest, blind = Replayer(tmp_path).motions([run, spoilt])
    assert np.array_equal(honest.best, blind.best)
    assert (honest.best - run.states).std() < 0.005


@pytest.mark.slow
def test_backlash_is_found_and_stock_mujoco_gives_the_same_motion(tmp_path):
    play = '<joint name="elbow_play" axis="0 1 0" range="-1 1" armature="0.001" damping="0.001"/>'
    commands = waves(100)
    commands[:25] = 0  # MuJoCo's own delay starts from no command
    states = logged(arm(TRUE, play=play), commands, late=3, noise=1e-4)
    write(tmp_path / "log.csv", commands, states)
    keyed = arm(GIVEN).replace("</mujoco>", '<keyframe><key qpos="0.1 0.2"/></keyframe></mujoco>')
    record, files, _ = fitted(tmp_path, keyed)
    assert record.parameters["elbow.backlash"].value == pytest.approx(np.radians(2), rel=0.15)
    assert record.parameters["latency"].value == 0.06
    xml = files["calibrated.xml"].decode()
    reported = record.validation
    assert (
        (logged(xml, commands) - states).std() < reported.physics.rmse < reported.nominal.rmse / 4
    )
    model = mujoco.MjModel.from_xml_string(xml)
    assert model.key_qpos[0, model.joint("elbow").qposadr[0]] == 0.2


@pytest.mark.slow
def test_a_model_that_is_right_is_left_alone(tmp_path):
    commands = waves(101, 8)
    write(tmp_path / "log.csv", commands, logged(arm(TRUE), commands, noise=1e-3))
    record, files, _ = fitted(tmp_path, arm(TRUE))
    assert not record.validation.physics_adopted and record.residual is None
    assert record.left_out == []
    written = logged(files["calibrated.xml"].decode(), commands)
    assert written == pytest.approx(logged(arm(TRUE), commands), abs=1e-6)


@pytest.mark.slow
def test_a_blocked_stretch_is_named_and_does_not_spoil_the_fit(tmp_path):
    stopped = arm(TRUE).replace('range="-100 100" damping="0.2"', 'range="-9 100" damping="0.2"')
    for seed, (name, xml) in enumerate({"free": arm(TRUE), "hit": stopped}.items(), 102):
        commands = waves(seed, 8)
        commands[:, 1] -= 0.8 * np.sin(np.linspace(0, np.pi, len(commands))) ** 6
        write(tmp_path / f"{name}.csv", commands, logged(xml, commands, noise=2e-4))
    record = fitted(tmp_path, arm(GIVEN)).record
    assert [(one.kind, one.run, one.joint) for one in record.left_out] == [
        ("blocked", "hit", "elbow")
    ]
    assert record.parameters["a.gain"].value == pytest.approx(14, rel=0.15)


SCENE = """<mujoco><compiler meshdir="meshes"/><option timestep="0.005"/><include file="rail.xml"/>
<worldbody><geom type="plane" size="2 2 1"/><body pos="1 1 0.05"><freejoint/><geom size="0.05"/>
</body></worldbody></mujoco>"""
RAIL = """<mujoco><asset><mesh file="wedge.obj"/></asset><worldbody><body pos="0 0 0.5">
<joint name="rail" type="slide" axis="1 0 0" range="0 0.08" damping="{}"/>
<geom type="mesh" mesh="wedge"/></body><body pos="0 1 0.5"><joint name="idle"/><geom size="0.02"/>
</body></worldbody><actuator><position joint="rail" kp="40" dampratio="0.2"/>
<position joint="idle" kp="0.01"/></actuator></mujoco>"""


@pytest.mark.slow
def test_includes_meshes_slides_and_a_channel_from_0_to_1(tmp_path):
    source = tmp_path / "source"
    (source / "meshes").mkdir(parents=True)
    faces = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    (source / "meshes/wedge.obj").write_text(f"v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\n{faces}")
    (source / "rail.xml").write_text(RAIL.format(1))
    commands = np.abs(waves(104, 6)) * [0.08, 0]
    true = RAIL.format(5).replace("wedge.obj", str(source / "meshes/wedge.obj"))
    true = true.replace("<asset>", '<option timestep="0.005"/><asset>')
    states = logged(true, commands, ("rail", "idle"))
    write(source / "log.csv", commands / 0.08, states / 0.08, ("RAIL.pos", "idle.pos"))
    record, files, _ = fitted(source, SCENE)
    assert record.wiring.joints["rail"].scale == 0.08
    assert [(one.kind, one.joint) for one in record.left_out] == [("still", "idle")]
    assert record.validation.physics.rmse < 0.05 * record.validation.nominal.rmse
    shutil.rmtree(source)
    (tmp_path / "assets").mkdir()
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "calibrated.xml")).nmesh == 1


def test_degrees_are_named_as_the_cause_and_then_converted(tmp_path):
    commands = waves(105, 6)
    write(tmp_path / "log.csv", np.degrees(commands), np.degrees(logged(arm(TRUE), commands)))
    with pytest.raises(InputError, match="degrees, add --unit state=deg"):
        fitted(tmp_path, arm(GIVEN))
    (run,) = read_sources([tmp_path], TableMapping(units={"state": "deg"}))[0].runs
    wiring, _, _ = wire(mujoco.MjModel.from_xml_string(arm(GIVEN)), [run])
    assert wiring.commands(run) == pytest.approx(commands, abs=1e-6)
    assert wiring.states(run) == pytest.approx(np.radians(run.states))


def test_robots_are_not_mixed(tmp_path):
    write(tmp_path / "log.csv", waves(0), waves(0), robot=np.repeat([7, 8], 300))
    with pytest.raises(InputError, match=r"2 robots.*--robot.*7, 8"):
        fitted(tmp_path, arm(GIVEN))


def test_the_routine_keeps_clear_of_an_obstacle(tmp_path):
    wall = '<geom type="box" pos="0.14 0 0.6" size="0.02 1 0.3"/>'
    reach = {}
    for scenery in ("", wall):
        (tmp_path / "model.xml").write_text(arm(GIVEN, scenery=scenery))
        shoulder, elbow = excitation(tmp_path / "model.xml", 10, 50, 2.0).states.T
        reach[scenery] = np.max(-0.3 * np.sin(shoulder) - 0.2 * np.sin(shoulder + elbow))
    assert reach[wall] < 0.1 < reach[""]


def test_a_replay_that_diverges_is_refused_and_not_put_back_at_the_default_pose(tmp_path):
    commands = waves(105, 3)
    write(tmp_path / "log.csv", commands, logged(arm(TRUE), commands))
    (run,) = read_sources([tmp_path], None)[0].runs
    wiring, _, _ = wire(mujoco.MjModel.from_xml_string(arm(GIVEN)), [run])
    record = MjcfCalibration.model_construct(wiring=wiring, bias={}, residual=None)
    (tmp_path / "calibration.json").touch()
    stiff = arm(GIVEN).replace('kp="10"', 'kp="1e7"')
    with patch("robot_flywheel.calibration.mjcf_folder.parse_json", return_value=record):
        (tmp_path / "calibrated.xml").write_text(arm(GIVEN))
        assert Replayer(tmp_path).motions([run])
        (tmp_path / "calibrated.xml").write_text(stiff)
        with pytest.raises(InputError, match="diverges in 1 of 1 runs"):
            Replayer(tmp_path).motions([run])
