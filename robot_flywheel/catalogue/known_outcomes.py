"""How far an outcome that no annotator gave can be relied on, going by the audits so far."""

from typing import Literal, NamedTuple, TypeAlias

import pandas as pd
from scipy.special import bdtrc

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.outcomes.success import END_OF_LINE, ROBOT

Claim: TypeAlias = Literal["logged outcomes", "demonstrations"]
"""What is taken on trust. A demonstration is taken to have succeeded, unless its log says not."""

_RECENT = 40
"""Audit items. Older ones are forgotten, so a log that has been mended is trusted again."""
_ANNOTATOR_ERROR = _CHANCE = 0.05


class Disagreement(NamedTuple):
    wrong: int
    audited: int

    @property
    def is_frequent(self) -> bool:
        """More than annotators' own errors explain: 2 of 5, 3 of 16, or 5 of 40."""
        return self.wrong > 1 and bdtrc(self.wrong - 1, self.audited, _ANNOTATOR_ERROR) < _CHANCE


def doubted(data: ProjectData) -> dict[Claim, Disagreement]:
    """The claims that audits have often shown to be wrong."""
    table, labels = data.catalogue.table, data.consensus
    wrong: dict[Claim, list[bool]] = {"logged outcomes": [], "demonstrations": []}
    for name in dict.fromkeys(pick.episode for pick in data.picks() if pick.kind == "audit"):
        if name not in labels or labels[name].outcome == "unknown" or name in data.measured:
            continue
        flag, good = table["reported_success"][name], labels[name].outcome != "failure"
        if table["purpose"][name] == "demonstration":
            wrong["demonstrations"].append(good != (flag is pd.NA or bool(flag)))
        elif flag is not pd.NA:
            wrong["logged outcomes"].append(good != bool(flag))
    found = {c: Disagreement(sum(w[-_RECENT:]), len(w[-_RECENT:])) for c, w in wrong.items()}
    return {claim: one for claim, one in found.items() if one.is_frequent}


def vouched_for(data: ProjectData, up_to: int | None = None) -> dict[str, Consensus]:
    """Known successes that triage picked and did not send to people. They train as if labelled.

    So a cycle adds no more of the policy's own driving than its label budget.
    """
    picks = [one for one in data.picks(up_to) if not one.label and one.kind != "similar"]
    if not picks:
        return {}
    sources = [END_OF_LINE] if "logged outcomes" in doubted(data) else [END_OF_LINE, ROBOT]
    outcomes = data.outcomes.loc[[pick.episode for pick in picks]]
    good = outcomes["source"].isin(sources) & outcomes["success"].fillna(False)
    return dict.fromkeys(outcomes.index[good], Consensus("success", None, None, False))
