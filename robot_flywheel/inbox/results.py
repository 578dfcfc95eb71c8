"""The outcomes inbox: end-of-line results and trial outcomes, and the rows that fit nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.evaluation.trials import TrialRow, merge, read_trials
from robot_flywheel.inbox.deliveries import InboxScan
from robot_flywheel.inbox.sheet_order import Claim, Sheet, new_sheets
from robot_flywheel.outcomes.line_results import LineResult, is_trial_sheet, read_line_results
from robot_flywheel.outcomes.matching import LeftOut, Matcher
from robot_flywheel.store.base import Store

_NAMED = 3
_ADVICE: dict[LeftOut, str] = {
    "no episode": "fit no production episode. They count once their recording comes; if it has, "
    "check the columns episode, robot and recording",
    "several episodes": "fit several episodes, so count for none. Add a column recording, robot "
    "or time to the sheet",
    "no attempt": "are for demonstrations, or for episodes that are unsplit or all by hand, "
    "which give no success rate",
}


class Trial(NamedTuple):
    plan: str
    place: int | None
    """In its sheet, which is how a trial with no scene is known."""
    row: TrialRow


OutcomeRow: TypeAlias = LineResult | Trial


def outcome_sheets(scan: InboxScan, project_data: ProjectData) -> list[Sheet[OutcomeRow]]:
    matcher = cache(lambda: Matcher(project_data.catalogue.table))

    def parse(data: bytes, name: str) -> Sequence[OutcomeRow]:
        if not is_trial_sheet(data, name):
            return read_line_results(data, name)
        plan, rows = read_trials(data, name, project_data.plans)
        unnamed = any(row.scene is None for row in rows)
        return [Trial(plan, n if unnamed else None, row) for n, row in enumerate(rows, 1)]

    def claim(row: OutcomeRow) -> Claim:
        if isinstance(row, Trial):
            name = f"trial {row.place}" if row.place else f"a trial in the scene {row.row.scene}"
            return (name, row.plan, row.row.policy), row.row.success
        if len(fits := matcher()(row)) == 1:
            return (
                f"episode {project_data.catalogue.table['name'][fits[0]]}",
                fits[0],
            ), row.success
        name = f"episode {row.episode or row.time} (if that is two attempts, name their recordings)"
        return (name, row.robot, row.recording, row.time), row.success

    def stored() -> set[OutcomeRow]:
        return {one.as_written for one in project_data.line_results}

    return new_sheets(scan, parse, claim, stored)


def trials_after(
    data: ProjectData, sheets: Iterable[Sheet[OutcomeRow]]
) -> dict[str, list[TrialRow]]:
    """The outcomes so far of each plan that the sheets have news of."""
    trials: dict[str, list[TrialRow]] = {}
    for sheet in sheets:
        if news := [one for one in sheet.news if isinstance(one, Trial)]:
            plan, rows = news[0].plan, [one.row for one in news]
            old = trials.get(plan, data.trial_rows(plan))
            if news[0].place:  # the rows that are no news keep their places
                given = {one.place: one.row for one in news}
                every = [one for one in sheet.rows if isinstance(one, Trial)]
                kept = [*old, *(one.row for one in every[len(old) :])]
                rows = [given.get(n, row) for n, row in enumerate(kept[: len(every)], 1)]
            trials[plan] = merge(old, rows)
    return trials


def results_after(
    stored: Iterable[LineResult], sheets: Iterable[Sheet[OutcomeRow]]
) -> list[LineResult]:
    """Oldest first. A sheet that is written over, as a daily export may be, loses no row."""
    kept = {one.as_written: one for one in stored}
    for sheet in sheets:
        for gone in sheet.stale.difference(sheet.rows):
            if isinstance(gone, LineResult) and gone in kept and kept[gone].sheet == sheet.key:
                kept[gone] = kept[gone]._replace(sheet=None)
                if gone in sheet.truncated:
                    del kept[gone]
        for row in sheet.rows:
            if isinstance(row, LineResult):
                earlier = kept.get(row) if row in sheet.stale else kept.pop(row, None)
                kept[row] = (earlier or row)._replace(sheet=sheet.key)
    return list(kept.values())


def unmatched_rows(data: ProjectData, store: Store, sheets: Iterable[str]) -> list[str]:
    """A sentence for each kind of row that counts for nothing, in each of `sheets`."""
    groups, present = defaultdict(list), set(sheets)
    for result, why in data.end_of_line.left_out.items():
        if result.sheet in present:
            groups[str(result.sheet), why].append(result.episode or str(result.time))
    return [
        f"{len(rows):,} results in {store.locate(sheet)} "
        f"({', '.join(rows[:_NAMED])}{', ...' * (len(rows) > _NAMED)}) {_ADVICE[why]}."
        for (sheet, why), rows in sorted(groups.items())
    ]
