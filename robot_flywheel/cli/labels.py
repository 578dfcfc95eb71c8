"""`labels`: consensus and quality for plain files."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from robot_flywheel.cli.common import JsonFlag, answer, content_of, out

if TYPE_CHECKING:
    from robot_flywheel.labels.standalone.summary import Summary

_SHOWN = 20


def labels(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Sheets and Label Studio exports, oldest first."),
    ],
    taxonomy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check classes against this YAML file.")
    ] = None,
    expert: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An annotator whose answers are right. Repeatable."),
    ] = None,
    lengths: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Check ranges against episodes.jsonl, or a sheet with `episode` and `length`.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the consensus in label files, and how far each annotator can be trusted."""
    from robot_flywheel.labels.settings import QualitySettings
    from robot_flywheel.labels.standalone.frames import read_lengths
    from robot_flywheel.labels.standalone.summary import read_taxonomy, summarise

    settings = QualitySettings(experts=tuple(expert or ()))
    summary = summarise(
        {str(path): content_of(path) for path in files},
        settings,
        read_taxonomy(content_of(taxonomy), str(taxonomy)) if taxonomy else None,
        read_lengths(content_of(lengths), str(lengths)) if lengths else None,
    )
    answer(as_json, summary.model_dump(), lambda: _show(summary, settings.min_agreement))


def _show(summary: "Summary", least: float) -> None:
    from robot_flywheel.labels.quality.agreement import Agreement

    segments = sum(len(episode["segments"]) for episode in summary.episodes)
    out.print(f"Episodes: {len(summary.episodes)}. Segments: {segments}.")
    if field := summary.main_field:
        counts = Counter(episode[field] or "undecided" for episode in summary.episodes)
        tally = ", ".join(f"{name} {count}" for name, count in counts.most_common(_SHOWN))
        out.print(f"Consensus on {field}: {tally}.")
    agreement = {
        name: Agreement(alpha, summary.pairs_agreeing.get(name)).words(least)
        for name, alpha in summary.agreement.items()
    }
    if measured := [f"{name} {words}" for name, words in agreement.items() if words]:
        out.print(f"Agreement: {'; '.join(measured)}.")
    table = Table("annotator", "labels", "checks", "accuracy", "status", "confuses", box=None)
    for one in summary.annotators:
        confuses = "".join(f"{c.given} for {c.expected} ({c.count})" for c in one.confusions[:1])
        accuracy = "" if one.accuracy is None else f"{one.accuracy:.0%}"
        table.add_row(one.name, str(one.labels), str(one.checks), accuracy, one.status, confuses)
    out.print(table)
    if disputes := summary.disputes:
        more = f" and {len(disputes) - _SHOWN} more" if len(disputes) > _SHOWN else ""
        out.print(f"In dispute: {', '.join(disputes[:_SHOWN])}{more}.")
    for problem in summary.problems:
        out.print(f"problem: {problem}")
    for warning in summary.warnings:
        out.print(f"warning: {warning}")
    out.print("Add --json for each episode's consensus.")
