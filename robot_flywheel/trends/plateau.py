"""What holds progress back: label quality, coverage, volume or the operators.

Each check is a rule of thumb that cites its figures. It gives None where the record cannot say.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, get_args

from pydantic import Field

from robot_flywheel.outcomes.rescue import Rescue
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.rates import Rate, exact_rate

Cause: TypeAlias = Literal["label quality", "coverage", "volume", "the operators"]

_NOTABLE = 0.1
"""The share of corrections held, or of failures in one kind, that is worth naming."""
_FEWEST_FAILURES = 5
_MISSED = 0.2
_DELIVERED = 0.8
_OVERFIT = 2.0
_BACKLOG = 3.0
_NAMED = 3


class PlateauSign(Frozen):
    cause: Cause
    check: str
    points: bool = Field(description="Whether the figures point to the cause.")
    figures: str


def agreement(
    field: str, alpha: float | None, least: float, pairs: str = "", counts: bool = True
) -> PlateauSign | None:
    """`pairs` is the share that agree. An alpha does not count if the labels hardly vary."""
    if alpha is None:
        return None
    check = f"agreement on {field}"
    if alpha < least and not counts:
        return _sign("label quality", check, False, f"{check} is {pairs} of pairs")
    figures = f"{check} is {alpha:z.2f}, where {least:g} is wanted"
    figures += f" ({pairs} of pairs agree)" if pairs else ""
    return _sign("label quality", check, alpha < least, figures)


def annotators_on_hold(
    paused: Sequence[str], annotators: int, held_labels: int
) -> PlateauSign | None:
    if not annotators:
        return None
    who = f" ({_some(paused)})" if paused else ""
    figures = (
        f"annotators on hold are {len(paused)} of {annotators}{who}, with {held_labels:,} labels "
        "kept out of training"
    )
    return _sign("label quality", "annotators on hold", bool(paused), figures)


def biased_corrections(held: int, delivered: int) -> PlateauSign | None:
    if not delivered:
        return None
    figures = f"{held:,} of {delivered:,} corrections were held as biased"
    return _sign("label quality", "biased corrections", held >= _NOTABLE * delivered, figures)


def neglected(
    kind: str, failures: Mapping[str, int], corrected: Mapping[str, int]
) -> PlateauSign | None:
    """Values of `kind` whose share of corrections is shown to be under half that of failures."""
    failed, mended = sum(failures.values()), sum(corrected.values())
    if failed < _FEWEST_FAILURES or not mended:
        return None
    found = [
        f"{kind} {name} has {count:,} of {failed:,} failures and "
        f"{corrected.get(name, 0):,} of {mended:,} corrections"
        for name, count in Counter(failures).most_common()
        if count >= max(_FEWEST_FAILURES, _NOTABLE * failed)
        and (share := exact_rate(count, failed))
        and corrected.get(name, 0) / mended < share.low / 2
    ]
    even = f"no {kind} is short of corrections, in {failed:,} failures and {mended:,} corrections"
    return _sign("coverage", f"corrections by {kind}", bool(found), _some(found) or even)


def thin_and_failing(
    kind: str, thin: Sequence[str], episodes: Mapping[str, int], failures: Mapping[str, int]
) -> PlateauSign | None:
    """Thinly covered values that fail more often than the rest. `episodes` have known outcomes."""
    total, failed, found = sum(episodes.values()), sum(failures.values()), []
    if not thin or not failed:
        return None
    for name in thin:
        bad, n = failures.get(name, 0), episodes.get(name, 0)
        own, rest = exact_rate(bad, n), exact_rate(failed - bad, total - n)
        if own and rest and bad >= _FEWEST_FAILURES and own.low > rest.high:
            found.append(
                f"{kind} {name} is thinly covered and fails in {bad:,} of {n:,} episodes, "
                f"against {rest.value:.0%} of the rest"
            )
    harmless = f"thinly covered {kind} {_some(thin)} is not shown to fail more than the rest"
    return _sign("coverage", f"thin {kind}", bool(found), _some(found) or harmless)


def missed_failures(missed: Rate | None) -> PlateauSign | None:
    if missed is None:
        return None
    figures = (
        f"triage missed {missed.value:.0%} ({missed.low:.0%} to {missed.high:.0%}) of the "
        f"audit's {missed.n:,} failures"
    )
    return _sign("coverage", "missed failures", missed.low > _MISSED, figures)


def new_modes(new: Mapping[str, int], failures: int) -> PlateauSign | None:
    """`new` counts the failures of modes that no earlier cycle saw, or that have no name."""
    if failures < _FEWEST_FAILURES:
        return None
    count, names = sum(new.values()), f" ({_some(sorted(new))})" if new else ""
    figures = f"{count:,} of {failures:,} labelled failures are of a new mode{names}"
    points = count >= max(_FEWEST_FAILURES, _NOTABLE * failures)
    return _sign("coverage", "new failure modes", points, figures)


def delivered(what: str, given: int, asked: int) -> PlateauSign | None:
    if not asked:
        return None
    figures = f"{given:,} {what} came back, of {asked:,} asked for"
    return _sign("volume", f"{what} delivered", given < _DELIVERED * asked, figures)


def backlog(failures: int, asked: int) -> PlateauSign | None:
    if not failures:
        return None
    figures = f"{asked:,} corrections were asked for, against {failures:,} known failures"
    points = failures >= _FEWEST_FAILURES and failures > _BACKLOG * asked
    return _sign("volume", "correction budget", points, figures)


def overfit(training: float | None, validation: float | None) -> PlateauSign | None:
    """Both losses must be on real frames alone."""
    if training is None or validation is None:
        return None
    figures = f"validation loss is {validation:.3g}, against {training:.3g} in training"
    return _sign("volume", "overfitting", validation > _OVERFIT * training, figures)


def against_control(
    candidate: float, control: float, harmed: bool, helped: bool
) -> list[PlateauSign]:
    """Holdout errors with and without a cycle's data, and what the control check made of them.

    Data that does harm is suspect. If it still helps, more of it should.
    """
    effect = "did harm" if harmed else "still helps" if helped else "is not shown to help"
    figures = (
        f"the latest data {effect}, with a holdout error of {candidate:.3f} against "
        f"{control:.3f} without it"
    )
    return [
        _sign("label quality", "harm from new data", harmed, figures),
        _sign("volume", "gain from new data", helped and not harmed, figures),
    ]


def with_operators(signs: Sequence[PlateauSign], limit: Rescue) -> list[PlateauSign]:
    """Less the signs that corrections are too few, since more of them would not help."""
    kept = [one for one in signs if not (one.points and _asks_for_corrections(one))]
    return [*kept, _sign("the operators", "success of corrections", True, limit.describe())]


def _asks_for_corrections(sign: PlateauSign) -> bool:
    return sign.cause != "label quality" and sign.check.startswith("correction")


def weigh(signs: Sequence[PlateauSign]) -> str:
    """The causes with something against them, most signs first, and then the others."""
    checked = {sign.cause for sign in signs}
    # The operators have a sign only if they are the limit.
    causes = [one for one in get_args(Cause) if one != "the operators" or one in checked]
    found = {c: [s.figures for s in signs if s.cause == c and s.points] for c in causes}
    sentences = [
        f"Pointing to {cause}: {'; '.join(found[cause])}."
        for cause in sorted(causes, key=lambda cause: -len(found[cause]))
        if found[cause]
    ]
    if clear := [cause for cause in causes if cause in checked and not found[cause]]:
        sentences.append(f"No check points to {_either(clear)}.")
    if unknown := [cause for cause in causes if cause not in checked]:
        sentences.append(f"The record holds no evidence on {_either(unknown)}.")
    if len(clear) == len(causes):
        sentences.append("Look at what the policy can sense, its size, and the hardware.")
    return " ".join(sentences)


def _sign(cause: Cause, check: str, points: bool, figures: str) -> PlateauSign:
    return PlateauSign(cause=cause, check=check, points=points, figures=figures)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _either(causes: Iterable[str]) -> str:
    *first, last = causes
    return f"{', '.join(first)} or {last}" if first else last
