"""What can be seen, before a checkpoint is registered, of whether robots can run it."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from robot_flywheel.errors import InputError, choices
from robot_flywheel.robot.release import CHECKPOINT, MANIFEST, Manifest, Release
from robot_flywheel.schema import parse_json
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.releases import stored_release

_LFS_POINTER = b"version https://git-lfs"
_WAY_BACK = "To run one of this project's releases again, use `flywheel rollback` or `restore`."


def check_files(folder: Path, release: Release, record: Record) -> None:
    built_in = {one.digest: one.version for one in record.releases if one.kind == "onnx"}
    for file in release.listed():
        path = folder / file.path
        if path.name == MANIFEST and (manifest := _manifest(path)):
            inner = f" To register its weights, give {path.with_name(CHECKPOINT)}."
            raise InputError(
                f"{path.parent} is a release, {manifest.version}, and not a trainer's checkpoint. "
                f"{_WAY_BACK}{inner * (manifest.kind == 'outside')}"
            )
        if file.digest in built_in:
            raise InputError(
                f"{path} is the built-in release {built_in[file.digest]}, which robots cannot run "
                f"as a checkpoint. {_WAY_BACK}"
            )
        check_not_pointer(path)


def check_not_pointer(path: Path) -> None:
    if path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(_LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, and not the file. Run `git lfs pull`.")


def check_against_production(project: Project, release: Release, record: Record) -> None:
    """The robots' programs were written for the release that they run now."""
    if (version := record.deployment.production) is None:
        return
    running, external = stored_release(project, record.release(version)), project.settings.outside
    if running.manifest.kind == "onnx" and not (external.trainer or external.adapter):
        raise InputError(
            f"Robots run {version} with `act`, which cannot run a checkpoint. Have their programs "
            "run `episode.checkpoint`, and then set outside.trainer or outside.adapter."
        )
    offered = running.manifest.channels
    if problems := release.manifest.channels.differences(offered, "flywheel.yaml", live=True):
        raise InputError(
            f"Robots that run {version} would refuse the checkpoint: {'; '.join(problems)}. Put "
            "`channels` back, or start a new project."
        )


def tried(release: Release) -> str:
    """Load it and take a step, if there is an adapter. Returns what was found, as a sentence."""
    if release.adapter is None:
        return "No adapter is set, so it was not loaded."
    offered = release.manifest.channels.observations
    with release.adapted(real=True) as policy:
        for key in policy.inputs:
            if key not in offered:
                raise InputError(
                    f"The checkpoint needs {key}, which is not among the project's channels. "
                    f"{choices(key, offered)}"
                )
        if not policy.cameras:  # only the checkpoint knows the size of the pictures that it takes
            policy.reset(np.ones(1, bool))
            rng = np.random.default_rng(0)  # not zeros, which are no direction and no rotation
            seen = {key: rng.uniform(0.1, 0.9, (1, len(one.names))) for key, one in offered.items()}
            if not np.isfinite(action := policy.act(seen).action).all():
                raise InputError(f"The checkpoint returns the action {action[0]}. Give another.")
        return f"The adapter loads it, and it takes {', '.join(policy.inputs + policy.cameras)}."


def _manifest(path: Path) -> Manifest | None:
    with suppress(InputError):  # other tools have files of that name
        return parse_json(Manifest, path.read_bytes(), str(path))
    return None
