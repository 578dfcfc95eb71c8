"""The point environment, as it is or with an edit."""

from pathlib import Path

from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.simulators.simulator import open_simulator

POINT = Path(__file__).with_name("point.py")
RENDER = """    metadata = metadata | {"render_modes": ["rgb_array"]}

    def render(self):
        assert self.render_mode == "rgb_array"
        vars(twin := Filmed()).update(vars(self))
        return twin.observe()["pixels"]["top"]

"""


def named(function="reach", file=POINT, **more):
    """As under `simulation` in flywheel.yaml."""
    return {"cell": f"gymnasium:{file}:{function}", "expert": f"{file}:expert", **more}


def opened(function="reach", file=POINT, folder=Path(), **more):
    return open_simulator(SimulationSettings(**named(function, file, **more)), folder)


def edited(folder, old="", new=""):
    assert old in POINT.read_text()
    (folder / "point.py").write_text(POINT.read_text().replace(old, new, 1))
    return folder / "point.py"


def rendering(folder, render=RENDER):
    return edited(folder, "    def reset(", f"{render}    def reset(")


def line_of(file, text):
    (number, *_) = [n for n, line in enumerate(file.read_text().splitlines(), 1) if text in line]
    return f"{file}, line {number}"
