"""How closely a policy follows what people did, on episodes that it never trained on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.episodes.policy import TASK, Decision, Policy
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.schema import Frozen


def replay(policy: Policy, episodes: Sequence[Episode]) -> list[Decision]:
    """What the policy would have decided in each recorded frame: (T, n) and (T,) an episode."""
    lengths = np.array([len(episode) for episode in episodes])
    starts = np.cumsum(lengths) - lengths
    channels = {
        key: np.concatenate([episode.observations[key] for episode in episodes])
        for key in episodes[0].observations
        if all(key in episode.observations for episode in episodes)  # some may have extra ones
    }
    tasks = np.concatenate([_tasks_by_frame(episode) for episode in episodes])
    actions = np.zeros((lengths.sum(), episodes[0].action.shape[1]), np.float32)
    confidence = np.zeros(lengths.sum(), np.float32)
    policy.reset(np.ones(len(episodes), bool))
    for step in range(lengths.max()):
        rows, going = starts + np.minimum(step, lengths - 1), step < lengths
        given = {key: values[rows] for key, values in channels.items()}
        decision = policy.act(given | {TASK: tasks[rows].astype(str)})
        actions[rows[going]], confidence[rows[going]] = (part[going] for part in decision[:2])
    return list(map(Decision, np.split(actions, starts[1:]), np.split(confidence, starts[1:])))


def _tasks_by_frame(episode: Episode) -> NDArray[np.object_]:
    """(T,) as references, since an array of str would hold the whole text for every frame."""
    tasks = np.full(len(episode), "", object)
    for first, text in sorted(episode.tasks.items()):
        tasks[first:] = text or ""
    return tasks


class Errors(NamedTuple):
    """(N, n): by episode and element of the action."""

    rms: Floats
    signed: Floats
    """The mean of what the policy gives less what the person gave."""

    @property
    def overall(self) -> Floats:
        return np.sqrt(np.mean(self.rms**2, axis=1))


class Holdout(NamedTuple):
    """Errors are in units of `scale`. An `error_of` gives one root mean square an episode, (N,)."""

    episodes: Sequence[Episode]
    scored: Sequence[Mask]
    """For each episode, the frames in which a person drove well."""
    scale: Floats
    """(n,) the spread of each action."""
    lead: int = 0
    """A policy that allows for latency may send a person's action up to so many frames early."""

    def error_of(self, policy: Policy) -> Floats:
        return self.of_guesses([one.action for one in replay(policy, self.episodes)]).overall

    def error_of_repeating(self) -> Floats:
        """Repeat the last recorded action. Hard to beat offline, and useless on a robot."""
        last = [np.vstack([episode.action[:1], episode.action[:-1]]) for episode in self.episodes]
        return self.of_guesses(last).overall

    def of_guesses(self, predicted: Sequence[Floats]) -> Errors:
        misses = [
            ((guess - self._nearest(guess, episode.action)) / self.scale)[frames]
            for guess, episode, frames in zip(predicted, self.episodes, self.scored, strict=True)
        ]
        return Errors(
            rms=np.sqrt([np.mean(miss**2, axis=0) for miss in misses]),
            signed=np.array([miss.mean(axis=0) for miss in misses]),
        )

    def _nearest(self, guess: Floats, action: Floats) -> Floats:
        ahead = np.arange(len(action)) + np.arange(self.lead + 1)[:, None]
        coming = action[np.minimum(ahead, len(action) - 1)]
        return np.asarray(np.clip(guess, coming.min(axis=0), coming.max(axis=0)))


class ErrorDifference(Frozen):
    """Mean errors over some episodes. None is an error that is not a number."""

    name: str
    episodes: int
    candidate: float | None
    reference: float | None
    p_value: float | None
    """None if it was not tested."""
    worse: bool


class ErrorDifferences(Frozen):
    whole: ErrorDifference
    parts: tuple[ErrorDifference, ...]
    """Each element of the action, and each slice."""
    tested: int
    """How many different parts shared alpha."""
    biases: tuple[ErrorDifference, ...]
    """Mean signed errors, of the elements in which the two policies differ on average."""

    @property
    def worse(self) -> bool:
        return self.whole.worse or any(gap.worse for gap in (*self.parts, *self.biases))


