"""`init` and `ingest`."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, SetOption, answer, out
from robot_flywheel.cli.encoder import SIDE, CameraOption, EncoderOption, SideOption, encoder_for
from robot_flywheel.cli.environment import EnvOption, ExpertOption, PythonOption, env_settings
from robot_flywheel.cli.inspect import show_findings
from robot_flywheel.cli.mapping import mapping_options
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.episodes.mapping import TableMapping
    from robot_flywheel.inbox.deliver import PendingDelivery, PendingRecording
    from robot_flywheel.operations.lerobot import DeployedPolicy


@mapping_options
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new project's folder.")],
    cell: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="A built-in cell, your cell.py (a new one starts as an example), an MJCF, "
            "or KIND:SOURCE.",
        ),
    ] = None,
    datasets: Annotated[
        list[Path] | None,
        typer.Option(
            "--from",
            metavar="DATASET",
            help="Start from these demonstrations or, with --policy, rollouts. Repeat it for more.",
        ),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            "--policy",
            metavar="CHECKPOINT",
            help="The LeRobot policy that your robots run: its folder, or its training run's.",
        ),
    ] = None,
    env: EnvOption = None,
    expert: ExpertOption = None,
    env_python: PythonOption = None,
    pairs: SetOption = None,
    store: Annotated[str, typer.Option(help="A folder or s3://bucket/prefix for its data.")] = ".",
    encoder: EncoderOption = None,
    camera: CameraOption = None,
    encoder_size: SideOption = SIDE,
    as_json: JsonFlag = False,
    mapping: "TableMapping | None" = None,
) -> None:
    """Start a project, from a simulator or from a real robot's dataset."""
    from robot_flywheel.episodes.sidecar import origin_from_pairs
    from robot_flywheel.operations.create import create_from, create_with_cell
    from robot_flywheel.operations.lerobot import FIRST_RELEASE, DeployedPolicy

    recordings: list[PendingRecording] = []
    written: list[Path] = []
    policy = None
    simulation = env_settings(env, expert, env_python, mapping.fps if mapping else None, folder)
    if simulation and not (cell or encoder or camera or (pairs and not datasets)):
        policy = DeployedPolicy(checkpoint) if checkpoint else None
        origin, columns = origin_from_pairs(pairs or []), mapping if datasets else None
        project, recordings = create_from(
            folder,
            datasets or [],
            origin,
            columns,
            None,
            policy,
            simulation=simulation,
            store=store,
        )
    elif (
        cell
        and not datasets
        and not env
        and not (pairs or mapping or encoder or camera or checkpoint)
    ):
        project, written = create_with_cell(folder, cell, store=store)
    elif datasets and not (cell or env):
        origin = origin_from_pairs(pairs or [])
        policy = DeployedPolicy(checkpoint) if checkpoint else None
        sight = partial(encoder_for, datasets[0], mapping, encoder, camera, encoder_size)
        make_sight = sight if encoder or camera else None
        project, recordings = create_from(
            folder, datasets, origin, mapping, make_sight, policy, store=store
        )
    else:
        raise InputError(
            "Give either --cell NAME_OR_FILE, or --env ENV, --from DATASET or both. --policy goes "
            "with --env or --from, --set with --from, and --encoder with --from alone."
        )
    pending, there = [one.delivery for one in recordings], f"--project {shlex.quote(str(folder))}"

    def show() -> None:
        if policy:
            _show_found(policy, recordings, project.settings.finetune.steps, there)
        else:
            _show_deliveries(pending)
        yours = f"Make {written[0].name} your own" if written else "Look over its flywheel.yaml"
        out.print(f"Started the project in {project.folder}. {yours}, then:")
        own_cell = cell and cell.endswith(".py") and ":" not in cell
        command = "check --update" if written else "check" if own_cell or env else "advance"
        out.print(f"  flywheel {command} {there}")

    plain: dict[str, Any] = {"project": str(project.folder), "written": list(map(str, written))}
    if policy:
        plain["policy"] = {
            "release": FIRST_RELEASE,
            "type": policy.checkpoint.config["type"],
            "checkpoint": str(policy.folder),
            "python": policy.python,
            "channels": policy.checkpoint.channels,
            "cameras": list(policy.checkpoint.cameras),
        }
    answer(as_json, plain | {"delivered": _plain(pending)}, show)


def _show_found(
    policy: "DeployedPolicy", recordings: Sequence["PendingRecording"], steps: int, there: str
) -> None:
    from robot_flywheel.episodes.survey import Survey
    from robot_flywheel.operations.lerobot import FIRST_RELEASE

    kinds: dict[str, list[PendingRecording]] = {}
    for one in recordings:
        guess = one.assumed and (
            "demonstrations" if one.assumed.purpose else "the policy's rollouts"
        )
        kinds.setdefault(f"Taken as {guess}" if guess else "With their own purpose", []).append(one)
    for kind, own in kinds.items():
        out.print(kind, style="bold")
        _show_deliveries([one.delivery for one in own])
        survey = sum((one.survey for one in own), Survey())
        out.print("\n".join(f"  {line}" for line in survey.describe()))
    if any(one.assumed for one in recordings):
        out.print("If a dataset is taken wrongly, give it production or demonstration:")
        out.print(f"  flywheel ingest DATASET --set purpose=PURPOSE {there}")
    checkpoint = policy.checkpoint
    out.print(
        f"{FIRST_RELEASE} is in production: {checkpoint.config['type']}, from {policy.folder}"
    )
    out.print(f"  It takes {', '.join([*checkpoint.channels, *checkpoint.cameras])}.")
    out.print(f"  Each cycle fine-tunes it for {steps:,} steps, with {policy.python}.")
    if recordings and all(one.assumed and not one.assumed.purpose for one in recordings):
        known = f" ({policy.trained_on})" if policy.trained_on else ""
        out.print(f"So that fine-tuning does not forget them, add its demonstrations{known}:")
        out.print(f"  flywheel ingest DATASET --set purpose=demonstration {there}")


@mapping_options
def ingest(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Folders and files.")],
    pairs: SetOption = None,
    kind: Annotated[
        Literal["labels", "outcomes"] | None,
        typer.Option("--as", help="What a sheet holds, where its columns do not say."),
    ] = None,
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
    mapping: "TableMapping | None" = None,
) -> None:
    """Check recordings, labels or outcomes, and put them in the inbox."""
    from robot_flywheel.episodes.sidecar import origin_from_pairs
    from robot_flywheel.inbox.deliver import deliver
    from robot_flywheel.state.project import Project

    pending = deliver(Project(project), paths, origin_from_pairs(pairs or []), kind, mapping)

    def show() -> None:
        _show_deliveries(pending)
        out.print("`flywheel advance` reads the inbox.")

    answer(as_json, {"delivered": _plain(pending)}, show)


def _show_deliveries(pending: Sequence["PendingDelivery"]) -> None:
    for delivery in pending:
        out.print(f"{delivery.source}: {delivery.summary}")
        show_findings(delivery.findings, each=1)


def _plain(pending: Sequence["PendingDelivery"]) -> list[dict[str, Any]]:
    return [
        {
            "source": str(delivery.source),
            "key": delivery.key,
            "summary": delivery.summary,
            "findings": [finding._asdict() for finding in delivery.findings],
        }
        for delivery in pending
    ]
