"""`releases`."""

from pathlib import Path
from typing import TYPE_CHECKING

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out

if TYPE_CHECKING:
    from robot_flywheel.state.record import Record


def releases(project: ProjectOption = Path(), as_json: JsonFlag = False) -> None:
    """Show each release's level, and who decided what on which evidence."""
    from robot_flywheel.state.present import present_of, standing
    from robot_flywheel.state.project import Project

    record = Project(project).record()
    plain = {
        "now": present_of(record).model_dump(mode="json"),
        **record.deployment.model_dump(),
        "releases": [
            one.model_dump(include={"version", "cycle", "digest"})
            | one.grade.model_dump()
            | {"standing": standing(record, one.version)}
            for one in record.releases
        ],
        "decisions": [one.model_dump(mode="json") for one in record.decisions],
    }
    answer(as_json, plain, lambda: _show(record))


def _show(record: "Record") -> None:
    from robot_flywheel.state.present import described, present_of, standing

    now, in_use = present_of(record), (record.deployment.production, record.deployment.canary)
    out.print("\n".join(now.lines), end="\n\n")
    if not record.releases:
        out.print("There is no release yet. Run `flywheel advance`.")
    for release in record.releases:
        grade, stands = release.grade, standing(record, release.version)
        unproven = ", unproven" if grade.unproven else ""
        out.print(f"{release.version}: {grade.level}{unproven}, {stands}", style="bold")
        out.print(f"  {grade.reason}")
        if release.version in in_use and grade.level == "shadow":
            out.print("  It is in use above its level. Keep it supervised.", style="yellow")
        for name, shown in grade.conditions.items():
            bound = f"at least {shown.success_low:.0%} in {shown.n:,}"
            out.print(f"    {name}: {shown.level}, {bound}")
    if record.decisions:
        out.print("\nDecisions", style="bold")
    for one in record.decisions:
        what = f"{one.action} {one.release or f'cycle {one.cycle}'}"
        out.print(f"{one.at:%Y-%m-%d %H:%M} {one.who}: {what}. {one.reason}".rstrip())
        if undoing := now.undoing(one):
            out.print(f"  Undone. {described(undoing)}", style="yellow")
        if one.evidence:
            out.print(f"  {one.evidence}", style="dim")
