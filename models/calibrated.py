"""Whether the calibrated simulator trains the candidate.

It passes for the site, so where it lacks the cause of a failure it contradicts the corrections.
Predicting the site's motion well does not rule that out. So the candidate is trained both ways and
compared with people. A few episodes settle only a clear difference: a close one goes by whether the
simulator reproduces the site's failures.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from robot_flywheel.catalogue.splits import is_correction
from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.trainer import Trainer
from robot_flywheel.models.validation import Exemplars
from robot_flywheel.robot.adapter import AdapterError
from robot_flywheel.training_set.build import TrainingSet

Made = TypeVar("Made")
_LENT_ONE_IN = 4
_CLOSE = 0.1
"""A share of the error."""


class Choice(NamedTuple, Generic[Made]):
    training_set: TrainingSet
    made: Made | None = None
    """If choosing took training."""
    reason: str = ""
    figures: Mapping[str, float] = {}


def choose(
    trainer: Trainer,
    training_set: TrainingSet,
    train: Callable[[Sequence[TrainingSet]], Sequence[Made]],
    policy_of: Callable[[Made], AbstractContextManager[Policy]],
) -> Choice[Made]:
    """The training set, with whatever its calibrated simulator is to give."""
    settings, without = trainer.settings, training_set.without_calibrated()
    if settled := _by_rule(trainer, training_set):
        return Choice(settled.training_set, None, settled.reason, settled.figures)
    theirs = None
    try:
        human, lent = _judges(training_set, settings)
        trainer.check_repeatable()
        if not training_set.calibrated:
            return Choice(without)
        real = training_set.real.where(lambda one: one.episode.id not in lent)
        sets = [replace(one, real=real) if lent else one for one in (training_set, without)]
        made = train(sets)
        ours, theirs = (None, None) if lent else made
        with policy_of(made[0]) as one, policy_of(made[1]) as other:
            agreement = human.compare(one, other)
    except (Unsupported, AdapterError) as cause:
        reason = f"The calibrated simulator is left out, since it cannot be validated. {cause}"
        return Choice(without, theirs, reason, {"calibrated_simulator_used": 0})

    (error, other_error), episodes = agreement.errors, len(human.frames.episodes)
    worse, calibration = agreement.worse_in, training_set.data.calibration
    found = calibration.reproduction if calibration else None
    used = agreement.closer(0 if found is None else _CLOSE if found.holds else -_CLOSE)
    reason = (
        f"The calibrated simulator is {'used' if used else 'left out'}: on {episodes} "
        f"{'corrections set aside for it' if lent else 'validation episodes'} the error is "
        f"{error:.3f} with it and {other_error:.3f} without"
        + (f", and clearly worse with it for {', '.join(worse)}." if worse else ".")
        + (f" {found.describe()}" if found else "")
    )
    figures = {
        "calibrated_simulator_used": int(used),
        "calibrated_simulator_episodes": episodes,
        "error_with_calibrated_simulator": error,
        "error_without_calibrated_simulator": other_error,
    }
    chosen = (training_set, ours) if used else (without, theirs)
    return Choice(*chosen, reason, {k: x for k, x in figures.items() if x < float("inf")})


def _by_rule(trainer: Trainer, training_set: TrainingSet) -> Choice[None] | None:
    """None if it takes training both ways."""
    real, external = training_set.real, trainer.makes == "outside"
    explored = training_set.real_fraction > 0 and _explored_lately(training_set, trainer.cycle)
    if explored and external:
        reason = "No simulator is used: an external policy would take it for the explored site."
        figures = {"calibrated_simulator_used": 0} if training_set.calibrated_share else {}
        return Choice(training_set.simulating_only(training_set.recorded), None, reason, figures)
    if (real and training_set.real_fraction == 1) or not training_set.calibrated_share:
        return Choice(training_set.without_calibrated())
    driven = any(one.episode.takeover.any() for one in real)
    if not external and training_set.latency_matters():
        # Operators' commands come late too, so their actions cannot judge it.
        if driven and not training_set.is_adapted:  # its own episodes would teach it to overshoot
            training_set = training_set.without_real("improved")
        return _used(training_set, ", to allow for the site's latency")
    if explored and (training_set.is_adapted or not driven):
        return _left_out(training_set, "exploring the site teaches more")
    if external and not trainer.project.settings.outside.control:
        if not training_set.calibrated:
            return Choice(training_set.without_calibrated())
        why = "an external policy cannot tell the plain one from the site"
        return _used(training_set.only_calibrated(), f" in place of the plain one, since {why}")
    if not (real and Exemplars.of(training_set.data, "training", trainer.settings)):
        return _used(training_set, ": there is no correction for it to contradict")
    return None


def _explored_lately(training_set: TrainingSet, cycle: int) -> bool:
    """What was found in earlier cycles still trains, but knows nothing of a new product."""
    if not (found := [one.episode for one in training_set.real if one.reason == "improved"]):
        return False
    explored = [one.id for one in found if one.origin.perturbation]
    return bool(training_set.data.catalogue.table["cycle"][explored].eq(cycle).any())


def _used(training_set: TrainingSet, why: str) -> Choice[None]:
    figures = {"calibrated_simulator_used": 1}
    return Choice(training_set, None, f"The calibrated simulator is used{why}.", figures)


def _left_out(training_set: TrainingSet, why: str) -> Choice[None]:
    reason = f"The calibrated simulator is left out: {why}."
    return Choice(training_set.without_calibrated(), None, reason, {"calibrated_simulator_used": 0})


def _judges(training_set: TrainingSet, settings: Settings) -> tuple[Exemplars, set[str]]:
    """The frames that decide, and the training episodes among them.

    Demonstrations cannot show whether it contradicts the corrections. Scarce corrections all
    train, so some are lent for the comparison, and the candidate is then trained on all.
    """
    data = training_set.data
    taught, checked = (data.catalogue.view(one) for one in ("training", "validation"))
    corrections = taught.table[is_correction(taught.table)]
    if corrections.empty or is_correction(checked.table).any():
        lent, human = set[str](), Exemplars.of(data, "validation", settings)
    else:
        some = replace(taught, table=corrections.iloc[_LENT_ONE_IN - 1 :: _LENT_ONE_IN])
        lent = set(some.table.index)
        human = Exemplars.of(data._replace(catalogue=some), "training", settings)
    if human is None:
        raise Unsupported(f"That needs a validation correction, or {_LENT_ONE_IN} to train on.")
    return human, lent
