"""Which instructions are tasks that recur, and which are free text or strays."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_FEW_TASKS = 12
_LEAST_SHARE, _LEAST_SHARE_OF_MANY, _LEAST_EPISODES_OF_MANY = 0.01, 0.04, 3
_LONGEST_IN_METRIC = 60
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def task_key(text: str | None) -> str:
    """The same for instructions that differ only in case, spaces, or what an editor changes."""
    plain = unicodedata.normalize("NFKC", text or "").translate(_STRAIGHT_QUOTES)
    return " ".join(plain.casefold().split())


def usual_tasks(tasks: Iterable[str | None]) -> list[str]:
    """From each episode's instruction, those worth a test of their own. Commonest first.

    Free text repeats by chance, so among many instructions it takes more episodes to count.
    """
    spellings = Counter(text for text in tasks if text and text.strip())
    counts, texts = Counter[str](), dict[str, str]()
    for text, count in spellings.most_common():
        counts[texts.setdefault(task_key(text), text)] += count
    total, alone = counts.total(), sum(count == 1 for count in counts.values())
    least = _LEAST_SHARE * total
    if len(counts) > _FEW_TASKS or 2 * alone > total:
        least = max(_LEAST_SHARE_OF_MANY * total, _LEAST_EPISODES_OF_MANY)
    return [text for text, count in counts.most_common() if count >= least]


def metric_name(task: str) -> str:
    """A name that MLflow takes. If that loses any of the text, a digest keeps it distinct."""
    key = task_key(task)
    name = "_".join(re.findall(r"[^\W_]+", key))[:_LONGEST_IN_METRIC]
    if name.replace("_", " ") == key:
        return name
    return f"{name}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:6]}".lstrip("-")
