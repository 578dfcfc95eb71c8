"""Whether each episode succeeded, and from which source. Every success figure starts here."""

from collections.abc import Collection, Mapping

import pandas as pd

from robot_flywheel.episodes.episode import Mask

TAKEOVER, END_OF_LINE, LABEL, ROBOT = "takeover", "end-of-line result", "label", "robot's flag"
MEASURED = (TAKEOVER, END_OF_LINE)
"""The sources that a level or a verdict rests on. Labels are of episodes that triage picked for
looking bad, and the robot's flag misses some failures."""


def episode_outcomes(
    table: pd.DataFrame, end_of_line: Mapping[str, bool], labelled: Mapping[str, bool]
) -> pd.DataFrame:
    """For each row of the catalogue, `success` and its `source`. Both are empty if nobody knows.

    It is the policy's success, so an attempt that a person took over failed, however it ended.
    """
    taken_over = table["takeover_frames"].gt(0) & table["purpose"].ne("demonstration")
    by_trust = {
        TAKEOVER: pd.Series(False, table.index[taken_over]),
        END_OF_LINE: end_of_line,
        LABEL: labelled,
        ROBOT: table["reported_success"],
    }
    success = pd.Series(pd.NA, table.index, dtype="boolean")
    source = pd.Series(pd.NA, table.index, dtype="string")
    for name, said in by_trust.items():
        given = pd.Series(said, dtype="boolean").reindex(table.index)
        source = source.mask(success.isna() & given.notna(), name)
        success = success.fillna(given)
    return pd.DataFrame({"success": success, "source": source})


def whole_attempts(table: pd.DataFrame) -> pd.Series:
    """The catalogue's episodes that count towards a rate.

    An unsplit one may hold many attempts. A recording of nothing but corrections leaves out every
    attempt that went well, unless a robot that was running a release timed each.
    """
    drove_itself = table["takeover_frames"] < table["frames"]
    on_the_line = table["release"].notna() & table["started_at"].notna()
    mixed = drove_itself.groupby(table["recording"]).transform("any")
    return ~table["unsplit"] & table["purpose"].ne("simulated") & (mixed | on_the_line)


def among(episodes: pd.Index, ids: Collection[str]) -> Mask:
    """`episodes.isin(ids)`. On Arrow strings, pandas converts every id by itself, which is slow."""
    return episodes.astype(object).isin(ids)


def results_reached(rows: pd.DataFrame, checked: Collection[str]) -> Mask:
    """Of `rows`, in time order, those up to each robot's last that has an end-of-line result.

    The rest may yet get one. Counting only their takeovers, which are known at once, would make
    every late sheet look like a run of failures.
    """
    robots = rows["robot"].astype("string").fillna("")
    judged = pd.Series(among(rows.index, checked), rows.index)
    return judged[::-1].groupby(robots).cummax()[::-1].to_numpy(bool)
