"""`inspect`."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, answer, out
from robot_flywheel.cli.mapping import mapping_options

if TYPE_CHECKING:
    from robot_flywheel.episodes.integrity import Finding
    from robot_flywheel.episodes.mapping import TableMapping

_EACH_NAMED, _MOST_NAMED = ("unread_feature", "missing_video"), 100
"""Each finding of these kinds is about another feature or camera, so none stands for the rest."""


@mapping_options
def inspect(
    path: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="A dataset, a log, or a folder of them.")
    ],
    as_json: JsonFlag = False,
    mapping: "TableMapping | None" = None,
) -> None:
    """Say what a recording holds and what is wrong with it. It needs no project."""
    from robot_flywheel.episodes.coverage import coverage, facts_of
    from robot_flywheel.episodes.opening import open_recording, store_of
    from robot_flywheel.episodes.survey import Survey

    recording = open_recording(path, mapping)
    survey, store = Survey(), store_of(path)
    unsplit, facts, names = 0, [], {}
    for episode in recording.episodes():
        survey.add(store, episode)
        unsplit += episode.origin.unsplit
        facts.append(facts_of(episode.origin))
        if episode.origin.name not in (None, str(episode.index)):
            names[episode.index] = episode.origin.name
    channels, spread = recording.channels, coverage(facts)
    findings = [
        one._replace(message=f"{one.message} ({names[one.episode]})")
        if one.episode in names
        else one
        for one in recording.findings
    ]
    set_aside = len({finding.episode for finding in findings if finding.damaging})

    def show() -> None:
        counted = "1 episode" if len(facts) == 1 else f"{len(facts):,} episodes"
        aside = f" {set_aside:,} more are set aside." if set_aside else ""
        out.print(f"{counted}, {survey.frames:,} frames at {channels.fps:g} Hz.{aside}")
        if unsplit:
            out.print(f"Not split into attempts, and so with no success rate: {unsplit:,}.")
        out.print("Channels")
        for key, channel in {**channels.observations, "action": channels.action}.items():
            units = ", ".join(channel.units or ["units not declared"])
            names = f"{', '.join(channel.names)} ({units})" if channel.names else "none"
            out.print(f"  {key}: {names}")
        out.print("\n".join(survey.describe()))
        out.print("Coverage")
        for fact, one in spread.items():
            if fact != "task" or one.thin:  # the tasks are counted above
                out.print(f"  {fact}: {one.describe()}")
        out.print("Findings" if findings else "Nothing was found wrong.")
        show_findings(findings, each=3)

    plain = {
        "episodes": len(facts),
        "frames": survey.frames,
        "fps": channels.fps,
        "set_aside": set_aside,
        "unsplit": unsplit,
        "channels": channels.model_dump(mode="json", exclude={"fps"}),
        **survey.plain(),
        "coverage": {fact: one._asdict() for fact, one in spread.items()},
        "findings": [finding._asdict() for finding in findings],
    }
    answer(as_json, plain, show)


def show_findings(findings: Iterable["Finding"], each: int) -> None:
    """The first few of each kind, with what sets episodes aside on top."""
    kinds = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: not finding.damaging):
        kinds["set aside" if finding.damaging else "warning", finding.kind].append(finding.message)
    for (result, kind), messages in kinds.items():
        shown = _MOST_NAMED if kind in _EACH_NAMED else each
        more = f" ({len(messages) - shown:,} more like it)" if len(messages) > shown else ""
        out.print("\n".join(f"  {result}: {message}" for message in messages[:shown]) + more)
