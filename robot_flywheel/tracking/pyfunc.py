"""A built-in release as an MLflow model. `mlflow.pyfunc.load_model` imports this module by name.

The model is the release's own files, run by the robots' own code. Nothing is pickled.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import add_to_model
from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec
from numpy.typing import NDArray

from robot_flywheel import __version__
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.policy import TASK
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.limiter import Limiter
from robot_flywheel.robot.release import ENCODER, MANIFEST, WEIGHTS, Manifest, Release
from robot_flywheel.schema import parse_json
from robot_flywheel.store.objects import digest_of
from robot_flywheel.store.project_file import ProjectFile

RESET, EPISODE = "reset", "episode_index"
_PROJECT_FILE = "project.json"


def model_files(manifest: Manifest, project: ProjectFile) -> dict[str, bytes]:
    """What makes a release's folder a model. `project` has the limits that robots apply.

    It declares no inputs, or MLflow would refuse float64 and drop `episode_index`.
    """
    single = np.dtype(np.float32)
    action = TensorSpec(single, (-1, len(manifest.channels.action.names)), "action")
    signature = ModelSignature(
        outputs=Schema([action, TensorSpec(single, (-1,), "confidence")]),
        params=ParamSchema([ParamSpec(RESET, "boolean", None)]),
    )
    model = Model(signature=signature, metadata={"release": manifest.version})
    add_to_model(model, loader_module=__name__)
    requirements = f"robot-flywheel=={__version__}\n"
    return {
        "MLmodel": model.to_yaml().encode(),
        "requirements.txt": requirements.encode(),
        _PROJECT_FILE: project.model_dump_json(indent=2).encode(),
    }


class ReleaseModel:
    """Rows are the consecutive steps of one robot, since the policy remembers earlier ones."""

    def __init__(self, release: Release, project: ProjectFile) -> None:
        self._policy, channels = release.policy(), release.manifest.channels
        self._limiter = Limiter(channels.action.names, project.action_limits)
        self._cameras = {one.key: one for one in channels.cameras if release.encoder}
        sensed = channels.sensed if self._cameras else channels.observations
        self._shapes: dict[str, tuple[int, ...]] = {
            **{key: (len(channel.names),) for key, channel in sensed.items()},
            **{key: (one.height, one.width, 3) for key, one in self._cameras.items()},
        }
        self._sent: Floats | None = None
        """The episode's last action. None before its first step."""
        self._episode: object = None

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> dict[str, Floats]:
        """From a dict or a DataFrame, with (T, n) for each channel, to T actions and confidences.

        Several rows begin an episode, and a single row continues one. An `episode_index` column
        overrides that, and for the first row so does the parameter `reset`. A `task` column holds
        each step's instruction.
        """
        given = {key: self._column(data, key) for key in self._shapes}
        given |= {TASK: np.ravel(data[TASK]).astype(str)} if TASK in data else {}
        indices = {EPISODE: np.ravel(data[EPISODE])} if EPISODE in data else {}
        lengths = {key: len(values) for key, values in (given | indices).items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"The inputs have {lengths} rows. Give each a row for every step.")
        count = max(lengths.values())
        episodes = indices[EPISODE].tolist() if indices else [self._episode] * count
        if (reset := (params or {}).get(RESET)) is None:
            reset = episodes[0] != self._episode if indices else count > 1
        actions, confidences = [], []
        for row, episode in enumerate(episodes):
            if episode != self._episode if row else reset or self._sent is None:
                self._policy.reset(np.ones(1, bool))
                self._sent = None
            step = {key: values[row : row + 1] for key, values in given.items()}
            for key, camera in self._cameras.items():
                if camera.triggered and self._sent is not None:
                    del step[key]
            (action,), (confidence,), _ = self._policy.act(step)
            if not np.isfinite([*action, confidence]).all():  # a limit would hide an infinity
                raise FlywheelError(f"The release returned {action} for row {row}. Do not send it.")
            self._sent, self._episode = self._limiter.within(action, self._sent), episode
            actions.append(self._sent)
            confidences.append(confidence)
        return {"action": np.array(actions), "confidence": np.array(confidences)}

    def _column(self, data: Any, key: str) -> NDArray[Any]:
        shape, is_picture = self._shapes[key], key in self._cameras
        wanted = f"{'bytes' if is_picture else 'finite numbers'} of shape {shape} for each step"
        if not hasattr(data, "keys") or key not in data:
            raise InputError(f"{key} is missing. Pass a dict or DataFrame of {list(self._shapes)}.")
        try:
            values = np.array(list(data[key]), None if is_picture else np.float32)
        except (TypeError, ValueError):
            raise InputError(f"{key} is not an array of numbers. Pass {wanted}.") from None
        if values.shape == shape or (shape == (1,) and values.ndim == 1):
            values = values.reshape(-1, *shape)
        if values.shape[1:] != shape or not len(values):
            raise InputError(f"{key} has shape {values.shape}. Pass {wanted}.")
        if not is_picture and np.isfinite(values).all():
            return values
        if is_picture and values.dtype.kind in "iu" and 0 <= values.min() <= values.max() <= 255:
            return values.astype(np.uint8)
        raise InputError(f"{key} holds other values than it may. Pass {wanted}.")


def _load_pyfunc(path: str) -> ReleaseModel:
    folder = Path(path)
    manifest = parse_json(Manifest, (folder / MANIFEST).read_bytes(), str(folder / MANIFEST))
    weights = (folder / WEIGHTS).read_bytes()
    encoder = (folder / ENCODER).read_bytes() if manifest.encoder else None
    if (digest_of(weights), encoder and digest_of(encoder)) != (manifest.digest, manifest.encoder):
        raise FlywheelError(
            f"{folder} is not the release that was published: its digest differs. "
            f"Copy the files of releases/{manifest.version} over it."
        )
    file = folder / _PROJECT_FILE
    project = parse_json(ProjectFile, file.read_bytes(), str(file))
    return ReleaseModel(Release(manifest, weights, encoder=encoder), project)
