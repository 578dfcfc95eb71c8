"""Groups of episodes that have a day, a person, a robot, a condition or a label in common."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from robot_flywheel.episodes.episode import Episode, Mask


def slices_of(
    episodes: Sequence[Episode], labelled: Sequence[Mapping[str, str | None]]
) -> dict[str, Mask]:
    """Names such as `operator: ana`, each with its (N,) members. None is the whole set.

    `labelled` is what annotators said of each episode. What the line recorded comes first.
    """
    members: dict[str, Mask] = defaultdict(lambda: np.zeros(len(episodes), bool))
    for row, (episode, said) in enumerate(zip(episodes, labelled, strict=True)):
        origin = episode.origin
        recorded = {"day": origin.day, "operator": origin.operator, "robot": origin.robot}
        for facts in (said, recorded, origin.conditions):
            for kind, value in facts.items():
                if value and (facts is origin.conditions or kind not in origin.conditions):
                    members[f"{kind}: {value}".casefold()][row] = True
    return {name: members[name] for name in sorted(members) if not members[name].all()}