def spread_of(actions: Floats) -> Floats:
    """(n,) standard deviations of (N, n). An element that never moves counts in its own unit."""
    spread = actions.std(axis=0, dtype=float)
    return np.where(spread > 1e-6, spread, 1)


def compare_errors(
    errors: Errors,
    reference: Errors,
    elements: Sequence[str],
    slices: Mapping[str, Mask],
    settings: HoldoutSettings,
) -> ErrorDifferences:
    """Test the errors as a whole, then by element and slice with Bonferroni's correction.

    An average over the elements would hide a fault in one of them, such as too hard a grip.
    """
    ours, theirs = errors.overall, reference.overall
    parts = {
        f"action: {name}": (errors.rms[:, i], reference.rms[:, i])
        for i, name in enumerate(elements)
    }
    parts |= {name: (ours[rows], theirs[rows]) for name, rows in slices.items()}
    large = {name for name in parts if len(parts[name][0]) >= settings.min_slice_episodes}
    # Two names for the same episodes are one test.
    tested = len({slices[name].tobytes() if name in slices else name for name in large})
    each = settings.alpha / max(tested, 1)
    return ErrorDifferences(
        whole=_difference("all", ours, theirs, settings.margin, settings.alpha),
        parts=[
            _difference(name, *pair, settings.slice_margin, each if name in large else None)
            for name, pair in parts.items()
        ],
        tested=tested,
        biases=_biases(errors, reference, elements, settings),
    )


def _biases(
    errors: Errors, reference: Errors, elements: Sequence[str], settings: HoldoutSettings
) -> list[ErrorDifference]:
    """Test each action element that has shifted, for a shift away from the operators' actions.

    That is the case if the midpoint of the two policies lies past the operators' action. A few
    episodes can show this, long before they show a larger root-mean-square error.
    """
    shift = (errors.signed - reference.signed).mean(axis=0)
    moved = [i for i in range(len(elements)) if settings.min_shift <= abs(shift[i]) < np.inf]
    if len(errors.signed) < settings.min_slice_episodes:
        return []
    biases = []
    for i in moved:
        ours, theirs = errors.signed[:, i], reference.signed[:, i]
        p_value = _p_value(np.sign(shift[i]) * ours, -np.sign(shift[i]) * theirs, 0)
        biases.append(
            ErrorDifference(
                name=elements[i],
                episodes=len(ours),
                candidate=ours.mean(),
                reference=theirs.mean(),
                p_value=p_value,
                worse=p_value < settings.alpha / len(moved),
            )
        )
    return biases


def shown_worse(errors: Floats, reference: Floats, margin: float, alpha: float = 0.05) -> bool:
    return _p_value(errors, reference, margin) < alpha


def _p_value(errors: Floats, reference: Floats, margin: float) -> float:
    """A one-sided paired t test that `errors` exceed `reference` by the share `margin`.

    An error that is not a number is worse, and one episode shows nothing.
    """
    if not np.isfinite(errors).all():
        return 0.0
    excess = errors - (1 + margin) * reference
    if len(excess) < 2 or not np.isfinite(excess).all():
        return 1.0
    if not (standard_error := excess.std(ddof=1) / np.sqrt(len(excess))):
        return float(excess.mean() <= 0)
    return float(stdtr(len(excess) - 1, -excess.mean() / standard_error))


def _difference(
    name: str, errors: Floats, reference: Floats, margin: float, alpha: float | None
) -> ErrorDifference:
    ours, theirs = (
        each.mean() if np.isfinite(each).all() else None for each in (errors, reference)
    )
    p_value = _p_value(errors, reference, margin)
    return ErrorDifference(
        name=name,
        episodes=len(errors),
        candidate=ours,
        reference=theirs,
        p_value=None if alpha is None else p_value,
        worse=alpha is not None and p_value < alpha,
    )
