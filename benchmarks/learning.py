"""The demo over several seeds, beside more simulation with the same compute. It resumes.

    .venv/bin/python benchmarks/learning.py FOLDER [SEED...]

Seeds from 100 up were used for tuning. The default seeds were not.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.lab.demo import TRUE_SCENES
from robot_flywheel.models.export import from_checkpoint, to_onnx
from robot_flywheel.models.train import Mix, train
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.project import Project
from robot_flywheel.robot.release import Release
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.standin.description import default_site_file, load_site
from robot_flywheel.standin.line import Line
from robot_flywheel.tasks.simulate import expert_frames, with_coaching

REPORTED_AFTER = (2, 4)


def demo(folder: Path, seed: int) -> dict[str, float]:
    command = [Path(sys.executable).with_name("flywheel"), "demo", folder, "--json"]
    done = subprocess.run([*command, "--seed", str(seed)], stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout)
    after = {f"after {n}": one["true_success"] for n, one in enumerate(result["releases"])}
    return {"in simulation": result["sim_success"], **after}


def more_simulation(project: Project) -> dict[str, float]:
    """Each cycle's rollouts and gradient steps from the same first release, with no real frame."""
    settings, record = project.settings, project.record()
    cell, site = load_cell("pick-place"), load_site(default_site_file("pick-place"))
    first = Holdings(project, record).release("v1")
    network = from_checkpoint(project.objects.get(record.release("v1").checkpoint), cell.channels)
    rates = {}
    for cycle in range(1, max(REPORTED_AFTER) + 1):
        seed = seed_of(settings.seed, cycle, "finetune")
        frames = expert_frames(cell, settings, seed)
        frames = with_coaching(frames, cell, to_onnx(network), settings, seed)
        network = train(network, Mix(frames), settings.finetune, seed).network
        if cycle in REPORTED_AFTER:
            line = Line(site, cycle + 1, settings.seed, project.store, project.store)
            rate = line.true_success(Release(first.manifest, to_onnx(network)), TRUE_SCENES)
            rates[f"more simulation, after {cycle}"] = rate
    return rates


def main() -> None:
    root, rows = Path(sys.argv[1]), []
    for seed in map(int, sys.argv[2:] or range(5)):
        folder, kept = root / f"seed-{seed}", root / f"seed-{seed}.json"
        if not kept.exists():
            kept.write_text(json.dumps(demo(folder, seed) | more_simulation(Project(folder))))
        rows.append(json.loads(kept.read_text()))
    for name in rows[0]:
        rates = [row[name] for row in rows]
        print(f"{name:26} median {median(rates):6.1%}  ", *(f"{rate:6.1%}" for rate in rates))


if __name__ == "__main__":
    main()
