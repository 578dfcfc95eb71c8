"""Sidecars and video that arrive after their recording was read.

Both are optional, so no look at a folder can tell a finished copy from one that has yet to bring
them. Instead of waiting, intake takes what is whole, and mends the catalogue when more comes.
"""

import json
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.settings import Settings


def with_videos(catalogue: Catalogue, root: str, episodes: Iterable[Episode]) -> Catalogue:
    """The episodes that came from the recording `root` get the video that it has now."""
    table = catalogue.table.copy()
    found = {one.id: json.dumps(one.videos, sort_keys=True) for one in episodes if one.videos}
    own = table.index[table["recording"].eq(root) & table.index.isin(found)]
    table.loc[own, "videos"] = [found[id_] for id_ in own]
    return replace(catalogue, table=table)


def with_origins(
    catalogue: Catalogue, root: str, episodes: Iterable[Episode], settings: Settings
) -> Catalogue:
    """The episodes that came from `root` are catalogued afresh, each in its old row.

    They keep their cycle and split, except that one that turns out to be a trial is held out.
    """
    table = catalogue.table
    own = table.index[table["recording"].eq(root)]
    afresh = replace(catalogue, table=table.drop(own)).add(
        [(root, (one for one in episodes if one.id in own))],
        cycle=0,
        purpose=settings.collect.purpose,
        splits=settings.collect.splits,
    )
    rows = afresh.table[afresh.table.index.isin(own)].copy()
    old, trial = table.loc[rows.index], rows["purpose"].eq("trial")
    rows["cycle"] = old["cycle"]
    for column in ("split", "split_by"):
        rows[column] = rows[column].where(trial, old[column])
    return replace(catalogue, table=pd.concat([table.drop(rows.index), rows]).loc[table.index])
