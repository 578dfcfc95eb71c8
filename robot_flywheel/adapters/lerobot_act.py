"""The adapter for LeRobot's ACT: `python serve.py lerobot_act.py`, in LeRobot's environment."""

import json
from pathlib import Path
from typing import Any

import numpy as np

STATE, ENVIRONMENT = "observation.state", "observation.environment_state"
NOTE = "flywheel.json"
"""Left in a checkpoint by lerobot_train.py: which channels make up its environment state."""


class Chunks:
    """Overlapping chunks of actions, one predicted at every step, for B rows that reset apart.

    The action is the one that LeRobot would give: the ensemble of the chunks if there is a
    `coefficient`, and otherwise the next of a chunk that is followed for `followed` steps.

    The confidence is exp(-d). d is the standard deviation of what the chunks predicted for this
    step, as a root mean square over the action's elements, in the chunks' own units.
    """

    def __init__(self, rows: int, shape: tuple[int, int], followed: int, coefficient: float | None):
        self._followed, self._coefficient = followed, coefficient
        self._age = np.zeros(rows, int)
        self._plan = np.zeros((rows, *shape))
        # For each step ahead: the count, sum and sum of squares, and the weights and weighted sum.
        self._sums = np.zeros((5, rows, *shape))

    def __len__(self) -> int:
        return len(self._age)

    def reset(self, mask: np.ndarray) -> None:
        self._age[mask], self._sums[:, mask] = 0, 0

    def step(self, chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (B, steps, n) to the action, (B, n), and the confidence, (B,)."""
        chunk = chunk.astype(float)
        weight = np.exp(-(self._coefficient or 0) * self._sums[0])
        self._sums += [np.ones_like(chunk), chunk, chunk**2, weight, weight * chunk]
        count, total, squares, weights, weighted = self._sums[:, :, 0]
        variance = np.maximum(squares / count - (total / count) ** 2, 0)

        into = self._age % self._followed
        self._plan[into == 0] = chunk[into == 0]
        planned = self._plan[np.arange(len(self)), into]
        action = planned if self._coefficient is None else weighted / weights

        self._age += 1
        self._sums = np.roll(self._sums, -1, axis=2)
        self._sums[:, :, -1] = 0
        return action, np.exp(-np.sqrt(variance.mean(axis=1)))


class Act:
    def __init__(self, request: dict[str, Any]) -> None:
        from lerobot.configs.policies import PreTrainedConfig
        from lerobot.policies.act.modeling_act import ACTPolicy
        from lerobot.policies.factory import make_pre_post_processors

        folder = Path(request["checkpoint"])
        if not (folder / "config.json").is_file():
            raise ValueError("The checkpoint has no config.json. Give its pretrained_model folder")
        self._config = config = PreTrainedConfig.from_pretrained(folder)
        if config.type != "act":
            raise ValueError(f"The checkpoint is of the type {config.type}, and this runs only act")
        config.pretrained_backbone_weights = None  # the checkpoint has them, so download nothing
        self._policy = ACTPolicy.from_pretrained(folder, config=config, strict=True)
        here = {"device_processor": {"device": config.device}}
        self._before, self._after = make_pre_post_processors(
            config, str(folder), preprocessor_overrides=here
        )

        # ACT reads no other vector, whatever its configuration lists.
        self._parts = {key: [key] for key in (STATE, ENVIRONMENT) if key in config.input_features}
        if (folder / NOTE).is_file():
            self._parts[ENVIRONMENT] = json.loads((folder / NOTE).read_text())["environment_state"]
        self.inputs = sorted({key for parts in self._parts.values() for key in parts})
        self.cameras = list(config.image_features)
        self._check(request["channels"])
        self._chunks = self._fresh(0)

    def reset(self, mask: np.ndarray) -> None:
        if len(mask) != len(self._chunks):
            self._chunks = self._fresh(len(mask))
        self._chunks.reset(mask)

    def act(self, observations: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        import torch

        batch = {
            key: torch.from_numpy(np.hstack([observations[part] for part in parts]))
            for key, parts in self._parts.items()
        }
        for camera, feature in self._config.image_features.items():
            batch[camera] = torch.from_numpy(observations[camera]).permute(0, 3, 1, 2) / 255
            if (found := tuple(batch[camera].shape[1:])) != tuple(feature.shape):
                raise ValueError(f"{camera} is {found}, and the checkpoint takes {feature.shape}")
        # Normalised, so that disagreement is in units of each action's spread in training.
        chunk = self._policy.predict_action_chunk(self._before(batch))
        action, confidence = self._chunks.step(chunk.float().cpu().numpy())
        return self._after(torch.from_numpy(action).float()).numpy(), confidence

    def _fresh(self, rows: int) -> Chunks:
        config = self._config
        shape = config.chunk_size, config.action_feature.shape[0]
        return Chunks(rows, shape, config.n_action_steps, config.temporal_ensemble_coeff)

    def _check(self, channels: dict[str, Any]) -> None:
        offered = {**channels["observations"], "action": channels["action"]}
        features = {**self._config.input_features, **self._config.output_features}
        for key, parts in {**self._parts, "action": ["action"]}.items():
            if all(part in offered for part in parts):  # the flywheel names any that is absent
                found, due = sum(len(offered[part]["names"]) for part in parts), features[key].shape
                if found != due[0]:
                    raise ValueError(f"The checkpoint's {key} has {due[0]} elements, not {found}")


load = Act
