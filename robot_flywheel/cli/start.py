"""`init` and `ingest`."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, SetOption, answer, out
from robot_flywheel.cli.encoder import SIDE, CameraOption, EncoderOption, SideOption, encoder_for
from robot_flywheel.cli.inspect import show_findings
from robot_flywheel.cli.mapping import mapping_options
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.episodes.mapping import TableMapping
    from robot_flywheel.inbox.deliver import PendingDelivery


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
    dataset: Annotated[
        Path | None, typer.Option("--from", help="Start from these demonstrations.")
    ] = None,
    pairs: SetOption = None,
    store: Annotated[str, typer.Option(help="A folder or s3://bucket/prefix for its data.")] = ".",
    encoder: EncoderOption = None,
    camera: CameraOption = None,
    encoder_size: SideOption = SIDE,
    as_json: JsonFlag = False,
    mapping: "TableMapping | None" = None,
) -> None:
    """Start a project, from a simulated cell or from a real robot's dataset."""
    from robot_flywheel.episodes.sidecar import origin_from_pairs
    from robot_flywheel.operations.create import create_from, create_with_cell

    pending: list[PendingDelivery] = []
    written: list[Path] = []
    if cell and not dataset and not (pairs or mapping or encoder or camera):
        project, written = create_with_cell(folder, cell, store=store)
    elif dataset and not cell:
        origin = origin_from_pairs(pairs or [])
        sight = partial(encoder_for, dataset, mapping, encoder, camera, encoder_size)
        project, pending = create_from(
            folder, dataset, origin, mapping, sight if encoder or camera else None, store=store
        )
    else:
        raise InputError(
            "Give either --cell NAME_OR_FILE or --from DATASET. --set and --encoder go with --from."
        )

    def show() -> None:
        _show_deliveries(pending)
        yours = f"Make {written[0].name} your own" if written else "Look over its flywheel.yaml"
        out.print(f"Started the project in {project.folder}. {yours}, then:")
        own_cell = cell and cell.endswith(".py") and ":" not in cell
        command = "check --update" if written else "check" if own_cell else "advance"
        out.print(f"  flywheel {command} --project {shlex.quote(str(folder))}")

    plain = {"project": str(project.folder), "written": list(map(str, written))}
    answer(as_json, plain | {"delivered": _plain(pending)}, show)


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
