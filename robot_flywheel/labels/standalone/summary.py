"""Consensus and quality for label files, with no project."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

from pydantic import Field, RootModel

from robot_flywheel.errors import InputError, choices
from robot_flywheel.labels.quality.agreement import interval, nominal, share_agreeing
from robot_flywheel.labels.quality.annotators import AnnotatorReport, accuracy, problem, report
from robot_flywheel.labels.quality.checks import Answer, History
from robot_flywheel.labels.quality.dawid_skene import dawid_skene
from robot_flywheel.labels.quality.monitor import Monitor
from robot_flywheel.labels.quality.points import combine, distance_agreement
from robot_flywheel.labels.quality.timelines import boundary_agreement, merge
from robot_flywheel.labels.settings import QualitySettings
from robot_flywheel.labels.standalone.frames import check_frames
from robot_flywheel.labels.standalone.read import Entry, Warnings, read_entries
from robot_flywheel.labels.standalone.spelling import numbers, respell
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.schema import Frozen, parse_yaml, validate

_ONLY_FOR_FAILURES = ("failure_mode", "onset")


class FieldsReport(AnnotatorReport):
    accuracy_by_field: dict[str, float | None] = Field(description="For each field of classes.")


class Summary(Frozen):
    episodes: list[dict[str, Any]] = Field(
        description="`episode`, fields, `segments`, `keypoints`."
    )
    annotators: list[FieldsReport] = Field(description="Judged on the main field. No experts.")
    agreement: dict[str, float | None] = Field(description="Alpha by field, and on marks.")
    pairs_agreeing: dict[str, float | None] = Field(description="Their share, by field.")
    main_field: str | None = Field(description="`outcome`, or else the first field of classes.")
    disputes: list[str] = Field(description="Episodes with differing classes and no expert.")
    problems: list[str] = Field(description="Why a project would pause an annotator.")
    warnings: list[str] = Field(description="What is odd in the files.")


def read_taxonomy(data: bytes, name: str) -> Taxonomy:
    """A taxonomy in YAML: alone, or in a project's settings."""
    plain = parse_yaml(RootModel[dict[str, Any]], data, name).root
    taxonomy = validate(Taxonomy, plain.get("taxonomy", plain), name)
    # In a project, a group that is left out has its default classes, so it is checked too.
    return taxonomy.but() if "channels" in plain else taxonomy


def summarise(
    files: Mapping[str, bytes],
    settings: QualitySettings,
    taxonomy: Taxonomy | None = None,
    lengths: Mapping[str, int] | None = None,
) -> Summary:
    """`files` maps names to contents, oldest first. No label is held, since nothing trains."""
    log, experts = Warnings(), settings.expert_keys
    read = read_entries(files, lengths or {}, log)
    entries = _latest(respell(read, taxonomy, log), log)
    check_frames(entries, lengths, log)
    names = {entry.annotator.casefold(): entry.annotator for entry in entries}
    for expert in sorted(experts - set(names)):
        raise InputError(
            f"The expert {expert!r} labelled nothing in these files. "
            + choices(expert, sorted(names.values()))
        )
    fields = {n: numbers(n, entries) for n in dict.fromkeys(n for e in entries for n in e.values)}
    classed = [name for name, measures in fields.items() if measures is None]
    main = "outcome" if "outcome" in classed else next(iter(classed), None)
    histories = {name: _history(entries, name, experts) for name in classed}
    monitor = Monitor(histories[main] if main else _history(entries, "", experts), settings)
    grouped: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        grouped[entry.episode].append(entry)
    team = {key: names[key] for key in sorted(set(names) - experts)}
    shared = [[e for e in own if e.annotator.casefold() in team] for own in grouped.values()]
    warnings = log.sentences()
    if all(len(own) < 2 for own in shared):
        warnings.append("No episode has two annotators, so agreement cannot be measured.")
    agreement, pairs_agreeing = _agreement(shared, fields, settings.boundary_tolerance_frames)
    return Summary(
        episodes=_consensus(grouped, fields, settings),
        annotators=[
            FieldsReport(
                **dict(report(name, monitor.history.checks(key), monitor)),
                accuracy_by_field={f: accuracy(h.checks(key)) for f, h in histories.items()},
            )
            for key, name in team.items()
        ],
        agreement=agreement,
        pairs_agreeing=pairs_agreeing,
        main_field=main,
        disputes=[
            episode
            for episode, own in grouped.items()
            if not any(entry.annotator.casefold() in experts for entry in own)
            and any(len(set(_given(own, name))) > 1 for name in classed)
        ],
        problems=[
            problem(name, hold, settings.min_agreement)
            for key, name in team.items()
            if (hold := monitor.open_hold(key))
        ],
        warnings=warnings,
    )


