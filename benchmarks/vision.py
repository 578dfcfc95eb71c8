"""The camera cell's demo over seeds, and how well each release locates the object. It resumes.

    .venv/bin/python benchmarks/vision.py FOLDER [SEED...]

Seeds from 100 up were used for tuning. The default seeds were not.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from robot_flywheel.cells.pick_place_vision.cell import truth
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.state.project import Project

CELL, SCENES = "pick-place-vision", 500


def position_error_mm(folder: Path, version: str, quarter: int) -> float:
    """The median distance to the object's centre, on a shift's worth of scenes that nobody saw."""
    cell = site_for(CELL).cell_in(quarter)
    scenes = cell.draw(Scenes.numbered(SCENES, "held-out shift"))
    image_encoder = load_release(Project(folder).store, version).image_encoder()
    seen, _ = image_encoder.look(cell.picture(staged(cell, scenes)))
    miss = seen - truth(scenes)
    miss[:, 2] -= miss[:, 5] / 2  # from the top to the centre
    return 1000 * float(np.median(np.linalg.norm(miss[:, :3], axis=1)))


def demo(folder: Path, seed: int) -> dict[str, float]:
    command = [Path(sys.executable).with_name("flywheel"), "demo", folder, "--cell", CELL, "--json"]
    began = time.monotonic()
    done = subprocess.run([*command, "--seed", str(seed)], stdout=subprocess.PIPE, check=True)
    result, seconds = json.loads(done.stdout), time.monotonic() - began
    figures = {"seconds": seconds, "% in simulation": 100 * result["sim_success"]}
    for cycles, one in enumerate(result["releases"]):
        figures[f"% after {cycles}"] = 100 * one["true_success"]
        figures[f"mm after {cycles}"] = position_error_mm(folder, one["version"], one["quarter"])
    return figures


def main() -> None:
    root, rows = Path(sys.argv[1]), []
    for seed in map(int, sys.argv[2:] or range(3)):
        if not (kept := root / f"seed-{seed}.json").exists():
            kept.write_text(json.dumps(demo(root / f"seed-{seed}", seed)))
        rows.append(json.loads(kept.read_text()))
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{name:16} median {median(values):6.1f}  ", *(f"{one:6.1f}" for one in values))


if __name__ == "__main__":
    main()
