"""The fifth check: what the candidate would have commanded in recent production."""

import numpy as np

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.evaluation.holdout import spread_of
from robot_flywheel.evaluation.shadow import Replayed, ShadowReport, limits_for, objections
from robot_flywheel.gate.holdout import driven_in_training, labelled_slices
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import Replayer, replaying
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.stats.drops import drop_between


@stage_task
def check_in_shadow(context: Context) -> Result:
    rules, catalogue = context.settings.evaluation.shadow, context.data.catalogue
    if not rules.enabled:
        return Result("skipped", "evaluation.shadow.enabled is off.")
    production = catalogue.table[catalogue.table["purpose"].eq("production")]
    if production.empty:
        return Result("skipped", "There is no production recording to replay.")
    # By time where it is known, since one robot's whole quarter may arrive after another's.
    recent = production.sort_values(["cycle", "day", "started_at"], na_position="first")
    incumbent = context.cycle.incumbent
    with replaying(context, candidate=context.candidate, incumbent=incumbent) as replayer:
        episodes, left_out = replayer.usable(catalogue.episodes(recent.index[-rules.episodes :]))
        report = _replayed(context, replayer, episodes)

    own, old, apart = report.candidate, report.incumbent, report.disagreement
    sentences = [
        f"Replayed on {report.episodes} production episodes, {context.candidate} breaks a limit "
        f"in {len(own.episodes)} of them and in {own.frame_share:.2%} of frames"
        + (f", most often {own.commonest()}." if own.episodes else ".")
    ]
    sentences += (against := objections(report, rules))
    if old:
        sentences.append(f"{report.against} breaks one in {len(old.episodes)} episodes.")
    if apart:
        sentences.append(
            f"{context.candidate} differs from {report.against} by {apart.overall:.2f} of the "
            f"actions' spread, most in {max(apart.by_action, key=apart.by_action.__getitem__)}."
        )
    return Result(
        "failed" if against else "done",
        " ".join(sentences) + left_out,
        metrics={
            "episodes": report.episodes,
            "disagreement": apart.overall if apart else None,
            "violation_share": own.frame_share,
            "violating_episodes": len(own.episodes),
            "incumbent_violation_share": old.frame_share if old else None,
            "incumbent_violating_episodes": len(old.episodes) if old else None,
        },
        outputs={"shadow.json": report.model_dump_json(indent=1).encode()}
        | _plots(report, context.candidate),
        ends="rejected" if against else None,
    )


def _replayed(context: Context, replayer: Replayer, episodes: list[Episode]) -> ShadowReport:
    def actions_of(name: str) -> list[Floats]:
        return [one.action for one in replayer.replay(name, episodes)]

    rules, incumbent = context.settings.evaluation.shadow, context.cycle.incumbent
    shadow = Replayed(episodes, context.settings.channels.action.names)
    # Corrections count: they teach the candidate to go where production never went.
    seen = [*episodes, *driven_in_training(context)]
    declared = context.simulator.action_limits if context.simulator else {}
    limits = limits_for(shadow.names, rules, declared, seen)
    ours = actions_of("candidate")
    theirs = actions_of("incumbent") if incumbent else [episode.action for episode in episodes]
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


def _plots(report: ShadowReport, candidate: str) -> dict[str, bytes]:
    names = list(report.limits)
    plots: dict[str, bytes] = {}
    if report.disagreement:
        plots |= Plot(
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
        plots |= plot.as_output("violations")
    return plots
