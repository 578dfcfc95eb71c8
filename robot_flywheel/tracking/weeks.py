"""Success by task and week, as one run."""

from collections import defaultdict
from datetime import date, timedelta

from robot_flywheel.catalogue.breakdown import success_by
from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.charts.success_by_week import MOST_TASKS, draw_weeks
from robot_flywheel.episodes.tasks import metric_name
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Record
from robot_flywheel.tracking.runs import Wanted


def weeks_run(project: Project, record: Record, data: ProjectData) -> Wanted | None:
    """None until there is a rate."""
    found = success_by(project, record, ("task", "week"), data)
    if not (record.cycles and (tasks := found.weeks_by_task())):
        return None
    rates = {
        task: {week: one.rate for week, one in weeks.items() if one.rate}
        for task, weeks in tasks.items()
    }
    first = date.fromisoformat(min(week for weeks in rates.values() for week in weeks))
    metrics: dict[int, dict[str, float]] = defaultdict(dict)
    for task in list(rates)[:MOST_TASKS]:
        for week, rate in rates[task].items():
            step = (date.fromisoformat(week) - first).days // 7
            metrics[step] |= rate_figures(f"{metric_name(task)}/success", rate)
    began, table = record.cycles[0].opened_at, found.model_dump_json(indent=1).encode()
    said = f"Production success, from {found.total.source}. Step 0 is the week of {first}."
    return Wanted(
        # An earlier week would move every step, and MLflow cannot take a metric back.
        key=f"weeks-from-{first}",
        name=f"success by week, from {first}",
        started_at=began - timedelta(seconds=2),  # listed apart from the cycles
        ended_at=began,
        status="FINISHED",
        description=[said, *found.notes],
        tags={"level": "weeks"},
        metrics=dict(sorted(metrics.items())),
        revised=True,
        digests={"table": fingerprint([table])},
        artifacts=lambda: {
            "success-by-week.png": draw_weeks(rates, found.total.source),
            "success-by-week.json": table,
        },
    )
