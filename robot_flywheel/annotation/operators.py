"""Finding the corrections of an operator who leans one way."""

import numpy as np

from robot_flywheel.labels.quality.bias import operator_bias
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import by_incumbent


def biased_corrections(context: Context) -> tuple[list[str], list[str]]:
    """This cycle's corrections by operators who depart from the policy unlike the others."""
    view, cycle = context.data.catalogue.view("training", "validation"), context.cycle
    table = view.table
    ours = table["purpose"].eq("correction") & table["cycle"].eq(cycle.number)
    rows = table[ours & table["takeover_frames"].gt(0) & table["operator"].notna()]
    if cycle.incumbent is None or rows.empty:
        return [], []
    if not (proposed := by_incumbent(context, view.episodes(rows.index))):
        return [], []
    episodes = list(proposed)
    rows = rows.loc[[episode.id for episode in episodes]]
    scale = np.concatenate([episode.action for episode in episodes]).std(0) + 1e-6
    residuals = [
        (episode.action - decision.action)[episode.takeover].mean(0) / scale
        for episode, decision in proposed.items()
    ]
    names = context.settings.channels.action.names
    found = operator_bias(np.array(residuals), rows["operator"].tolist(), names)
    biased = rows.index[rows["operator"].isin([bias.operator for bias in found])].tolist()
    held = [f"{len(biased)} corrections are held out of training."] if biased else []
    return biased, [bias.message for bias in found] + held
