"""Acting with a LeRobot policy of any type: `python serve.py lerobot_act.py`, in its environment.

The actions are those of the policy's own `select_action`, between its own processors.

The confidence is exp(-d). A second copy of the policy, whose actions are never sent, plans half a
chunk later than the first. d is the root mean square of the difference between their actions, in
standard deviations of the training actions. benchmarks/confidence.py compares it with others.
"""

import copy
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.processor.relative_action_processor import bind_relative_anchor
from lerobot.utils.device_utils import auto_select_torch_device
from lerobot.utils.import_utils import register_third_party_plugins
from lerobot_checkpoint import Checkpoint

TASK = "task"
PROBE_EVERY = 10
"""A policy that infers at every step is compared with a fresh copy only this often."""


class Runner:
    """A policy and its processors, with their queues and history. Copies share the weights."""

    def __init__(self, folder: Path) -> None:
        register_third_party_plugins()
        config = PreTrainedConfig.from_pretrained(folder)
        config.device = auto_select_torch_device().type  # not the one that it was trained on
        if hasattr(config, "pretrained_backbone_weights"):
            config.pretrained_backbone_weights = None  # the checkpoint has them: download nothing
        self.policy = _policy(folder, config)
        here = {"device_processor": {"device": config.device}}
        self.before, self.after = make_pre_post_processors(
            config, str(folder), preprocessor_overrides=here
        )
        bind_relative_anchor(self.policy, self.before)
        for part in (self.policy, self.before, self.after):
            part.reset()
        saved = [getattr(step, "stats", None) or {} for step in self.after.steps]
        spread = next((one["action"]["std"] for one in saved if "std" in one.get("action", {})), 1)
        spread = np.ravel(spread)[: config.action_feature.shape[0]]
        self.scale = np.where(spread > 1e-7, spread, np.inf)
        """Each action's standard deviation in training. One that never moved does not count."""

    def copy(self) -> "Runner":
        policy = self.policy
        shared = (policy.config, *policy.children(), *policy.parameters(False))
        return copy.deepcopy(self, {id(one): one for one in shared})

    def replanning(self) -> "Runner":
        """A copy without the queued actions, and with the history of observations."""
        other = self.copy()
        other.policy.drop_queued_actions()
        other.after.reset()
        return other

    def step(self, batch: dict[str, Any], seed: int) -> np.ndarray:
        """The action, (B, n), in the robot's units."""
        config = self.policy.config
        torch.manual_seed(seed)
        mixed = torch.autocast("cuda", enabled=config.use_amp and config.device == "cuda")
        with torch.no_grad(), mixed:
            chosen = self.policy.select_action(self.before(dict(batch)))
            chosen = chosen["action"] if isinstance(chosen, dict) else chosen
            return self.after(chosen).float().cpu().numpy()


