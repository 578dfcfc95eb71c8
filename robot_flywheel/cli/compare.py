"""`compare`: rates and a verdict from any sheet of trials or of counts."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Column, Table

from robot_flywheel.cli.common import JsonFlag, answer, content_of, out
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.compare.results import Comparison, Findings, Ranking


def _option(metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **limits)


def compare(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Sheets of trials or of counts, or eval_info.json."),
    ],
    baseline: Annotated[str | None, _option("A", "The policy to beat.")] = None,
    candidate: Annotated[str | None, _option("B", "The policy that may be better.")] = None,
    by: Annotated[str | None, _option("COLUMN", "Answer for each value, or each `file`.")] = None,
    alpha: Annotated[float, _option("P", "The error probability of each verdict.")] = 0.05,
    max_trials: Annotated[int | None, _option("N", "The most pairs to test.", min=1)] = None,
    policy: Annotated[str | None, _option("COLUMN", "The column of policy names.")] = None,
    outcome: Annotated[str | None, _option("COLUMN", "The column of outcomes or scores.")] = None,
    scene: Annotated[list[str] | None, _option("COLUMN", "Pair trials by it. Repeatable.")] = None,
    unpaired: Annotated[bool, typer.Option("--unpaired", help="Ignore scenes.")] = False,
    success: Annotated[list[str] | None, _option("WORD", "Means success. Repeatable.")] = None,
    failure: Annotated[list[str] | None, _option("WORD", "Means failure. Repeatable.")] = None,
    out_of: Annotated[float, _option("N", "The top score.")] = 1,
    real: Annotated[str | None, _option("COLUMN", "Real success rates, to rank.")] = None,
    sim: Annotated[str | None, _option("COLUMN", "Simulated success rates, to rank.")] = None,
    plot: Annotated[Path | None, _option("FILE", "Draw the result as a PNG file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give each policy's success rate, and say whether a candidate beats a baseline."""
    from robot_flywheel.compare.compare import compare_sheets
    from robot_flywheel.compare.rankings import rank_sheets
    from robot_flywheel.compare.reading import Layout
    from robot_flywheel.compare.scores import Scale

    compared = _both(baseline, candidate, "--baseline and --candidate")
    columns = _both(real, sim, "--real and --sim")
    if compared and columns:
        raise InputError(
            "--real and --sim rank every policy. Leave out --baseline and --candidate."
        )
    if unpaired and scene:
        raise InputError("--scene pairs trials, and --unpaired does not. Give one of them.")
    if plot and (plot.suffix.lower() != ".png" or plot.is_dir() or not plot.parent.is_dir()):
        raise InputError(f"Cannot draw to {plot}. Name a .png file in a folder that exists.")
    scale = Scale(tuple(success or ()), tuple(failure or ()), out_of)
    layout = Layout(policy, outcome, tuple(scene or ()), by, scale, unpaired)
    # A file's name becomes a group's, where a whole path would crowd out the figures.
    short = by == "file" and len({path.name for path in files}) == len(files)
    contents = {path.name if short else str(path): content_of(path) for path in files}
    if columns:
        rankings = rank_sheets(contents, *columns, layout)
        if plot:
            from robot_flywheel.charts.comparison import draw_rankings

            plot.write_bytes(draw_rankings(rankings))
        plain = {"rankings": [ranking.model_dump() for ranking in rankings]}
        answer(as_json, plain, lambda: _show_rankings(rankings))
    else:
        findings = compare_sheets(contents, layout, compared, alpha, max_trials)
        if plot:
            from robot_flywheel.charts.comparison import draw_findings

            plot.write_bytes(draw_findings(findings))
        answer(as_json, findings.model_dump(), lambda: _show(findings))


def _both(first: str | None, second: str | None, names: str) -> tuple[str, str] | None:
    if first and second:
        return first, second
    if first or second:
        raise InputError(f"Give both {names}, or neither.")
    return None


def _table(headers: Sequence[str], rows: Sequence[Sequence[str | None]]) -> Table:
    """The first column is the group, and is left out if there are none."""
    start = 0 if any(row[0] for row in rows) else 1
    table = Table(*(Column(header, overflow="fold") for header in headers[start:]), box=None)
    for row in rows:
        table.add_row(*row[start:])
    return table


def _show(findings: "Findings") -> None:
    measure = "mean score" if findings.graded else "rate"
    rows = [
        (
            *(rate.group, rate.policy, f"{rate.successes}/{rate.n}", str(rate.aborted)),
            *(f"{rate.value:.0%}", f"{rate.low:.0%} to {rate.high:.0%}"),
        )
        for rate in findings.rates
    ]
    out.print(_table(("group", "policy", "successes", "aborted", measure, "95% interval"), rows))
    for comparison in findings.comparisons:
        out.print(f"\n{_verdict(comparison, findings)}")
        if gap := comparison.gap:
            value, low, high = (f"{100 * x:+z.0f}" for x in (gap.value, gap.low, gap.high))
            out.print(f"  Gap: {value} points (95% interval {low} to {high}).")
            if comparison.paired:
                out.print(f"  {_tally(comparison)}")
            if comparison.verdict == "inconclusive":
                out.print(f"  {_forecast(comparison)}")
            elif gap.low < 0 < gap.high:
                out.print("  The interval is two-sided and cautious, so it can still include zero.")
        for warning in comparison.warnings:
            out.print(f"  warning: {warning}")
    for warning in findings.warnings:
        out.print(f"\nwarning: {warning}")
    if not findings.comparisons and len({rate.policy for rate in findings.rates}) > 1:
        out.print("\nAdd --baseline and --candidate for a verdict.")


def _verdict(comparison: "Comparison", findings: "Findings") -> str:
    shown = "not shown better or worse" if comparison.verdict == "inconclusive" else None
    text = f"{findings.candidate} is {shown or comparison.verdict} than {findings.baseline}"
    if comparison.stopped_at:
        text += f", decided at pair {comparison.stopped_at} of {comparison.pairs}"
    elif comparison.paired:
        text += f" after {_pairs(len(comparison.differences))}"
    elif comparison.p_value is not None:
        text += f" (one-sided p = {comparison.p_value:.2g})"
    return f"{comparison.group}: {text}." if comparison.group else f"{text}."


def _pairs(count: int, word: str = "") -> str:
    return f"{count:,} {word}pair{'' if count == 1 else 's'}"


def _tally(comparison: "Comparison") -> str:
    ties = comparison.pairs - comparison.wins - comparison.losses
    score = f"won {comparison.wins:,}, lost {comparison.losses:,} and tied {ties:,}"
    return f"Of {_pairs(comparison.pairs)} it {score}."


def _forecast(comparison: "Comparison") -> str:
    if not (more := comparison.more_trials):
        return "The gap so far is too small to say how many trials would decide it."
    if comparison.paired:
        return f"If the gap is real, a verdict has an even chance within {_pairs(more, 'more ')}."
    return f"If the gap is real, a new test of {more:,} trials each finds it four times in five."


def _show_rankings(rankings: "Sequence[Ranking]") -> None:
    rows = [
        (
            *(ranking.group, str(len(ranking.real))),
            *("none" if x is None else f"{x:.3f}" for x in (ranking.correlation, ranking.mmrv)),
        )
        for ranking in rankings
    ]
    out.print(_table(("group", "policies", "correlation", "MMRV"), rows))
    for warning in dict.fromkeys(text for ranking in rankings for text in ranking.warnings):
        groups = [one.group for one in rankings if one.group and warning in one.warnings]
        out.print(f"\nwarning: {warning}" + (f" In: {', '.join(groups)}." if groups else ""))
