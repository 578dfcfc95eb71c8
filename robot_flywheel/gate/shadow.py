"""The candidate and the incumbent, replayed on recent production."""

import numpy as np

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.evaluation.holdout import spread_of
from robot_flywheel.evaluation.shadow import Replayed, ShadowReport, limits_for
from robot_flywheel.gate.holdout import driven_in_training, labelled_slices
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import Replayer, replaying
from robot_flywheel.stats.drops import drop_between


def replay_production(context: Context) -> tuple[ShadowReport, str] | None:
    """With a sentence on any episodes that are left out. None if there is no production."""
    rules, catalogue = context.settings.evaluation.shadow, context.data.catalogue
    production = catalogue.table[catalogue.table["purpose"].eq("production")]
    if production.empty:
        return None
    # By time where it is known, since one robot's whole quarter may arrive after another's.
    recent = production.sort_values(["cycle", "day", "started_at"], na_position="first")
    incumbent = context.cycle.incumbent
    with replaying(context, candidate=context.candidate, incumbent=incumbent) as replayer:
        episodes, left_out = replayer.usable(catalogue.episodes(recent.index[-rules.episodes :]))
        return _replayed(context, replayer, episodes), left_out


def _replayed(context: Context, replayer: Replayer, episodes: list[Episode]) -> ShadowReport:
    def actions_of(name: str) -> list[Floats]:
        return [one.action for one in replayer.replay(name, episodes)]

    rules, incumbent = context.settings.evaluation.shadow, context.cycle.incumbent
    shadow = Replayed(episodes, context.settings.channels.action.names)
    # Corrections count: they teach the candidate to go where production never went.
    seen = [*episodes, *driven_in_training(context)]
    declared = context.simulator.action_limits if context.simulator else {}
    ours = actions_of("candidate")
    theirs = actions_of("incumbent") if incumbent else [episode.action for episode in episodes]
    # So does the incumbent's replay: a policy that plans chunks jumps where it is not obeyed.
    limits = limits_for(shadow.names, rules, declared, [*(one.action for one in seen), *theirs])
    own, old = shadow.violations(ours, limits), shadow.violations(theirs, limits)
    scale = spread_of(np.concatenate([episode.action for episode in seen]))
    slices = labelled_slices(context.data, episodes)
    drop = drop_between(own.clean(episodes), old.clean(episodes), rules.margin)
    return ShadowReport(
        episodes=len(episodes),
        against=incumbent or "the recorded actions",
        limits=limits,
        candidate=own,
        incumbent=old if incumbent else None,
        clean_episodes=drop if incumbent else None,
        disagreement=shadow.disagreement(ours, theirs, scale, slices),
    )


def shadow_outputs(report: ShadowReport, candidate: str) -> dict[str, bytes]:
    names = list(report.limits)
    outputs = {"shadow.json": report.model_dump_json(indent=1).encode()}
    if report.disagreement:
        outputs |= Plot(
            title=f"How {candidate} differs from {report.against}",
            y_label="RMS difference / the action's spread",
            series=[Series(name="", x=names, y=list(report.disagreement.by_action.values()))],
        ).as_output("disagreement")
    sides = {candidate: report.candidate, report.against: report.incumbent}
    if any(side and side.episodes for side in sides.values()):
        series = [
            Series(
                name=who,
                x=names,
                y=[sum(counts.get(name, 0) for counts in side.frames.values()) for name in names],
            )
            for who, side in sides.items()
            if side
        ]
        plot = Plot(title="Limits broken in shadow", y_label="Violations", series=series)
        outputs |= plot.as_output("violations")
    return outputs
