"""A LeRobot ACT through the whole loop, at a simulated Meta-World site.

    LEROBOT_PYTHON=... python -m benchmarks.act FOLDER SITE_FILE --python PYTHON [--seed 0]

lerobot-train trains a small ACT on the expert's episodes until it scores 80% in simulation. It is
then the first release of `demo --env --policy`. Run again, it resumes.
"""

import argparse
import subprocess
from itertools import count
from pathlib import Path

from benchmarks.true_rates import print_true_rates
from robot_flywheel import adapters
from robot_flywheel.config.external import filled
from robot_flywheel.demo.demo import Demo, Setup, demo_settings
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.operations.create import merged
from robot_flywheel.operations.lerobot import ADAPTER, find_python
from robot_flywheel.robot.adapter import Adapter, AdapterPolicy
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import load_site
from robot_flywheel.simulators.kinds.gymnasium import GymnasiumEnv, open_env
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.store.local import LocalStore

TASKS = Path(__file__).resolve().with_name("metaworld_tasks.py")
ACT = {
    "dim_model": 64,
    "n_heads": 4,
    "dim_feedforward": 256,
    "n_encoder_layers": 2,
    "chunk_size": 8,
    "n_action_steps": 4,
    "use_vae": "false",
    "dropout": 0,
    "optimizer_lr": 5e-4,
}
EPISODES, WANDER, STEPS_A_ROUND, SCORED, ENOUGH = 150, 0.4, 500, 100, 0.8
PRODUCTION, TRUE_SCENES = 300, 200
SETTINGS = {
    "evaluation": {"sim_episodes": 100},
    "finetune": {"steps": 2000},
}
"""The counts of episodes are smaller than the demo's, to save time."""


def first_policy(env: GymnasiumEnv, folder: Path, seed: int) -> Path:
    python, dataset = find_python(), folder / "demonstrations"
    if not dataset.exists():
        scenes = env.draw(Scenes.numbered(EPISODES, seed, "demonstrations"))
        shown = [one.episode for one in roll_out(env.expert(WANDER), scenes, "") if one.success]
        write_lerobot(LocalStore(dataset), "", env.channels, shown, env.job)
    options = ["--batch_size=64", "--num_workers=0", *(f"--policy.{k}={v}" for k, v in ACT.items())]
    adapter = Adapter(filled([python, "{adapters}/serve.py", ADAPTER]), folder)
    for steps in count(STEPS_A_ROUND, STEPS_A_ROUND):
        start, end = folder / f"act-{steps - STEPS_A_ROUND}", folder / f"act-{steps}"
        if not end.exists():
            trainer = [python, adapters.FOLDER / "lerobot_train.py", dataset, start, end]
            chosen = [f"--steps={STEPS_A_ROUND}", f"--seed={seed + steps}", *options]
            subprocess.run([*trainer, *chosen], check=True, capture_output=True)
        if not (noted := folder / f"act-{steps}.txt").exists():
            with AdapterPolicy(adapter, end, env.channels, env.job) as policy:
                attempts = env.rollout(lambda: policy)(env.draw(Scenes.numbered(SCORED, seed)))
            noted.write_text(str(sum(one.success for one in attempts) / SCORED))
        print(f"After {steps:,} steps: {(score := float(noted.read_text())):.0%} in simulation")
        if score >= ENOUGH:
            break
    return end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("site", type=Path)
    parser.add_argument("--task", default="pick_place")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cycles", type=int, default=1)
    parser.add_argument("--python", help="The interpreter that has Meta-World.")
    given = parser.parse_args()
    folder = given.folder.resolve()
    named = {"cell": f"gymnasium:{TASKS}:{given.task}", "expert": f"{TASKS}:{given.task}_expert"}
    named["python"] = given.python
    site = load_site(given.site, named).but(episodes_per_quarter=PRODUCTION)
    checkpoint = first_policy(open_env(named), folder, given.seed)
    setup = Setup(seed=given.seed, quick=False, site=site, policy=checkpoint)
    demo = Demo(folder / "project", setup, **merged(demo_settings(setup), SETTINGS))
    demo.true_scenes = TRUE_SCENES
    print_true_rates(demo.run(given.cycles), TRUE_SCENES)


if __name__ == "__main__":
    main()
