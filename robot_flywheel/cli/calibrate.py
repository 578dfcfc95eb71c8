"""`calibrate`, `replay` and `excite`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, answer, out
from robot_flywheel.cli.mapping import mapping_options
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.calibration.mjcf_folder import MjcfCalibration
    from robot_flywheel.calibration.tracks import Motion
    from robot_flywheel.episodes.mapping import TableMapping

Model = Annotated[Path, typer.Argument(metavar="MODEL.xml", help="A MuJoCo model.")]
Logs = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="Logs, datasets, or folders of them.")
]
Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
_MOST_PLOTS = 12


@mapping_options
def calibrate(
    model: Model,
    logs: Logs,
    folder: Folder,
    mapping: "TableMapping | None",
    joints: Annotated[str, typer.Option(metavar="A,B", help="Fit only these joints.")] = "",
    robot: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use only this robot's runs.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit a model to logs of a real robot, and write the calibrated model. It needs no project."""
    from robot_flywheel.calibration.export import MODEL, assets_in
    from robot_flywheel.calibration.fit_mjcf import calibrate
    from robot_flywheel.calibration.mjcf_folder import RECORD
    from robot_flywheel.calibration.model import load
    from robot_flywheel.calibration.read_logs import read_sources
    from robot_flywheel.sim.fingerprint import model_parts

    load(model)
    _check_apart(folder, [MODEL, RECORD], [model, *logs])
    if (folder / MODEL).exists() and not (folder / RECORD).exists():
        raise InputError(f"{folder / MODEL} exists and is no calibration's. Give another --out.")
    sources = read_sources(logs, mapping)
    only = [name.strip() for name in joints.split(",") if name.strip()]
    record, files, motions = calibrate(model, [r for one in sources for r in one.runs], only, robot)
    record = record.but(notes=[*record.notes, *(why for one in sources for why in one.damage)])
    inputs = model_parts(model)
    for stale in (*folder.glob("plots/validation-*.png"), *assets_in(folder)):
        if stale.resolve() not in inputs:
            stale.unlink(missing_ok=True)
    plots = _plots(motions, "plots/validation-")
    _write(folder, files | plots | {RECORD: record.model_dump_json(indent=1).encode()})

    def show() -> None:
        _show(record)
        out.print(f"Wrote {folder / MODEL}, {RECORD} and plots.")

    plain = record.model_dump(mode="json", exclude={"residual", "bias", "format_version"})
    written = {"model": str(folder / MODEL), "plots": [str(folder / name) for name in plots]}
    answer(as_json, plain | written, show)


