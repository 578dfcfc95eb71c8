"""How well a LeRobot policy's confidence predicts its failures, on a small simulated task.

    .cache/lerobot/bin/python benchmarks/confidence.py [--keep FOLDER] [SEED...]

A gripper in a plane fetches a part and puts it on a target, and an attempt ends when it lets go.
Each seed trains a small ACT and a small diffusion policy, and runs them through the adapter under
two shifts. Seeds from 100 up chose the signal. The default seeds did not.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

sys.path.insert(0, str(Path(__file__).parents[1] / "robot_flywheel/adapters"))
from lerobot_act import LeRobotPolicy, Runner
from lerobot_checkpoint import ENVIRONMENT, STATE

STEPS, PREFIX, ATTEMPTS, FOLLOWED = 64, 16, 200, 8
STATISTICS = ("mean", "std", "min", "max")
WIDTHS = {STATE: 3, ENVIRONMENT: 4, "action": 3}
NETWORKS = {
    "act": {"chunk_size": 16, "dim_model": 64, "n_heads": 2, "dim_feedforward": 128}
    | {"n_encoder_layers": 1, "use_vae": False, "dropout": 0.0},
    "diffusion": {"horizon": 16, "down_dims": (16, 32), "kernel_size": 3, "n_groups": 4}
    | {"diffusion_step_embed_dim": 16, "noise_scheduler_type": "DDIM", "num_inference_steps": 5}
    | {"prediction_type": "sample"},
}
SHIFTS = {"placement": {"reach": 1.6}, "slipping": {"slip": 0.04}}


class Table:
    """Actions are the gripper's goal and how far it closes, as an SO-101's are."""

    def __init__(self, rows: int, seed: int, reach: float = 1, slip: float = 0) -> None:
        self.rng, self.slip = np.random.default_rng(seed), slip
        self.hand, self.part, self.target = (
            centre + scale * self.rng.uniform(-0.25, 0.25, (rows, 2))
            for centre, scale in (((0, -0.5), 1), ((-0.4, 0.2), reach), ((0.4, 0.2), reach))
        )
        self.grip, self.length = np.zeros(rows), np.full(rows, STEPS)
        self.held, self.succeeded = np.zeros((2, rows), bool)

    def observe(self) -> dict[str, np.ndarray]:
        state, scene = np.column_stack([self.hand, self.grip]), np.hstack([self.part, self.target])
        return {STATE: state.astype(np.float32), ENVIRONMENT: scene.astype(np.float32)}

    def expert(self) -> np.ndarray:
        way = np.where(self.held[:, None], self.target, self.part) - self.hand
        far = np.linalg.norm(way, axis=1)
        grip = np.where(self.held, far > 0.03, far < 0.03) & (self.length == STEPS)
        return np.column_stack([self.hand + way * np.minimum(1, 0.1 / (far + 1e-9))[:, None], grip])

    def step(self, action: np.ndarray, step: int) -> None:
        move = 0.6 * np.clip(action[:, :2] - self.hand, -0.15, 0.15)
        self.hand, was = self.hand + move, self.grip > 0.5
        self.grip = self.grip + 0.6 * (action[:, 2] - self.grip)
        closed, near = self.grip > 0.5, np.linalg.norm(self.part - self.hand, axis=1) < 0.08
        self.part = self.part + move * self.held[:, None]
        self.held = closed & np.where(was, self.held, near)
        self.held &= self.rng.random(len(move)) >= self.slip
        ended = was & ~closed & (self.length == STEPS)
        self.succeeded |= ended & (np.linalg.norm(self.part - self.target, axis=1) < 0.08)
        self.length[ended] = step


def train(kind: str, seed: int, folder: Path, steps: int = 1500) -> None:
    table, frames = Table(300, seed), defaultdict(list)
    for step in range(STEPS):
        for key, values in (table.observe() | {"action": (meant := table.expert())}).items():
            frames[key].append(values)
        table.step(meant + table.rng.normal(0, [0.015, 0.015, 0], meant.shape), step)
    data = {key: torch.tensor(np.stack(values, 1)).float() for key, values in frames.items()}
    rows, times = np.nonzero(np.arange(STEPS) <= table.length[:, None])
    stats = {
        key: {name: getattr(np, name)(values[rows, times].numpy(), 0) for name in STATISTICS}
        for key, values in data.items()
    }
    types = {STATE: FeatureType.STATE, ENVIRONMENT: FeatureType.ENV, "action": FeatureType.ACTION}
    inputs = {key: PolicyFeature(types[key], (width,)) for key, width in WIDTHS.items()}
    config = make_policy_config(
        kind,
        output_features={"action": inputs.pop("action")},
        input_features=inputs,
        n_action_steps=FOLLOWED,
        device="cpu",
        **NETWORKS[kind],
    )
    torch.manual_seed(seed)
    policy = get_policy_class(kind)(config)
    before, after = make_pre_post_processors(config, dataset_stats=stats)
    optimiser = torch.optim.AdamW(policy.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(steps):
        chosen, batch = table.rng.integers(len(rows), size=32), {}
        for key, values in data.items():
            offsets = getattr(config, f"{key.split('.')[0]}_delta_indices")
            at = np.clip(times[chosen, None] + (offsets or [0]), 0, STEPS - 1)
            batch[key] = values[rows[chosen, None], at].squeeze(1)
        batch["action_is_pad"] = torch.zeros(batch["action"].shape[:2], dtype=torch.bool)
        optimiser.zero_grad()
        policy(before(batch))[0].backward()
        optimiser.step()
        schedule.step()
    for part in (policy, before, after):
        part.save_pretrained(folder)


def attempts(folder: Path, table: Table) -> dict[str, np.ndarray]:
    """Each signal of doubt, (attempts, steps): the adapter's, and the others that were tried."""
    channels = {key: {"names": range(width)} for key, width in WIDTHS.items()}
    channels = {"action": channels.pop("action"), "observations": channels}
    policy = LeRobotPolicy({"checkpoint": folder, "channels": channels, "job": "Fetch"})
    policy.reset(np.ones(ATTEMPTS, bool))
    signals, last, resampled = defaultdict(list), None, Runner(folder)
    for step in range(STEPS):
        seen = table.observe()
        action, confidence = policy.act(seen | {"task": np.full(ATTEMPTS, "Fetch")})
        batch = {key: torch.from_numpy(values) for key, values in seen.items()}
        jump = (action - (action if last is None else last)) / resampled.scale
        gaps = {
            "two samples": (action - resampled.step(batch, step)) / resampled.scale,
            "jump at a new chunk": jump * (step % FOLLOWED == 0),
            "unusual state": resampled.before(batch)[STATE].numpy(),
        }
        signals["confidence"].append(-confidence)
        for name, gap in gaps.items():
            signals[name].append(np.sqrt(np.mean(gap**2, axis=1)))
        table.step(action, step)
        last = action
    return {name: np.stack(values, 1) for name, values in signals.items()}


