"""What the record holds on why some cycles brought no gain."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from robot_flywheel.catalogue.production import counted_attempts, measured_rows
from robot_flywheel.episodes.coverage import coverage
from robot_flywheel.labels.label import NEW_FAILURE_MODE
from robot_flywheel.outcomes.success import among
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of, rate_in
from robot_flywheel.state.record import Cycle, Stage
from robot_flywheel.training_set.sample_weights import driven_by_people
from robot_flywheel.trends import plateau
from robot_flywheel.trends.estimates import pooled
from robot_flywheel.trends.plateau import PlateauSign

_PICKS_PREFIX = "picked_"


def plateau_evidence(context: Context, cycles: Sequence[Cycle]) -> list[PlateauSign]:
    checks = (_label_quality, _conditions, _modes, _volume, _control)
    return [sign for check in checks for sign in check(context, cycles) if sign]


def _total(cycles: Sequence[Cycle], stage: Stage, name: str) -> int:
    return int(sum(metrics_of(cycle, stage).get(name, 0) for cycle in cycles))


def _label_quality(context: Context, cycles: Sequence[Cycle]) -> Iterator[PlateauSign | None]:
    review, least = context.data.review, context.project.settings.labels.min_agreement
    for field in ("outcome", "failure_mode"):
        agreed, name = review.agreement_on(field), field.replace("_", " ")
        yield plateau.agreement(name, agreed.alpha, least, agreed.percent, agreed.is_under(least))
    checked = [one for one in review.annotators if one.checks]
    paused = [one.name for one in checked if one.status == "paused"]
    yield plateau.annotators_on_hold(paused, len(checked), len(review.held))
    yield plateau.biased_corrections(
        _total(cycles, "quality", "held_corrections"), _total(cycles, "labels", "corrected")
    )


def _production(context: Context, cycles: Sequence[Cycle]) -> pd.DataFrame:
    return pd.concat([measured_rows(context.data.catalogue.table, cycle) for cycle in cycles])


def _corrections(context: Context) -> pd.DataFrame:
    """Every episode so far in which a person drove, and that training may use."""
    table, labels = (
        context.data.catalogue.view("training", "validation").table,
        context.data.consensus,
    )
    excluded = [episode for episode, label in labels.items() if label.exclude]
    return table[driven_by_people(table) & ~table.index.isin(excluded)]


def _stated(rows: pd.DataFrame) -> list[dict[str, object]]:
    return [json.loads(conditions) for conditions in rows["conditions"]]


def _conditions(context: Context, cycles: Sequence[Cycle]) -> Iterator[PlateauSign | None]:
    data, rows = context.data, _production(context, cycles)
    by_line, success = [one for c in cycles for one in counted_attempts(data, c)], data.judged
    failed = rows[rows.index.isin([episode for episode, good in success.items() if not good])]
    # Labelled episodes were picked for looking bad, so only the line's results give rates.
    checked = rows[among(rows.index, by_line)]
    everything, failures, corrected, judged, judged_bad = (
        coverage(_stated(part))
        for part in (
            rows,
            failed,
            _corrections(context),
            checked,
            failed[among(failed.index, by_line)],
        )
    )
    for kind, spread in everything.items():
        if len(spread.episodes) < 2 or kind not in failures:
            continue
        if kind in corrected:
            yield plateau.neglected(kind, failures[kind].episodes, corrected[kind].episodes)
        if kind in judged_bad:
            counts = judged[kind].episodes, judged_bad[kind].episodes
            yield plateau.thin_and_failing(kind, spread.thin, *counts)


def _modes(context: Context, cycles: Sequence[Cycle]) -> Iterator[PlateauSign | None]:
    data, rows = context.data, _production(context, cycles)
    table = data.catalogue.table
    modes = pd.Series({e: label.failure_mode for e, label in data.consensus.items()}, dtype=object)
    modes = modes.reindex(table.index).dropna()
    recent = modes[modes.index.isin(rows.index)]
    # A correction is of the mode that its scene failed by.
    driven = _corrections(context)
    mended = modes.index.isin(driven.index) | table["scene"][modes.index].isin(
        driven["scene"].dropna()
    )
    yield plateau.neglected("failure mode", Counter(recent), Counter(modes[mended]))

    start = cycles[1].rows[0]
    seen = set(modes[among(modes.index, table.index[:start])])
    later = recent[among(recent.index, table.index[start:])]
    new = [mode for mode in later if mode == NEW_FAILURE_MODE or (seen and mode not in seen)]
    yield plateau.new_modes(Counter(new), len(later))

    audits = [rate_in(metrics_of(cycle, "quality"), "missed_failure") for cycle in cycles]
    missed = [rate for rate in audits if rate]
    yield plateau.missed_failures(pooled(missed) if missed else None)


def _volume(context: Context, cycles: Sequence[Cycle]) -> Iterator[PlateauSign | None]:
    asked = _total(cycles, "triage", "to_correct")
    yield plateau.delivered("corrections", _total(cycles, "labels", "corrected"), asked)
    picked = sum(
        count
        for cycle in cycles
        for name, count in metrics_of(cycle, "triage").items()
        if name.startswith(_PICKS_PREFIX) and name not in ("picked_gold", "picked_again")
    )
    yield plateau.delivered("labels", _total(cycles, "labels", "labelled"), int(picked))
    yield plateau.backlog(_total(cycles, "triage", "known_failures"), asked)
    trained = [figures for cycle in cycles if (figures := metrics_of(cycle, "finetune"))]
    # Simulated frames are easier, so a training loss that takes them in is always the lower.
    if trained and not any(map(trained[-1].get, ("simulated_frames", "repaired_frames"))):
        yield plateau.overfit(trained[-1].get("training_loss"), trained[-1].get("validation_loss"))


def _control(context: Context, cycles: Sequence[Cycle]) -> Iterator[PlateauSign | None]:
    ran = [c.stages["control"] for c in cycles if "control_error" in metrics_of(c, "control")]
    for last in ran[-1:]:
        # As plain JSON, since the check's own module imports torch.
        credit = json.loads(context.project.objects.get(last.outputs["control.json"]))["credit"]
        errors = last.metrics["candidate_error"], last.metrics["control_error"]
        harmed, helped = last.status == "failed", credit in ("new data", "both")
        yield from plateau.against_control(*errors, harmed, helped)
