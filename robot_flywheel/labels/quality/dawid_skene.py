"""Consensus that weighs each annotator by their own confusion matrix (Dawid and Skene, 1979).

crowd-kit's is as accurate and at least ten times slower, by `benchmarks/labels.py`.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=Hashable)

_MOST_CLASSES = 50
"""Past this, the matrices hold more cells than any team has labels, so votes are just counted."""
_PRIOR_LABELS = 4.0
"""How many labels' worth of weight pulls each row of a matrix to the annotator's mean accuracy."""
_PRIOR_ACCURACY = 0.8
_MOST_ROUNDS = 100
_CONVERGED = 1e-3
_TIE = 1e-9


def dawid_skene(votes: Iterable[tuple[str, str, T]], known: Mapping[str, T]) -> dict[str, T | None]:
    """Each episode's likeliest class, or None for a tie, from (episode, annotator, class) votes.

    `known` answers stand, and teach the model who is right. So does a unanimous vote: a lone
    label says nothing of its annotator's errors, and a fit would only bend it to the common class.
    """
    cast = list(votes)
    given = defaultdict(list)
    for episode, _, value in cast:
        given[episode].append(value)
    answers: dict[str, T | None] = {episode: values[0] for episode, values in given.items()}
    split = [e for e, values in given.items() if len(set(values)) > 1 and e not in known]
    if split:
        compared = [vote for vote in cast if len(given[vote[0]]) > 1 or vote[0] in known]
        if len({value for _, _, value in compared}) > _MOST_CLASSES:
            answers |= {episode: commonest(given[episode]) for episode in split}
        else:
            fitted = _likeliest(compared, known)
            answers |= {episode: fitted[episode] for episode in split}
    return answers | dict(known)


def commonest(votes: Iterable[T]) -> T | None:
    """None if there is no vote, or a tie for first place."""
    top = Counter(votes).most_common(2)
    return top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None


def _likeliest(votes: Sequence[tuple[str, str, T]], known: Mapping[str, T]) -> dict[str, T | None]:
    episodes, episode = _coded([vote[0] for vote in votes])
    _, annotator = _coded([vote[1] for vote in votes])
    fixed = [row for row, name in enumerate(episodes) if name in known]
    classes, coded = _coded([vote[2] for vote in votes] + [known[episodes[row]] for row in fixed])
    ruled_out = np.zeros((len(classes), len(episodes)))
    ruled_out[:, fixed] = -np.inf
    ruled_out[coded[len(votes) :], fixed] = 0
    belief = _fit(episode, annotator, coded[: len(votes)], ruled_out)
    second, first = np.sort(belief, axis=0)[-2:]
    decided = zip(episodes, belief.argmax(0).tolist(), (first - second).tolist(), strict=True)
    return {name: classes[best] if lead > _TIE else None for name, best, lead in decided}


def _coded(values: Sequence[T]) -> tuple[list[T], NDArray[np.intp]]:
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return list(codes), np.array([codes[value] for value in values], dtype=np.intp)


def _fit(
    episode: NDArray[np.intp],
    annotator: NDArray[np.intp],
    said: NDArray[np.intp],
    ruled_out: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Expectation-maximisation from the shares of the vote: (classes, episodes) probabilities."""
    from scipy.special import softmax  # slow to load

    classes, episodes = ruled_out.shape
    cell, cells = annotator * classes + said, (int(annotator.max()) + 1) * classes
    tally = np.bincount(said * episodes + episode, minlength=ruled_out.size)
    belief = softmax(np.log(tally.reshape(classes, episodes) + _TIE) + ruled_out, axis=0)
    for _ in range(_MOST_ROUNDS):
        counts = np.stack([np.bincount(cell, row[episode], cells) for row in belief], dtype=float)
        confusion = _smoothed(counts.reshape(classes, -1, classes)).reshape(classes, cells)
        evidence = np.stack([np.bincount(episode, row[cell]) for row in np.log(confusion)])
        prevalence = belief.sum(axis=1, keepdims=True) + _PRIOR_LABELS
        before, belief = belief, softmax(evidence + np.log(prevalence) + ruled_out, axis=0)
        if np.abs(belief - before).max() < _CONVERGED:
            break
    return np.asarray(belief)


def _smoothed(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Counts of (true class, annotator, class said), as probabilities of the class said."""
    right = np.einsum("kak->a", counts) + _PRIOR_LABELS * _PRIOR_ACCURACY
    accuracy = (right / (counts.sum(axis=(0, 2)) + _PRIOR_LABELS))[None, :, None]
    same = np.eye(len(counts), dtype=bool)[:, None, :]
    padded = counts + _PRIOR_LABELS * np.where(same, accuracy, (1 - accuracy) / (len(counts) - 1))
    return np.asarray(padded / padded.sum(axis=2, keepdims=True))
