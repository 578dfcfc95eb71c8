"""Whether exploring causes more collisions or damage.

If it does not, an incident falls on an exploring episode with the chance that its coin had. Each
incident is then a fair bet, however rare incidents are and however production drifts.
"""

import numpy as np
import pandas as pd

from robot_flywheel.stats.sequential import e_values_above

ALPHA = 0.05
"""The most that each test, of one kind of incident under one release, stops exploration wrongly."""
KINDS = {"collision": "collisions", "damage": "damage"}


def rise_in_harm(tosses: pd.DataFrame) -> str:
    """A sentence if there is one. `tosses` is as `catalogue.explored.tosses` gives it."""
    for release, rows in tosses[tosses["chance"].notna()].groupby("release"):
        for kind, name in KINDS.items():
            hit = rows[rows[kind]]
            bets = (hit["explored"] / hit["chance"] - 1).to_numpy(float)
            if len(bets) and e_values_above(bets, 0, -1)[-1] >= -np.log10(ALPHA):
                own, explored = hit["explored"].sum(), rows["explored"].sum()
                return (
                    f"{release} had {name} in {own:,} of {explored:,} episodes that explored, "
                    f"against {len(hit) - own:,} of {len(rows) - explored:,} others."
                )
    return ""
