"""Everything that a history of labels says about its own quality."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from robot_flywheel.labels.label import NEW_FAILURE_MODE, Label
from robot_flywheel.labels.ledger import Consensus, latest
from robot_flywheel.labels.quality.agreement import Agreement, interval, nominal, share_agreeing
from robot_flywheel.labels.quality.annotators import AnnotatorReport, problem, report
from robot_flywheel.labels.quality.checks import Answer, History
from robot_flywheel.labels.quality.consensus import by_episode, consensus, named_mode
from robot_flywheel.labels.quality.monitor import Monitor
from robot_flywheel.labels.quality.points import distance_agreement
from robot_flywheel.labels.quality.rulings import rulings
from robot_flywheel.labels.quality.timelines import boundary_agreement
from robot_flywheel.labels.settings import QualitySettings

T = TypeVar("T")
Figures = dict[str, float | None]


@dataclass(frozen=True)
class Review:
    consensus: dict[str, Consensus]
    """An episode whose labels are all held has none."""
    agreement: dict[str, float | None]
    """Alpha by field, `boundaries` and `keypoints_px`. Held labels count, and experts' do not."""
    pairs_agreeing: dict[str, float | None]
    """By field, the share of pairs of labels that agree."""
    annotators: list[AnnotatorReport]
    """By name, without the experts."""
    held: frozenset[tuple[str, str]]
    """The judgements that are kept out of training."""
    final: frozenset[tuple[str, str]]
    """The judgements that decide their episode: experts', and rulings where no expert has."""
    disputes: list[str]
    """Episodes for an expert to settle."""
    problems: list[str]
    """A sentence for each paused annotator. Empty when the cycle may go on."""

    def agreement_on(self, field: str) -> Agreement:
        return Agreement(self.agreement[field], self.pairs_agreeing[field])


def review(labels: Sequence[Label], settings: QualitySettings) -> Review:
    """Judge labels given in the order delivered.

    Superseded labels may be among them. A correction within a batch replaces the first answer,
    but a gold item asked again in another batch is a new check, and wipes out no old one.
    """
    experts = settings.expert_keys
    last = {(*label.judgement, label.batch): position for position, label in enumerate(labels)}
    asked = [labels[position] for position in sorted(last.values())]
    # An adjudicator has seen the others' answers, so is no check on them and is not checked.
    ruled = rulings(asked, experts)
    ruling = [label for label in latest(asked) if label.judgement in ruled and _rules(label)]
    asked = [label for label in asked if label.judgement not in ruled]
    monitor = Monitor(History([_answer(label) for label in asked], experts), settings)
    held = frozenset(
        asked[position].judgement
        for voters in monitor.history.by_episode.values()
        for position in voters.values()
        if position in monitor.held
    )
    current = latest(asked)
    trusted = [label for label in current if label.judgement not in held]
    names = {key: asked[own[0]].annotator for key, own in monitor.history.by_annotator.items()}
    names = dict(sorted(names.items()))
    paused = {key for key in names if monitor.open_hold(key)}
    by_experts = [label for label in current if label.judgement[1] in experts]
    gold = {label.episode for label in by_experts if _outcome(label)}
    ruling = [one for one in ruling if one.judgement[1] not in paused and one.episode not in gold]
    final = frozenset(label.judgement for label in (*by_experts, *ruling))
    agreement, pairs_agreeing = _agreement(current, settings)
    return Review(
        consensus=consensus([*trusted, *ruling], final, settings),
        agreement=agreement,
        pairs_agreeing=pairs_agreeing,
        annotators=[report(name, monitor.checks(key), monitor) for key, name in names.items()],
        held=held,
        final=final,
        disputes=_disputes(trusted, {episode for episode, _ in final}),
        problems=[
            problem(name, hold, settings.min_agreement)
            for key, name in names.items()
            if (hold := monitor.open_hold(key))
        ],
    )


def _answer(label: Label) -> Answer:
    return Answer(*label.judgement, label.batch or "", _outcome(label), named_mode(label))


def _outcome(label: Label) -> str | None:
    return None if label.outcome == "unknown" else label.outcome


def _rules(label: Label) -> bool:
    """Someone who cannot tell leaves the episode to an expert."""
    return bool(_outcome(label)) or label.exclude


def _agreement(labels: Sequence[Label], settings: QualitySettings) -> tuple[Figures, Figures]:
    # Experts mostly see the episodes in dispute, which would drag every figure down.
    experts = settings.expert_keys
    grouped = by_episode(label for label in labels if label.annotator.casefold() not in experts)
    shared = [own for own in grouped.values() if len(own) > 1]

    def units(field: Callable[[Label], T | None]) -> list[list[T]]:
        return [[value for value in map(field, own) if value is not None] for own in shared]

    given: dict[str, list[list[Any]]] = {
        "outcome": units(_outcome),
        "failure_mode": units(named_mode),
        "onset": units(lambda label: label.onset),
        "exclude": units(lambda label: label.exclude),
        "material": units(lambda label: label.material),
        "lighting": units(lambda label: label.lighting),
    }
    tolerance = settings.boundary_tolerance_frames
    alphas = {f: (interval if f == "onset" else nominal)(own).alpha for f, own in given.items()}
    alphas["boundaries"] = boundary_agreement(units(lambda label: label.segments), tolerance)
    shares = {f: share_agreeing(own, tolerance * (f == "onset")) for f, own in given.items()}
    return alphas | distance_agreement(units(lambda label: label.keypoints)), shares


def _disputes(labels: Sequence[Label], answered: Collection[str]) -> list[str]:
    return sorted(
        episode
        for episode, own in by_episode(labels).items()
        if episode not in answered and _disputed(own)
    )


def _disputed(labels: list[Label]) -> bool:
    modes = {label.failure_mode for label in labels} - {None}
    outcomes = {label.outcome for label in labels} - {"unknown"}
    excludes = {label.exclude for label in labels}
    return NEW_FAILURE_MODE in modes or max(len(modes), len(outcomes), len(excludes)) > 1