def auroc(runs: list[tuple[np.ndarray, np.ndarray]]) -> str:
    """Of scores and failures: the mean over the runs, with a 95% bootstrap over attempts."""
    rng, draws, each = np.random.default_rng(0), [], []
    for scores, failed in runs:
        wins = (1 + np.sign(scores[failed, None] - scores[~failed])) / 2
        if wins.size:
            a, b = (rng.multinomial(n, np.full(n, 1 / n), 1000) / n for n in wins.shape)
            draws.append(((a @ wins) * b).sum(1))
            each.append(wins.mean())
    if not each:
        return "all attempts ended alike"
    low, high = np.quantile(np.mean(draws, 0), [0.025, 0.975])
    return (
        f"{np.mean(each):.2f} ({low:.2f} to {high:.2f}; seeds {min(each):.2f} to {max(each):.2f})"
    )


def main(seeds: list[int], root: Path) -> None:
    for kind in NETWORKS:
        for seed in seeds:
            if not (folder := root / f"{kind}-{seed}").exists():
                train(kind, seed, folder)
        for shift, given in SHIFTS.items():
            whole, early, successes = defaultdict(list), defaultdict(list), []
            for seed in seeds:
                table = Table(ATTEMPTS, 10_000 + seed, **given)
                signals, failed = attempts(root / f"{kind}-{seed}", table), ~table.succeeded
                running = np.arange(STEPS) <= table.length[:, None]
                for name, doubt in signals.items():  # triage takes an episode's lowest confidence
                    doubt = np.where(running, doubt, -np.inf)
                    whole[name].append((doubt.max(1), failed))
                    early[name].append((doubt[:, :PREFIX].max(1), failed))
                whole["duration"].append((table.length, failed))
                successes.append(f"{table.succeeded.mean():.0%}")
            print(f"{kind}, {shift}: success {', '.join(successes)}. AUROC for failure:")
            for name, runs in whole.items():
                start = f"   first {PREFIX} steps {auroc(early[name])}" if name in early else ""
                print(f"  {name:20} {auroc(runs)}{start}", flush=True)
    print(f"{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="Where checkpoints are kept and found again.")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.seeds, arguments.keep or Path(scratch))
