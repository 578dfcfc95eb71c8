"""Giving each class one spelling, from a taxonomy if there is one and from the files if not."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from robot_flywheel.episodes.outcome_words import OUTCOME_WORDS
from robot_flywheel.errors import InputError, choices
from robot_flywheel.labels.standalone.read import Entry, Warnings
from robot_flywheel.labels.taxonomy import CHOICES, TRACKS, Group, Taxonomy
from robot_flywheel.sheets.sheet import column_key

_GROUPS: dict[str, Group] = {**CHOICES, **{str(track): group for track, group in TRACKS.items()}}
_ABSTAINS = ("unsure", "unknown", "?")
_YES_OR_NO = {
    word: flag
    for flag, words in (("yes", "yes y true 1 x ✓ ✔"), ("no", "no n false 0"))
    for word in words.split()
}
_NUMBER = re.compile(r"[+-]?[0-9]{1,15}([.,][0-9]+)?([eE][+-]?[0-9]{1,2})?")
_MOST_CODES = 10
"""Whole numbers that take no more values than this are read as codes for classes."""
_MOST_COMPARED = 50


def respell(entries: Sequence[Entry], taxonomy: Taxonomy | None, log: Warnings) -> list[Entry]:
    """The same entries, with abstentions dropped and one spelling for each name and class."""
    used: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for name, text in [*entry.values.items(), *(s[:2] for s in entry.segments)]:
            used[name][text].append(entry)
    words = {name: _words(name, texts, taxonomy, log) for name, texts in used.items()}
    # People mark what is to be excluded, and leave the rest blank.
    blanks = {"exclude": "no"} if "exclude" in used else {}
    episodes = _commonest_spellings((entry.episode for entry in entries), str.casefold)
    annotators = _commonest_spellings((entry.annotator for entry in entries), str.casefold)
    return [
        replace(
            entry,
            episode=episodes[entry.episode],
            annotator=annotators[entry.annotator],
            values=blanks | {n: w for n, text in entry.values.items() if (w := words[n][text])},
            segments=[(t, words[t][x] or x, start, stop) for t, x, start, stop in entry.segments],
        )
        for entry in entries
    ]


def numbers(name: str, entries: Sequence[Entry]) -> dict[str, float] | None:
    """What each text in the field measures, or None if the field holds classes."""
    places = {entry.values[name]: entry.place for entry in entries if name in entry.values}
    figures = [text for text in places if _NUMBER.fullmatch(text)]
    read = {text: float(text.replace(",", ".")) for text in figures}
    whole = all(value.is_integer() for value in read.values())
    measured = not whole or len(set(read.values())) > _MOST_CODES
    if name != "onset" and not (measured and 2 * len(figures) > len(places)):
        return None
    # 1,200 may be a thousand or one; so may 1.200, where frames are counted.
    ambiguous = r"[+-]?[1-9]\d{0,2}" + ("[.,]" if name == "onset" else ",") + r"\d{3}"
    for text, place in places.items():
        if text not in read or re.fullmatch(ambiguous, text):
            raise InputError(
                f"{place}, {name}: {text[:80]!r} is not a plain number. Write it as 1200 or 1.2."
            )
    return {text: int(value) for text, value in read.items()} if whole else read


def _words(
    name: str, texts: dict[str, list[Entry]], taxonomy: Taxonomy | None, log: Warnings
) -> dict[str, str | None]:
    """What each text in one field stands for. None is no answer."""
    group = _GROUPS.get(name)
    if taxonomy and group and group in taxonomy.model_fields_set:
        return {text: _in_taxonomy(text, name, texts[text], taxonomy, log) for text in texts}
    abstains = (*_ABSTAINS, "none") if name == "onset" else _ABSTAINS
    keys = {text: _key(text) for text in texts if _key(text) not in abstains}
    spelt = _commonest_spellings((text for text in keys for _ in texts[text]), _key)
    spelt |= {text: key for text, key in keys.items() if _NUMBER.fullmatch(key)}
    coded = any(key.isdigit() and key not in OUTCOME_WORDS for key in keys.values())
    if name == "outcome" and (taxonomy or not coded):
        spelt |= {text: OUTCOME_WORDS[key] for text, key in keys.items() if key in OUTCOME_WORDS}
        for text, key in keys.items():
            if taxonomy and key not in OUTCOME_WORDS:
                raise _unknown(text, name, texts[text][0], dict.fromkeys(OUTCOME_WORDS.values()))
    elif name == "exclude" or _is_yes_or_no(set(keys.values())):
        spelt |= {text: _YES_OR_NO[key] for text, key in keys.items() if key in _YES_OR_NO}
    if any(name in entries[0].values for entries in texts.values()):
        _warn_of_typos(name, spelt, texts, log)
    return {text: spelt.get(text) for text in texts}


def _key(text: str) -> str:
    if _NUMBER.fullmatch(text):
        return re.sub(r"[.,]00?$", "", text)
    return column_key(text.rstrip(".") or text)


def _is_yes_or_no(keys: set[str]) -> bool:
    """Not so for 0 and 1, or x and y, which may be the names of classes."""
    return keys <= set(_YES_OR_NO) and bool(keys & {"yes", "no", "true", "false"})


def _commonest_spellings(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """Between spellings that are equally common, lower case wins."""
    counts = Counter(texts)
    ranked = sorted(counts, key=lambda text: (counts[text], text))
    best = {key(text): text for text in ranked}
    return {text: best[key(text)] for text in counts}


def _warn_of_typos(
    name: str, spelt: dict[str, str], texts: dict[str, list[Entry]], log: Warnings
) -> None:
    episodes: dict[str, list[str]] = defaultdict(list)
    for text, word in spelt.items():
        episodes[word] += [entry.episode for entry in texts[text]]
    for word in episodes if len(episodes) <= _MOST_COMPARED else ():
        commoner = [other for other in episodes if len(episodes[other]) > len(episodes[word])]
        near = get_close_matches(word, commoner, n=1, cutoff=0.85)
        if near and not any(letter.isdigit() for letter in word):
            message = f"In {name}, {word!r} counts as a class of its own. Is it {near[0]!r}?"
            log.add(message, episodes[word])


def _in_taxonomy(
    text: str, name: str, entries: list[Entry], taxonomy: Taxonomy, log: Warnings
) -> str | None:
    group = _GROUPS[name]
    known = {column_key(word): word for word in taxonomy.names(group, since=1)}
    word = known.get(_key(text))
    if word is None and _key(text) in (*_ABSTAINS, "none"):
        return None
    if word is None:
        raise _unknown(text, name, entries[0], known.values())
    today = word if word in taxonomy.classes(group) else taxonomy.follow(group, word, since=1)
    if isinstance(today, str):
        return today
    message = f"In {name}, {word!r} was split or removed in version {today}. Label it again."
    log.add(message, (entry.episode for entry in entries))
    return None


def _unknown(text: str, name: str, entry: Entry, valid: Collection[str]) -> InputError:
    return InputError(
        f"{entry.place}, {name}: {text[:80]!r} is not known. {choices(text[:80], valid)}"
    )
