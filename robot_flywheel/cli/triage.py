"""`triage`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, answer, out
from robot_flywheel.cli.encoder import SIDE, CameraOption, EncoderOption, SideOption, encoder_for
from robot_flywheel.cli.mapping import mapping_options

if TYPE_CHECKING:
    from robot_flywheel.episodes.mapping import TableMapping


@mapping_options
def triage(
    recording: Annotated[Path, typer.Argument(help="A LeRobot dataset, a table, a bag or HDF5.")],
    mapping: "TableMapping | None",
    budget: Annotated[int, typer.Option(metavar="N", help="How many episodes to queue.")] = 20,
    false_alarm_rate: Annotated[
        float, typer.Option(metavar="P", help="The share of successes that may be flagged.")
    ] = 0.05,
    encoder: EncoderOption = None,
    camera: CameraOption = None,
    encoder_size: SideOption = SIDE,
    as_json: JsonFlag = False,
) -> None:
    """Rank a recording's episodes by how unusual they are, failures first. It needs no project."""
    from robot_flywheel.episodes.opening import open_recording, store_of
    from robot_flywheel.errors import InputError
    from robot_flywheel.triage.recording import rank_recording

    if budget < 1:
        raise InputError(f"--budget is {budget}. Ask for 1 episode or more.")
    if not 0 < false_alarm_rate < 1:
        raise InputError(
            f"--false-alarm-rate is {false_alarm_rate:g}. Give a share between 0 and 1, like 0.05."
        )
    opened = open_recording(recording, mapping)
    viewer = None
    if encoder or camera:
        from robot_flywheel.robot.frozen_encoder import Viewer

        sight = encoder_for(recording, mapping, encoder, camera, encoder_size)
        channels = sight.added_to(opened.channels)
        channels.require(opened.channels, str(recording))
        viewer = Viewer(sight.encoder, channels, store_of(recording))
    ranking = rank_recording(opened, budget, false_alarm_rate, str(recording), viewer)
    set_aside = [
        {"episode": one.episode, "message": one.message} for one in opened.findings if one.damaging
    ]
    queue = [
        {"episode": int(pick.episode), "name": ranking.names[pick.episode]}
        | {"task": ranking.tasks[pick.episode]}
        | pick.model_dump(include={"kind", "reason", "frame"})
        for pick in ranking.queue
    ]

    def show() -> None:
        kinds = Counter(pick.kind for pick in ranking.queue)
        out.print(
            f"Queued {len(queue):,} of {len(ranking.scores):,}, the highest score first "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())})."
        )
        several = len(set(ranking.tasks.values())) > 1
        for pick in ranking.queue:
            name = ranking.names[pick.episode]
            called = f" ({name})" if name not in (None, pick.episode) else ""
            at = "" if pick.frame is None else f", frame {pick.frame}"
            task = f", '{text}'" if several and (text := ranking.tasks[pick.episode]) else ""
            out.print(f"  episode {pick.episode}{called}{task}{at}: {pick.reason}")
        if ranking.learnt_from:
            out.print(f"The score learnt from {ranking.learnt_from:,} outcomes.")
        for group, threshold in ranking.thresholds.items():
            out.print(threshold.describe(group))
        if len(ranking.scores) == 1:
            out.print("One episode has nothing to be compared with. See --episode and --marker.")
        if viewer and viewer.unfilmed:
            out.print(viewer.note().strip())
        if set_aside:
            out.print("Damaged episodes were left out. `flywheel inspect` lists them.")

    thresholds = {group: one.model_dump() for group, one in ranking.thresholds.items()}
    plain = {"queue": queue, "scores": ranking.scores, "thresholds": thresholds}
    unfilmed = {"unfilmed": viewer.unfilmed} if viewer else {}
    answer(as_json, plain | {"set_aside": set_aside} | unfilmed, show)