def _latest(entries: Sequence[Entry], log: Warnings) -> list[Entry]:
    latest: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        earlier = latest.pop((entry.episode, entry.annotator), entry)
        if replace(earlier, place=entry.place, batch=entry.batch) != entry:
            log.add("Someone labelled it twice, and the later label counts.", [entry.episode])
        latest[entry.episode, entry.annotator] = entry
    return list(latest.values())


def _given(entries: Sequence[Entry], field: str) -> list[str]:
    return [entry.values[field] for entry in entries if field in entry.values]


def _history(entries: Sequence[Entry], field: str, experts: Collection[str]) -> History:
    answers = [
        Answer(e.episode, e.annotator.casefold(), e.batch, e.values.get(field)) for e in entries
    ]
    return History(answers, experts)


def _agreement(
    units: list[list[Entry]], fields: Mapping[str, dict[str, float] | None], tolerance: int
) -> tuple[dict[str, float | None], dict[str, float | None]]:
    agreement, shares = {}, {}
    for name, measures in fields.items():
        given = [_given(unit, name) for unit in units]
        measured = measures and [[measures[text] for text in unit] for unit in given]
        agreement[name] = (interval(measured) if measured else nominal(given)).alpha
        near = tolerance if measured and name == "onset" else 0
        shares[name] = share_agreeing(measured or given, near)
    if any(entry.segments for unit in units for entry in unit):
        timelines = ([entry.segments for entry in unit] for unit in units)
        agreement["boundaries"] = boundary_agreement(timelines, tolerance)
    marks = ([entry.keypoints for entry in unit] for unit in units)
    return agreement | distance_agreement(marks), shares


def _consensus(
    grouped: Mapping[str, list[Entry]],
    fields: Mapping[str, dict[str, float] | None],
    settings: QualitySettings,
) -> list[dict[str, Any]]:
    experts = settings.expert_keys
    rulings = {
        episode: [entry for entry in own if entry.annotator.casefold() in experts]
        for episode, own in grouped.items()
    }
    rows: dict[str, dict[str, Any]] = {episode: {"episode": episode} for episode in grouped}
    for name, measures in fields.items():
        known = {e: given[-1] for e, own in rulings.items() if (given := _given(own, name))}
        answers: Mapping[str, object]
        if measures:
            answers = {
                episode: median_low(measures[text] for text in texts)
                for episode, own in grouped.items()
                if (texts := [known[episode]] if episode in known else _given(own, name))
            }
        else:
            voters = (entry for own in grouped.values() for entry in own if name in entry.values)
            answers = dawid_skene(((e.episode, e.annotator, e.values[name]) for e in voters), known)
        for episode, row in rows.items():
            row[name] = answers.get(episode)
    for episode, row in rows.items():
        if row.get("outcome") == "success":
            row |= {name: None for name in _ONLY_FOR_FAILURES if name in row}
        ruled = [entry.segments for entry in rulings[episode] if entry.segments][-1:]
        merged = merge(ruled or [entry.segments for entry in grouped[episode]])
        keys = ("track", "label", "start", "stop")
        row["segments"] = [dict(zip(keys, segment, strict=True)) for segment in merged]
        if any(marks := [entry.keypoints for entry in grouped[episode]]):
            theirs = [entry.keypoints for entry in rulings[episode]]
            row["keypoints"] = combine(marks, theirs, settings.keypoint_tolerance_px)
    return [rows[episode] for episode in sorted(rows, key=lambda name: (len(name), name))]
