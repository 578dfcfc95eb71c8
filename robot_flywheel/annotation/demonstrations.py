"""What pretraining needs in place of an expert, and what it says of them."""

from robot_flywheel.annotation.batch_files import Ask, batch_for
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.operations.hurry import TO_GO_ON
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.sources import Source
from robot_flywheel.stage.context import Context
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders
from robot_flywheel.training_set.demonstrations import as_sources, demonstrations
from robot_flywheel.training_set.multiply import Multiplied

YIELDS = "yields.json"
_ASKED = "phases-wanted.json"
_INGEST = "`flywheel ingest PATH --set purpose=demonstration`"
_MARK = "Mark its phases from start to end, so that it can be multiplied in simulation."


class _Asked(Frozen):
    format_version: int = 1
    episodes: tuple[str, ...] = ()


def await_sources(context: Context, cell: Cell) -> list[Source] | Result:
    """The demonstrations to multiply, or else why there are none yet."""
    data, last = context.data, context.cycle.stages.get("pretrain")
    asked_for_phases = bool(last and last.wait and last.wait.awaited == "labels")
    wanted = context.settings.pretrain.demonstrations.min_episodes
    count = data.catalogue.table["purpose"].eq("demonstration").sum()
    shown = demonstrations(data.catalogue, data.consensus)
    has = f"With no expert, pretraining needs {wanted} demonstrations. It has {count}."
    usable = {"usable": f"{len(shown)} are in the training split and not known to have failed."}
    if (count < wanted or not shown) and not (context.overdue or asked_for_phases):
        days = context.settings.deadlines.recordings_days
        return Result(
            "waiting",
            has,
            code="needs demonstrations",
            missing=max(wanted - int(count), 0),
            action=f"Deliver them with {_INGEST}.",
            warnings=usable if count and not shown else {},
            details=usable if shown else {},
            wait=context.wait("recordings", folders.RECORDINGS, days),
        )
    if not shown:
        return Result(
            "skipped",
            f"None of {count} demonstrations is in the training split and free of failure.",
            code="no data",
            action=f"Deliver some with {_INGEST}, for the next cycle.",
            ends="no data" if data.catalogue.table.empty else None,
        )

    sources = as_sources(cell, shown, data.consensus)
    batch, known = f"{context.name}-phases", {source.name for source in sources}
    lacking = [one.id for one in shown if one.id not in known]
    if asked_for_phases:
        # Late ones are in no batch, and a row that came back without phases is an answer too.
        asked = parse_json(_Asked, context.output("pretrain", _ASKED) or b"{}", _ASKED).episodes
        answered = {label.episode for label in data.labels if label.batch == batch}
        lacking = [one for one in lacking if one in asked and one not in answered]
    phases = cell.segment_names.get("phases", {})
    if unknown := [one for one in phases if one not in context.project.settings.taxonomy.phases]:
        advice = f"Add {', '.join(unknown)} to taxonomy.phases, so that annotators can mark them"
    else:
        advice = f"Have annotators mark {', '.join(phases)} from start to end"
    if lacking and not unknown and not (asked_for_phases and context.overdue):
        days, request = context.settings.deadlines.labels_days, f"{folders.BATCHES}/{batch}"
        asks = [Ask(episode, _MARK) for episode in lacking]
        return Result(
            "waiting",
            f"{len(lacking)} of {len(shown)} demonstrations have no phases yet.",
            code="needs labels",
            missing=len(lacking),
            action=f"{advice}. {TO_GO_ON}",
            outputs={_ASKED: _Asked(episodes=lacking).model_dump_json().encode()},
            files={} if asked_for_phases else batch_for(context, batch, asks),
            wait=context.wait("labels", folders.LABELS, days, request),
        )
    return sources or Result(
        "skipped",
        "No demonstration has phases, so none can be multiplied in this cycle.",
        code="data missing",
        action=f"{advice}, or give the cell `segments`.",
    )


def yield_result(made: Multiplied) -> Result:
    """The part of the stage's result that is about multiplying. It fails if nothing was made."""
    yields, count = made.yields, len(made.episodes)
    summary = (
        f"{len(yields.sources)} demonstrations gave {count:,} successes in "
        f"{yields.attempts:,} simulated scenes."
    )
    barren = [one.episode for one in yields.sources if one.attempts and not one.successes]
    action, warnings = "", {}
    if not count:
        modes = ", ".join(f"{number:,} {mode}" for mode, number in yields.failures.items())
        summary += f" They ended as: {modes}."
        action = (
            "Run `flywheel check`, and see that the cell's `pose` and `follow` and its "
            "simulation.ranges fit the demonstrations."
        )
    elif barren:
        warnings["no_yield"] = (
            f"Check the demonstrations that gave no success: {', '.join(barren[:5])}."
        )
    tried = [one for one in yields.sources if one.attempts]
    shares = [100 * one.successes / one.attempts for one in tried]
    bars = Series(name="yield", x=[one.episode for one in tried], y=shares)
    plot = Plot(title="Yield by demonstration", y_label="% of scenes", series=[bars])
    return Result(
        "done" if count else "failed",
        summary,
        code="completed" if count else "no yield",
        action=action,
        warnings=warnings,
        metrics={
            "demonstrations": len(yields.sources),
            "multiplied_episodes": count,
            "yield": count / yields.attempts,
        },
        outputs={YIELDS: yields.model_dump_json(indent=1).encode()} | plot.as_output("yields"),
        ends=None if count else "rejected",
    )
