"""Starting a project."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from robot_flywheel.cells.registry import BUILT_IN, is_file
from robot_flywheel.cells.scaffold import cell_around, example_files
from robot_flywheel.config.settings import SETTINGS_FILE, Settings, SimulationSettings
from robot_flywheel.config.settings_file import settings_text
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import SIGHT, Origin
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.deliver import PendingRecording, check_recordings, send
from robot_flywheel.operations.lerobot import DeployedPolicy
from robot_flywheel.operations.register import register
from robot_flywheel.robot.frozen_encoder import FrozenEncoder
from robot_flywheel.schema import parse_yaml, validate
from robot_flywheel.simulators.simulator import is_mujoco_cell, open_simulator
from robot_flywheel.state.action_limits import publish_limits
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import RECORD, Record
from robot_flywheel.store import folders
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.probe import check_conditional_writes
from robot_flywheel.store.url import open_store


def create_project(folder: Path, **given: Any) -> Project:
    """`given` are fields of `Settings`. Nothing is written unless they are sound."""
    folder = _free(folder)
    name = re.sub(r"[^\w. -]", "-", folder.name).lstrip(". -")[:80] or "flywheel"
    settings = validate(Settings, {"name": name, **given}, "The new project's settings")
    store = open_store(settings.store, folder)
    check_conditional_writes(store)
    if not store.put(RECORD, Record(id=uuid.uuid4().hex).model_dump_json().encode()):
        raise InputError(
            f"{store.locate()} holds another project's store. To join that project, copy its "
            f"{SETTINGS_FILE}. Otherwise choose an empty place."
        )
    if isinstance(store, LocalStore):
        for door in folders.ALL:
            (store.root / door).mkdir(parents=True, exist_ok=True)
    LocalStore(folder).put(SETTINGS_FILE, settings_text(settings).encode())
    project = Project(folder)
    publish_limits(project, project.record())
    return project


def create_from(
    folder: Path,
    datasets: Path | Sequence[Path],
    origin: Origin,
    mapping: TableMapping | None = None,
    make_sight: Callable[[], FrozenEncoder] | None = None,
    policy: DeployedPolicy | None = None,
    **given: Any,
) -> tuple[Project, list[PendingRecording]]:
    """A project that starts with the datasets, and with `policy` in production.

    Its channels are those of the simulator in `given`, or else the datasets' that `policy` takes.
    `make_sight` gives it a camera and a frozen encoder. It is slow, so it comes after the checks.
    """
    folder, paths = _free(folder), [datasets] if isinstance(datasets, Path) else datasets
    assume = policy.origin_of if policy else lambda *_: Origin(purpose="demonstration")
    checked = [one for path in paths for one in check_recordings(path, origin, assume, mapping)]
    if checked and not checked[0].channels.action.names:
        raise InputError(
            f"{paths[0]} has no commands for a policy to learn. Name their columns with --action. "
            "`flywheel inspect` and `flywheel triage` need none."
        )
    taken = policy.channels_in(checked) if policy and checked else None
    if "simulation" in given:
        decided = cell_settings(folder=folder, **given["simulation"])
        channels = _simulated_channels(decided["simulation"], folder, checked, policy)
    else:
        decided = {"job": f"The job shown in {paths[0].resolve().name}"}
        channels = taken or checked[0].channels
    for one in checked:
        channels.require(one.channels, str(one.delivery.source))
    if sight := make_sight and make_sight():
        if SIGHT in channels.observations:
            sight.added_to(channels).require(channels, str(paths[0]))
        channels = sight.added_to(channels)
    # An external policy is prompted with the job, so it must be the text that it was trained on.
    tasks = {task for one in checked for task in one.survey.tasks}
    job = (tasks.pop() if len(tasks) == 1 else None) or decided["job"]
    loaded = policy.tried(channels, job) if policy else ""
    given = merged(decided, policy.settings() if policy else {}, given)
    absent = _absent(folder, given.get("store", "."))
    found: dict[str, Any] = {"job": job, "channels": channels, "recordings": mapping or {}}
    project = create_project(folder, **given | found)
    try:
        if sight:
            project.objects.put(sight.encoder)
        if policy:
            with hold(folder) as lease:
                register(lease, policy.folder, "The project started from it.", None, loaded)
        return project, [
            one._replace(delivery=send(project.store, one.delivery)) for one in checked
        ]
    except BaseException:
        _remove(absent)
        raise


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Sections of settings. Within a section, the keys of a later layer win."""
    sections: dict[str, Any] = {}
    for name, section in (item for layer in layers for item in layer.items()):
        both = isinstance(section, dict) and isinstance(sections.get(name), dict)
        sections[name] = sections[name] | section if both else section
    return sections


