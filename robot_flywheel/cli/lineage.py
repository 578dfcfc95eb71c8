"""`lineage` and `withdraw`."""

from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.cli.decide import ReasonOption, WhoOption
from robot_flywheel.errors import InputError, choices


def lineage(
    name: Annotated[str, typer.Argument(help="A release, recording, episode, batch or annotator.")],
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Show what a release learned from, or which releases learned from something."""
    from robot_flywheel.catalogue.lineage import releases_among, uses
    from robot_flywheel.catalogue.project_data import ProjectData, batch_of
    from robot_flywheel.operations.withdraw import recordings_in
    from robot_flywheel.state.project import Project

    found = Project(project)
    record = found.record()
    data = ProjectData(found, record)
    known = [entry.version for entry in record.releases]
    known += sorted({part for one in data.ledger.labels for part in (batch_of(one), one.annotator)})
    table = data.catalogue.table
    roots = [] if name in known else recordings_in(data, name)
    named = {name, *table.index[table["recording"].isin(roots)]}
    if name not in known and name not in table.index and not roots:
        raise InputError(
            f"{name!r} is no release, recording, episode, batch or annotator. "
            + choices(name, known)
        )
    matches = [
        use
        for use in uses(found, record)
        if named & {use.release, use.source.episode, use.source.batch, use.source.annotator}
    ]
    releases, sources = releases_among(matches), {use.source for use in matches}

    def show() -> None:
        if not matches:
            out.print(f"No release learned from {'real data' if name in known[:1] else name}.")
            return
        out.print(f"Releases: {', '.join(releases)}")
        episodes = {(source.episode, source.purpose) for source in sources}
        labels = [source for source in sources if source.annotator]
        for title, counts in {
            "Episodes": Counter(purpose for _, purpose in episodes),
            "Labels by batch": Counter(str(source.batch) for source in labels),
            "Labels by annotator": Counter(str(source.annotator) for source in labels),
            "Labels by taxonomy": Counter(f"version {one.taxonomy_version}" for one in labels),
        }.items():
            listed = ", ".join(f"{key} ({count:,})" for key, count in sorted(counts.items()))
            out.print(f"{title}: {listed or 'none'}")
        withdrawn = {source.batch for source in sources} & record.data.withdrawn.keys()
        gone = data.catalogue.withdrawn.intersection(source.episode for source in sources)
        if withdrawn := withdrawn | set(table["recording"][list(gone)]):
            out.print(f"Since withdrawn: {', '.join(sorted(map(str, withdrawn)))}")
        out.print("--json lists every one.")

    rows = [{"release": u.release, "through": u.through, **dict(u.source)} for u in matches]
    answer(as_json, {"releases": releases, "sources": rows}, show)


def withdraw(
    batch: Annotated[
        str, typer.Argument(metavar="NAME", help="A batch, such as cycle-2, or a recording.")
    ],
    corrections: Annotated[
        bool, typer.Option("--corrections", help="The corrections that it asked for, too.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let a recording count again.")] = False,
    reason: ReasonOption = "",
    who: WhoOption = "",
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Stop using a batch's labels or a recording, and list the releases that learned from it."""
    from robot_flywheel.operations import withdraw
    from robot_flywheel.state.lease import hold

    with hold(project, timedelta(minutes=1)) as lease:
        if undo:
            withdraw.bring_back(lease, batch, reason, who)
            answer(as_json, {"batch": batch}, lambda: out.print(f"{batch} counts again."))
            return
        what, tainted = withdraw.withdraw(lease, batch, corrections, reason, who)
        production = lease.record.deployment.production
        clean = [version for version in lease.record.replaced if version not in tainted]

    def show() -> None:
        out.print(f"Withdrawn: {what}. Releases that used it: {', '.join(tainted) or 'none'}.")
        if production in tainted:
            way_back = f"The last without it was {clean[-1]}" if clean else "Every release used it"
            command = f"`flywheel rollback {production}`"
            out.print(f"{production} is in production. {way_back}; {command} steps back.")

    answer(as_json, {"batch": batch, "releases": tainted, "production": production}, show)