@mapping_options
def replay(
    calibration: Annotated[Path, typer.Argument(metavar="DIR", help="What `calibrate` wrote.")],
    logs: Logs,
    folder: Folder,
    mapping: "TableMapping | None",
    physics_only: Annotated[
        bool, typer.Option("--physics-only", help="Leave out the learned residual.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write each log again, with its state predicted from its first row and its commands."""
    from robot_flywheel.calibration.mjcf_folder import Replayer, rmse
    from robot_flywheel.calibration.read_logs import read_sources
    from robot_flywheel.calibration.write_logs import name_of, rewritten

    replayer, sources = Replayer(calibration, physics_only), read_sources(logs, mapping)
    names = [name_of(source) for source in sources]
    _check_apart(folder, names, [*logs, *(source.path for source in sources)])
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two logs are called {twice[0]}. Rename one, or name their parent folder."
        )
    if damage := [why for source in sources for why in source.damage]:
        raise InputError(f"{damage[0]} See `flywheel inspect`.")
    runs = [run for source in sources for run in source.runs]
    motions = dict(zip(runs, replayer.motions(runs), strict=True))
    files = {
        name: rewritten(one, [replayer.as_logged(run, motions[run]) for run in one.runs])
        for name, one in zip(names, sources, strict=True)
    }
    plots = _plots(motions.values(), "plots/")
    _write(folder, files | plots)
    errors = {run.name: rmse([motion]) for run, motion in motions.items()}
    overall, robot = rmse(list(motions.values())), replayer.record.robot
    others = sorted({run.robot for run in runs if robot and run.robot and run.robot != robot})
    notes = [f"The calibration is of {robot}, and some runs are of {name}." for name in others]

    def show() -> None:
        out.print("Open-loop error, mrad or mm RMS")
        for name, error in [*errors.items(), ("all", overall)]:
            out.print(
                f"  {name}: {'nothing to compare' if error is None else f'{1000 * error:.2f}'}"
            )
        out.print(*notes, f"Wrote the logs and plots to {folder}.", sep="\n")

    plain = {"rmse": overall, "runs": errors, "residual": bool(replayer.residual), "notes": notes}
    written = {
        key: [str(folder / n) for n in each] for key, each in (("logs", files), ("plots", plots))
    }
    answer(as_json, plain | written, show)


def excite(
    model: Model,
    file: Annotated[Path, typer.Option("--out", metavar="FILE", help="The table to write.")],
    seconds: Annotated[float, typer.Option(min=10, max=600, help="How long it lasts.")] = 60,
    fps: Annotated[float, typer.Option(min=10, max=1000, help="Commands a second.")] = 50,
    speed: Annotated[
        float,
        typer.Option(min=0.01, max=20, help="Limit in rad/s. A slide's is a quarter, in m/s."),
    ] = 1.5,
    keyframe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start and end at this pose of the model.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a routine within a model's limits, for a robot to run so that it can be calibrated."""
    import numpy as np

    from robot_flywheel.calibration.excite import excitation
    from robot_flywheel.calibration.write_logs import TABLES, table

    if file.suffix.lower() not in TABLES or file.is_dir():
        raise InputError(f"--out {file} is not a table's name. End it with {', '.join(TABLES)}.")
    if np.isnan([seconds, fps, speed]).any():
        raise InputError("--seconds, --fps and --speed must be numbers.")
    _check_apart(file.parent, [file.name], [model])
    routine = excitation(model, seconds, fps, speed, keyframe)
    header = ["timestamp", *(f"action.{name}" for name in routine.actuators)]
    header += [f"observation.state.{name}" for name in routine.joints]
    rows = np.column_stack([routine.times, routine.commands, routine.states]).round(6).tolist()
    _write(file.parent, {file.name: table(file.name, header, rows)})
    speeds = np.abs(np.diff(routine.states, axis=0)).max(axis=0) * fps
    joints = {
        name: {"start": path[0], "low": path.min(), "high": path.max(), "speed": speed}
        for name, path, speed in zip(routine.joints, routine.states.T, speeds, strict=True)
    }

    def show() -> None:
        out.print(f"Wrote {file}: {seconds:g} s at {fps:g} Hz. In simulation:")
        line = (
            "  {}: starts at {start:.3g}, goes from {low:.3g} to {high:.3g}, at up to {speed:.2g}/s"
        )
        out.print(*(line.format(name, **one) for name, one in joints.items()), sep="\n")
        out.print(*routine.notes, "Only obstacles that are in the model were avoided.", sep="\n")

    plain = {"file": str(file), "seconds": seconds, "fps": fps, "joints": joints}
    answer(as_json, plain | {"notes": routine.notes}, show)


def _show(record: "MjcfCalibration") -> None:
    validation = record.validation
    out.print("Parameters, with 90% intervals")
    for name, one in record.parameters.items():
        if one.identifiable:
            was = "" if one.nominal is None else f", was {one.nominal:.4g}"
            value = f"{one.value:.4g} {one.unit}".strip()
            out.print(f"  {name}: {value} ({one.interval[0]:.4g} to {one.interval[1]:.4g}){was}")
    if unknown := [name for name, one in record.parameters.items() if not one.identifiable]:
        out.print(f"The logs cannot determine: {', '.join(unknown)}.")
    for message in (*(one.message for one in record.left_out), *record.notes):
        out.print(message)
    out.print(f"Open-loop error on {len(validation.runs)} held-out runs or parts, mrad or mm RMS")
    verdict = "adopted" if validation.physics_adopted else "not better, so the model is unchanged"
    out.print(f"  model as given: {1000 * validation.nominal.rmse:.2f}")
    out.print(f"  calibrated: {1000 * validation.physics.rmse:.2f}, {verdict}")
    score = validation.residual
    out.print(f"  with residual: {f'{1000 * score.rmse:.2f}, adopted' if score else 'not better'}")


def _plots(motions: Iterable["Motion"], prefix: str) -> dict[str, bytes]:
    from robot_flywheel.charts.motion import draw_motion

    runs: dict[str, list[Motion]] = {}
    for motion in motions:
        runs.setdefault(re.sub(r"[^\w.]+", "-", motion.run)[:100], []).append(motion)
    return {f"{prefix}{name}.png": draw_motion(runs[name]) for name in list(runs)[:_MOST_PLOTS]}


def _check_apart(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> None:
    if file := next((one for one in (folder, *folder.parents) if one.is_file()), None):
        raise InputError(f"--out needs a folder, and {file} is a file. Give another.")
    targets = [folder / name for name in names if (folder / name).exists()]
    for path in filter(Path.exists, inputs):
        if any(target.samefile(path) for target in targets):
            raise InputError(f"That --out would overwrite {path}, an input. Give another.")


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
