"""`status --by`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from robot_flywheel.catalogue.breakdown import Breakdown, success_by
from robot_flywheel.cli.common import answer, out
from robot_flywheel.inbox.preview import with_deliveries
from robot_flywheel.operations.status import project_status
from robot_flywheel.outcomes.rate import Success
from robot_flywheel.state.project import Project

_SOURCES = {
    "results": "end of line",
    "logged": "logged",
    "audited": "audit",
    "takeovers": "taken over",
    "no_outcome": "no outcome",
}


def show_success(project: Project, by: Sequence[str], as_json: bool) -> None:
    delivered, record = with_deliveries(project, project.record())
    found = success_by(delivered, record, by)
    unfinished = [why for inbox in record.intake.values() for why in inbox.unfinished.values()]
    lost = [f"Not counted: {why}" for why in (*record.refusals, *unfinished, *record.unmatched)]
    notes = [*found.notes, *lost]
    success = {
        "by": found.by,
        "groups": [{"of": one.of, **_plain(one.success)} for one in found.groups],
        "total": _plain(found.total),
        "notes": notes,
    }
    plain = project_status(project).model_dump(mode="json") | {"success": success}
    answer(as_json, plain, lambda: _show(found, notes))


def _plain(success: Success) -> dict[str, Any]:
    return success.model_dump() | {"source": success.source if success.rate else None}


def _show(found: Breakdown, notes: Sequence[str]) -> None:
    total = found.total
    if not total.attempts:
        out.print(
            "There is no attempt in production to count. Deliver some with `flywheel ingest`."
        )
    else:
        out.print(*_table(found), sep="\n")
    if total.rate:
        out.print(f"From {total.source}. A takeover is a failure.")
    elif total.attempts:
        out.print("A rate needs a logged `next.success`, end-of-line results or an audit.")
    for note in notes:
        out.print(note)


def _table(found: Breakdown) -> Iterator[Text]:
    """With several keys, the first makes headings, since a task's text is too long to repeat."""
    counts = {name: title for name, title in _SOURCES.items() if getattr(found.total, name)}
    if len(counts) == 1 and found.total.rate:  # it would repeat n
        counts = {}

    def figures(one: Success) -> list[str]:
        said = ["none", "", ""]
        if rate := one.rate:
            said = [f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}", f"{rate.n:,}"]
        return said + [f"{getattr(one, name):,}" for name in counts]

    headed = len(found.by) > 1
    keys, indent = found.by[headed:], "  " * headed
    named = [[value or f"no {key}" for key, value in one.of.items()] for one in found.groups]
    titles = ["week of" if key == "week" else key for key in keys]
    rows = [
        [*titles, "success", "95% interval", "n", *counts.values()],
        *(n[headed:] + figures(one.success) for n, one in zip(named, found.groups, strict=True)),
        ["all", *[""] * (len(keys) - 1), *figures(found.total)],
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def line(row: Sequence[str], style: str = "") -> Text:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + pad if at < len(keys) else pad + cell
            for at, (cell, pad) in enumerate(zip(row, pads, strict=True))
        ]
        return Text(indent + "  ".join(cells), style)

    yield line(rows[0], "bold")
    for heading, group in groupby(zip(named, rows[1:], strict=False), lambda one: one[0][0]):
        yield from [Text(heading, "bold")] * headed
        yield from (line(row) for _, row in group)
    yield from [Text("Together", "bold")] * headed
    yield line(rows[-1], "bold")