class Cohort:
    """Rows that began together. LeRobot's policies can reset only a whole batch."""

    def __init__(self, fresh: Runner, rows: np.ndarray, runner: Runner | None = None) -> None:
        self.rows = rows
        self.live = np.ones(len(rows), bool)
        """False for a row that has left. It stays in the batch, whose size the queues fix."""
        self.tasks: np.ndarray | None = None
        self._fresh, self._runner = fresh, runner or fresh.copy()
        self._second: Runner | None = None
        self._age = self._half = self._seed = 0
        self._gap = np.zeros((len(rows), 1))

    def split(self, leaving: np.ndarray) -> "Cohort":
        """Those rows go on in a cohort of their own, with a new plan."""
        other = Cohort(self._fresh, self.rows, self._runner.replanning())
        other.live, other.tasks, self.live = leaving, self.tasks, self.live & ~leaving
        return other

    def step(self, batch: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        # Seeded by the first observation, so a replay repeats and each new attempt differs.
        self._seed = self._seed + 1 if self._age else _digest(batch)
        if self._age and self._age == self._half:
            self._second = self._runner.replanning()
        action, second = self._runner.step(batch, self._seed), self._second
        if not self._age:
            self._half = (self._runner.policy.count_queued_actions() + 1) // 2
        elif not self._half and self._age % PROBE_EVERY == 0:
            second = self._fresh.copy()
        if second:
            self._gap = (action - second.step(batch, self._seed + 2**31)) / second.scale
        self._age += 1
        return action, np.exp(-np.sqrt(np.mean(self._gap**2, axis=1)))


class LeRobotPolicy:
    takes_task = True

    def __init__(self, request: dict[str, Any]) -> None:
        self._checkpoint = checkpoint = Checkpoint(Path(request["checkpoint"]))
        channels = {**request["channels"]["observations"], "action": request["channels"]["action"]}
        self._widths = {key: len(one["names"]) for key, one in channels.items()}
        self._check(None)
        self.inputs, self.cameras = checkpoint.channels, list(checkpoint.cameras)
        self._job, self._fresh = request["job"], Runner(checkpoint.folder)
        self._cohorts: list[Cohort] = []
        self._rows = 0
        self._warm_up()

    def reset(self, mask: np.ndarray) -> None:
        if len(mask) != self._rows:
            self._rows, self._cohorts, mask = len(mask), [], np.ones(len(mask), bool)
        for cohort in self._cohorts:
            cohort.live &= ~mask[cohort.rows]
        if mask.any():
            self._cohorts.append(Cohort(self._fresh, np.flatnonzero(mask)))

    def act(self, observations: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        self._check({camera: observations[camera].shape[1:3] for camera in self.cameras})
        tasks = observations[TASK]
        for cohort in list(self._cohorts):  # as in lerobot-rollout, a new task ends the old plan
            before, cohort.tasks = cohort.tasks, tasks[cohort.rows]
            if before is not None and (changed := cohort.live & (before != cohort.tasks)).any():
                self._cohorts.append(cohort.split(changed))
        self._cohorts = [one for one in self._cohorts if one.live.any()]

        action, confidence = np.empty((self._rows, self._widths["action"])), np.empty(self._rows)
        for cohort in self._cohorts:
            decided = cohort.step(self._batch(observations, cohort.rows))
            own = cohort.rows[cohort.live]
            action[own], confidence[own] = (part[cohort.live] for part in decided)
        return action, confidence

    def _batch(self, observations: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, Any]:
        batch: dict[str, Any] = {
            key: torch.from_numpy(np.hstack([observations[part][rows] for part in parts])).float()
            for key, (parts, _) in self._checkpoint.vectors.items()
        }
        for camera in self.cameras:
            pictures = torch.from_numpy(observations[camera][rows])
            pictures = pictures.to(self._fresh.policy.config.device)
            batch[camera] = pictures.permute(0, 3, 1, 2).contiguous() / 255
        return batch | {TASK: observations[TASK][rows].tolist()}

    def _check(self, sizes: dict[str, Any] | None) -> None:
        if found := self._checkpoint.mismatches(self._widths, sizes):
            raise ValueError(f"The checkpoint does not fit: {'; '.join(found)}")

    def _warm_up(self) -> None:
        """The first inference is slow, and a broken checkpoint should fail before a robot moves."""
        seen = {key: np.full((1, self._widths[key]), 0.5) for key in self.inputs}
        for camera, size in self._checkpoint.cameras.items():
            seen[camera] = np.zeros((1, *size, 3), np.uint8)
        self.reset(np.ones(1, bool))
        action, _ = self.act(seen | {TASK: np.array([self._job])})
        if not np.isfinite(action).all():
            raise ValueError(f"The checkpoint returns the action {action[0]}. Give another")
        self.reset(np.ones(0, bool))


def _policy(folder: Path, config: PreTrainedConfig) -> Any:
    kind = get_policy_class(config.type)
    if not (folder / "adapter_config.json").is_file():
        return kind.from_pretrained(folder, config=config, strict=True)
    from peft import PeftConfig, PeftModel

    tuning = PeftConfig.from_pretrained(folder)
    base = kind.from_pretrained(tuning.base_model_name_or_path, config=config)
    return PeftModel.from_pretrained(base, folder, config=tuning).merge_and_unload().eval()


def _digest(batch: dict[str, Any]) -> int:
    arrays = (batch[key].cpu().numpy() for key in sorted(batch) if key != TASK)
    return zlib.crc32(b"".join(one.tobytes() for one in arrays))


load = LeRobotPolicy
