"""`releases`."""

from pathlib import Path
from typing import TYPE_CHECKING

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out

if TYPE_CHECKING:
    from robot_flywheel.state.record import Record


def releases(project: ProjectOption = Path(), as_json: JsonFlag = False) -> None:
    """Show each release's level, and who decided what on which evidence."""
    from robot_flywheel.state.project import Project

    record = Project(project).record()
    plain = {
        **record.deployment.model_dump(),
        "releases": [
            one.model_dump(include={"version", "cycle", "digest"}) | one.grade.model_dump()
            for one in record.releases
        ],
        "decisions": [one.model_dump(mode="json") for one in record.decisions],
    }
    answer(as_json, plain, lambda: _show(record))


def _show(record: "Record") -> None:
    roles = {record.deployment.production: ", in production", record.deployment.canary: ", canary"}
    if not record.releases:
        out.print("There is no release yet. Run `flywheel advance`.")
    for release in record.releases:
        grade, role = release.grade, roles.get(release.version, "")
        unproven = ", unproven" if grade.unproven else ""
        out.print(f"{release.version}: {grade.level}{unproven}{role}", style="bold")
        out.print(f"  {grade.reason}")
        if role and grade.level == "shadow":
            out.print("  It is in use above its level. Keep it supervised.", style="yellow")
        for name, shown in grade.conditions.items():
            bound = f"at least {shown.success_low:.0%} in {shown.n:,}"
            out.print(f"    {name}: {shown.level}, {bound}")
    if record.decisions:
        out.print("\nDecisions", style="bold")
    for one in record.decisions:
        what = f"{one.action} {one.release or f'cycle {one.cycle}'}"
        out.print(f"{one.at:%Y-%m-%d %H:%M} {one.who}: {what}. {one.reason}".rstrip())
        if one.evidence:
            out.print(f"  {one.evidence}", style="dim")