def _simulated_channels(
    simulation: dict[str, Any],
    folder: Path,
    recordings: Sequence[PendingRecording],
    policy: DeployedPolicy | None,
) -> Channels:
    """The simulator's, with the recordings' names if it has none. Refuses what does not fit."""
    simulator = open_simulator(SimulationSettings(**simulation), folder)
    widths = {key: len(one.names) for key, one in simulator.channels.named.items()}
    for one in recordings:
        theirs = {key: len(channel.names) for key, channel in one.channels.named.items()}
        if not widths.items() <= theirs.items():
            raise InputError(
                f"{one.delivery.source} has {_sizes(theirs)}, and {simulator.name} has "
                f"{_sizes(widths)}. Make the simulator observe and take what the robot does."
            )
    pictures = None if recordings else simulator.pictures  # a robot's cameras need no simulator
    if policy and (found := policy.checkpoint.mismatches(widths, pictures)):
        raise InputError(
            f"The checkpoint {policy.folder} does not fit {simulator.name}: {'; '.join(found)}."
        )
    return (simulator.named_as(recordings[0].channels) if recordings else simulator).channels


def _sizes(widths: Mapping[str, int]) -> str:
    return ", ".join(f"{width} numbers in {key}" for key, width in widths.items())


def _absent(folder: Path, url: str) -> list[Path]:
    """The files and folders that a new project would make on this machine."""
    paths = [folder / SETTINGS_FILE, folder / ".flywheel", folder]
    if isinstance(store := open_store(url, folder), LocalStore):
        names = {RECORD, "objects", "checkpoints", *folders.ALL, *map(os.path.dirname, folders.ALL)}
        paths += [store.root / name for name in names]
    return [path for path in paths if not os.path.lexists(path)]


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def create_with_cell(folder: Path, cell: str, **given: Any) -> tuple[Project, list[Path]]:
    """With the files that it wrote for a new cell.

    `cell` is a built-in's name, KIND:SOURCE, a cell's file, an MJCF model to start a cell from, or
    the name of a Python file that does not exist yet, which gets an example.
    """
    folder, path, files = _free(folder), Path(cell).expanduser(), {}
    if not is_mujoco_cell(cell):
        return create_project(folder, **cell_settings(cell, folder) | given), []
    if path.suffix.lower() in (".xml", ".mjcf"):
        cell, files = "cell.py", {"cell.py": cell_around(path, folder)}
    elif is_file(cell) and path.exists():
        if (folder / path).exists() and not path.samefile(folder / path):
            raise InputError(f"Both {path} and {folder / path} exist. Give the full path of one.")
        cell = os.path.relpath(path.resolve(), folder)
    elif is_file(cell) and not (folder / path).exists():
        if path.resolve().parent not in (Path.cwd(), folder):
            raise InputError(f"The cell {path} does not exist. For a new one, give only its name.")
        cell, files = path.name, example_files(path.name)
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists. Move it, or name it with --cell.")
    for name, text in files.items():
        LocalStore(folder).put(name, text.encode())
    project = create_project(folder, **cell_settings(cell, folder) | given)
    return project, [folder / name for name in files]


def cell_settings(cell: str, folder: Path = Path(), **simulation: Any) -> dict[str, Any]:
    """The settings that a simulator decides. A user's own keeps its ranges in its file."""
    given = validate(SimulationSettings, {"cell": cell, **simulation}, "The simulator")
    simulator = open_simulator(given, folder)
    given = given.but(ranges=simulator.ranges) if cell in BUILT_IN else given
    return {"taxonomy": {}, **simulator.project_settings(), "simulation": given.model_dump()}


def follow_cell(project: Project) -> None:
    """Write the cell's job, channels and words into flywheel.yaml, and touch nothing else there."""
    settings, file = project.settings, project.folder / SETTINGS_FILE
    record = project.record()
    if record.releases or record.data.episodes:
        raise InputError(
            f"This project has stored episodes or releases, so edit {file} by hand. Other channels "
            "need a new project."
        )
    if record.open_cycle:
        raise InputError(
            "An open cycle keeps the cell's old settings. Run `flywheel cancel` first."
        )
    assert settings.simulation
    decided = cell_settings(folder=project.folder, **settings.simulation.model_dump())
    sections = {key: decided[key] for key in ("job", "channels", "taxonomy") if decided[key]}
    new = settings_text(validate(Settings, dict(settings) | sections, "The cell's settings"))
    text = before = file.read_text()
    for key in sections:
        section = re.compile(rf"^{key}:.*(?:\n(?:(?:#.*)?\n)*[ \t].*)*", re.MULTILINE)
        old, (replacement,) = section.search(text), section.findall(new)
        text = text.replace(old[0], replacement) if old else f"{text}\n{replacement}\n"
    if text != before:
        parse_yaml(Settings, text.encode(), f"{file}, with the cell's settings,")
        file.with_suffix(".yaml.bak").write_text(before)
        file.write_text(text)


def _free(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    if (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder} is a project already. Use it, or choose another folder.")
    if (blocker := next(one for one in (folder, *folder.parents) if one.exists())).is_file():
        raise InputError(f"{blocker} is a file. Choose a folder for the project.")
    return folder
