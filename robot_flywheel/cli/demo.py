"""`demo`."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from robot_flywheel.cli.common import JsonFlag, answer, out
from robot_flywheel.cli.environment import (
    EnvOption,
    ExpertOption,
    FpsOption,
    PythonOption,
    env_settings,
)
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.demo.demo import DemoResult, Quarter


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="For the demo's project.")] = Path(
        "flywheel-demo"
    ),
    cycles: Annotated[
        int | None, typer.Option(min=1, max=40, help="Quarters to run: 4, or 1 with --quick.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes every random choice.")] = 0,
    cell: Annotated[
        str | None,
        typer.Option(help="pick-place, pick-place-vision, peg-insert, so101, or a file."),
    ] = None,
    dataset: Annotated[
        Path | None, typer.Option("--from", help="Demonstrations, in place of an expert.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option("--policy", metavar="CHECKPOINT", help="A LeRobot policy to start from."),
    ] = None,
    site: Annotated[Path | None, typer.Option(help="A YAML file that describes the site.")] = None,
    env: EnvOption = None,
    expert: ExpertOption = None,
    env_python: PythonOption = None,
    fps: FpsOption = None,
    quick: Annotated[bool, typer.Option("--quick", help="One small cycle.")] = False,
    explore: Annotated[
        bool, typer.Option("--explore", help="Let half of production explore.")
    ] = False,
    outcomes_only: Annotated[
        bool, typer.Option("--outcomes-only", help="Explore, with no labels and no corrections.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the whole loop against a simulated site. Run again, it resumes."""
    from robot_flywheel.demo.demo import Demo, Setup
    from robot_flywheel.sim_site.description import load_site, site_around, site_for

    if (environment := env_settings(env, expert, env_python, fps)) and cell:
        raise InputError("Give either --cell or --env.")
    if fps and not environment:
        raise InputError("--fps goes with --env.")
    if site:
        description = load_site(site, environment)
    else:
        description = site_around(environment) if environment else site_for(cell or "pick-place")
    if cell and description.cell not in (cell, str(Path(cell).resolve())):
        raise InputError(
            f"{site or 'Its site file'} is a site for {description.cell}, not {cell}. Drop --cell."
        )
    policy = checkpoint and checkpoint.expanduser().resolve()
    setup = Setup(seed=seed, quick=quick, site=description, policy=policy)
    setup = setup.but(explore=explore and not outcomes_only, outcomes_only=outcomes_only)
    result = Demo(folder, setup, dataset).run(cycles or (1 if quick else 4))
    answer(as_json, result.model_dump(mode="json"), lambda: _show(result))


def _show(result: "DemoResult") -> None:
    table = Table(
        title="Success by quarter, at a simulated site", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    for heading in ("quarter", "release", "in sim", "estimate (95%)", "true", "effort", "then"):
        table.add_column(heading, justify="left" if heading == "then" else "right")
    for quarter in result.releases:
        table.add_row(*_row(quarter))
    out.print(table, soft_wrap=False)
    if result.exploration:
        out.print(_cost_of_exploring(result), soft_wrap=False)
    out.print(f"Chart:  {result.chart}")
    if result.tracking_uri.startswith("http"):
        out.print("MLflow: the server in MLFLOW_TRACKING_URI")
    else:
        mlflow = str(Path(sys.executable).with_name("mlflow"))
        command = [mlflow, "server", "--workers", "1", "--backend-store-uri", result.tracking_uri]
        out.print(f"MLflow: MLFLOW_DISABLE_TELEMETRY=true {shlex.join(command)}")


def _cost_of_exploring(result: "DemoResult") -> Table:
    table = Table(title="What exploring cost", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for heading in ("quarter", "episodes", "success", "extra failures (95%)"):
        table.add_column(heading, justify="right")
    templates = (
        "{exploration_episodes:,.0f}",
        "{exploration_success_rate:.1%}",
        "{exploration_extra_failures:z.0f} "
        "({exploration_extra_failures_low:z.0f} to {exploration_extra_failures_high:z.0f})",
    )
    for quarter in (one for one in result.releases if one.conclusion):
        table.add_row(str(quarter.quarter), *(_cell(quarter, one) for one in templates))
    if total := result.exploration:
        table.add_row("all", f"{total.episodes:,}", "", f"{total.extra_failures:z.0f}")
    return table


def _cell(quarter: "Quarter", template: str) -> str:
    try:
        return template.format_map(quarter.figures)
    except KeyError:
        return "-"


def _row(quarter: "Quarter") -> list[str]:
    cell = partial(_cell, quarter)
    return [
        str(quarter.quarter),
        quarter.version,
        cell("{sim_success_rate:.1%}"),
        cell(
            "{production_success_rate:.1%} "
            "({production_success_low:.0%}-{production_success_high:.0%})"
        ),
        f"{quarter.true_success:.1%}",
        cell("{human_minutes:.0f} min"),
        quarter.conclusion or "",
    ]
