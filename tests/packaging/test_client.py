"""`pip install ./client`, in a new environment that has nothing else."""

import json
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from robot_flywheel import __version__
from robot_flywheel.cells.pick_place_vision.cell import PickPlaceVision
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.models.encoders.keypoints import encoder_to_onnx
from robot_flywheel.models.encoders.train import untrained_encoder
from robot_flywheel.models.policy.export import to_onnx
from robot_flywheel.models.policy.network import Network
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.objects import digest_of
from tests.robot.bench import delivered, deploy, release
from tests.robot.cameras import ARM, CAMERA, seeing

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).parents[2]
ON_THE_ROBOT = f"""
import json, sys
import numpy as np
from robot_flywheel.robot.client import Robot

actions = []
with Robot(sys.argv[1], "arm") as robot:
    for shade in (40, 200):
        picture = np.full((16, 32, 3), shade, np.uint8)
        with robot.episode() as live:
            for _ in range(3):
                action, _ = live.act({{"{ARM}": [5], "{CAMERA}": picture}})
        actions.append(float(action[0]))
print(json.dumps(actions))
"""
ONE_STEP = """
import json, sys
import numpy as np
from robot_flywheel.robot.client import Robot

channels, rng = json.loads(sys.argv[2]), np.random.default_rng(100)
camera = channels["camera"]
seen = {key: rng.normal(size=len(one["names"])) for key, one in channels["observations"].items()}
del seen[camera["feeds"]]
seen[camera["key"]] = rng.integers(256, size=(camera["height"], camera["width"], 3), dtype=np.uint8)
with Robot(sys.argv[1], "arm") as robot, robot.episode() as live:
    print(live.act(seen)[0].tolist())
"""


def output(*command, **options):
    command = list(map(str, command))
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since a build leaves files beside its source."""
    copy = tmp_path_factory.mktemp("source")
    ignore = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
    for name in ("client", "robot_flywheel", "flows", "tasks", "models"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "prefect.yaml", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def environment(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("robot")
    venv.create(folder, symlinks=True, with_pip=True)
    output(folder / "bin/python", "-m", "pip", "--quiet", "install", source / "client")
    return folder


def python(environment, *arguments):
    return output(environment / "bin/python", "-I", "-c", *arguments)


def installed(environment):
    program = "import json, importlib.metadata as m\n"
    program += "print(json.dumps({one.name.lower(): one.version for one in m.distributions()}))"
    return json.loads(python(environment, program))


def test_it_is_light(environment):
    versions = installed(environment)
    assert versions["robot-flywheel-client"] == __version__
    assert not {"torch", "prefect", "mlflow", "mujoco"} & set(versions)
    assert int(output("du", "-sk", environment).split()[0]) * 1024 < 500e6


def test_it_runs_a_release_with_a_camera_and_delivers_its_episodes(environment, tmp_path):
    store = LocalStore(tmp_path / "store")
    deploy(store, seeing(1))
    assert json.loads(python(environment, ON_THE_ROBOT, store.root)) == [40 - 5 + 1, 200 - 5 + 1]
    videos = [read_frames(store, one.videos[CAMERA], len(one)) for one in delivered(store)]
    shades = sorted(picture.mean() for video in videos for picture in video)
    assert shades == pytest.approx([40] * 3 + [200] * 3, abs=2)


def test_its_older_onnxruntime_gives_a_built_in_release_the_same_actions(environment, tmp_path):
    channels = PickPlaceVision.channels
    graph = encoder_to_onnx(untrained_encoder(channels, (0, 1, 3, 2), 100))
    plain = release(1, to_onnx(Network(channels, 100)), channels)
    built_in = replace(plain, manifest=plain.manifest.but(encoder=digest_of(graph)), encoder=graph)
    deploy(store := LocalStore(tmp_path / "store"), built_in)
    arguments = ONE_STEP, store.root, channels.model_dump_json()
    ours = json.loads(output(sys.executable, "-c", *arguments))
    assert any(ours) and json.loads(python(environment, *arguments)) == pytest.approx(
        ours, abs=1e-4
    )


def test_every_module_of_the_robot_and_of_the_stores_imports(environment):
    files = [*ROOT.glob("robot_flywheel/robot/*.py"), *ROOT.glob("robot_flywheel/store/*.py")]
    names = [f"robot_flywheel.{file.parent.name}.{file.stem}" for file in files]
    assert "robot_flywheel.store.s3" in names
    python(environment, f"import {', '.join(names)}")


def test_both_distributions_can_share_an_environment(source, environment, tmp_path):
    """They hold the same files, and the full one accepts what the client installs."""
    output(sys.executable, "-m", "pip", "--quiet", "wheel", "--no-deps", "-w", tmp_path, source)
    (wheel,) = tmp_path.glob(f"robot_flywheel-{__version__}-*.whl")
    full = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    (package,) = environment.glob("lib/*/site-packages/robot_flywheel")
    files = [file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc"]
    assert {str(file.relative_to(package.parent)) for file in files} == full
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {one.name: one.specifier for one in map(Requirement, settings["dependencies"])}
    for name in wanted.keys() & (versions := installed(environment)).keys():
        assert versions[name] in wanted[name], name
