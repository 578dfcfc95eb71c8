"""The record as MLflow shows it: a run for each cycle, with a child for each stage."""

from collections.abc import Callable
from datetime import timedelta
from functools import cache, partial

from alembic.util import CommandError
from mlflow import MlflowClient
from mlflow.entities import Run, RunInfo
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.charts.draw import draw
from robot_flywheel.charts.plot import PLOT_SUFFIX, Plot
from robot_flywheel.charts.success_by_quarter import draw_trend
from robot_flywheel.errors import FlywheelError
from robot_flywheel.robot.release import ENCODER, LISTING, MANIFEST, WEIGHTS, Manifest
from robot_flywheel.schema import parse_json
from robot_flywheel.state.message import findings, one_line
from robot_flywheel.state.present import described, rollback_of
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import CHECKS, Cycle, Record, ReleaseEntry, Stage
from robot_flywheel.state.report_file import has_page, page_key, situation, stamp, with_present
from robot_flywheel.tracking.overview import VIEW, account_of, columns_of, write_overview
from robot_flywheel.tracking.registry import RELEASE_FOLDER, register
from robot_flywheel.tracking.release_card import cards_of
from robot_flywheel.tracking.runs import PARENT, Runs, Wanted, flattened
from robot_flywheel.tracking.sync import REPORT, artifacts_of, is_served
from robot_flywheel.tracking.weeks import weeks_run

_SETTINGS_OF: dict[Stage, str] = {
    "labels": "deadlines",
    "perceive": "vision",
    "calibrate": "calibration",
    **dict.fromkeys(CHECKS, "evaluation"),
}
# `outside` is not frozen with a cycle. The trainer's log has the command that ran.
_NOT_PARAMS = dict.fromkeys(("format_version", "name", "store", "job", "channels", "outside"), True)
_WHOSE = "The metrics of production and simulation are the incumbent's, not the candidate's."
# Without this the UI opens on its pages for language models, which show no runs.
_TRAINING_PAGES = "workflowType=machine_learning"


def mirror(project: Project, record: Record, uri: str) -> dict[int, str]:
    """Idempotent: it adds what MLflow lacks, and can fill an empty MLflow from nothing.

    Returns each cycle's page in the UI.
    """
    trend = cache(lambda cycles: draw_trend(record.cycles[:cycles]))
    try:
        client = MlflowClient(uri, uri)
        experiment, account = find_experiment(client, project, uri), account_of(project, record)
        write_overview(client, experiment, account)
        runs, parents = Runs(client, experiment, record.id), {}
        for cycle in record.cycles:
            stages = partial(_write_stages, runs, project, record, cycle)
            parents[cycle.number] = runs.write(_cycle_run(project, record, cycle, trend), stages)
            if has_page(project, record, cycle):
                shown = fingerprint([stamp(record, cycle), account, situation(record)])
                runs.attach(
                    parents[cycle.number], REPORT, shown, partial(_report, project, record, cycle)
                )
        if any(cycle.closed_at for cycle in record.cycles):
            runs.write(_trend_run(record, trend))

        def maker(release: ReleaseEntry) -> Run:
            if release.registered:
                return runs.write(_registered_run(project, record, release))
            cycle, parent = record.cycles[release.cycle - 1], parents[release.cycle]
            return _write_stages(runs, project, record, cycle, parent)[release.version]

        data = ProjectData(project, record)
        register(client, project, record, maker, cards_of(project, record, data), account)
        if weeks := weeks_run(project, record, data):
            runs.write(weeks)
    except _failures() as error:
        raise FlywheelError(f"MLflow could not be written: {error}") from None
    return {number: run_page(run.info) for number, run in parents.items()}


def _failures() -> tuple[type[Exception], ...]:
    """Called only once something has failed, since boto3 is slow to load."""
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    of_s3 = Boto3Error, BotoCoreError, ClientError
    return MlflowException, CommandError, SQLAlchemyError, ImportError, *of_s3


def cycles_page(project: Project, uri: str) -> str:
    """The page of the UI that lists the cycles with their headline figures."""
    experiment = find_experiment(MlflowClient(uri, uri), project, uri)
    return f"#/experiments/{experiment}/runs?{_TRAINING_PAGES}&viewStateShareKey={VIEW}"


def run_page(run: RunInfo) -> str:
    return f"#/experiments/{run.experiment_id}/runs/{run.run_id}?{_TRAINING_PAGES}"


def find_experiment(client: MlflowClient, project: Project, uri: str) -> str:
    if found := client.get_experiment_by_name(project.settings.name):
        if found.lifecycle_stage != "active":
            raise FlywheelError(
                f"The experiment {found.name} was deleted in MLflow. Restore it, or purge it with "
                "`mlflow gc` to have it rebuilt."
            )
        return found.experiment_id
    # A server keeps artifacts where it likes. A bare database would use the working directory.
    location = None if is_served(uri) else artifacts_of(project).as_uri()
    tags = {"mlflow.experimentKind": "custom_model_development"}
    return client.create_experiment(project.settings.name, location, tags)


def _params(project: Project, cycle: Cycle) -> dict[str, object]:
    leave_out = _NOT_PARAMS | {"taxonomy": {"failure_modes"}}
    return flattened(project.settings_of(cycle).model_dump(mode="json", exclude=leave_out))


def _write_stages(
    runs: Runs, project: Project, record: Record, cycle: Cycle, parent: Run
) -> dict[str, Run]:
    """Returns the run that holds each release's files."""
    made_by, params = dict[str, Run](), _params(project, cycle)
    for stage in cycle.stages:
        release = _made_in(record, cycle, stage)
        run = runs.write(_stage_run(project, record, cycle, stage, parent, params, release))
        made_by |= {release.version: run} if release else {}
    return made_by


def _cycle_run(
    project: Project, record: Record, cycle: Cycle, trend: Callable[[int], bytes]
) -> Wanted:
    data = cycle.after or record.data
    facts = {
        "level": "cycle",
        "cycle": str(cycle.number),
        "conclusion": cycle.conclusion or "open",
        "incumbent": cycle.incumbent,
        "candidate": cycle.candidate,
        "settings_digest": cycle.settings,
        "catalogue_digest": data.catalogue,
        "labels_digest": data.labels,
    }
    return Wanted(
        key=f"cycle-{cycle.number}",
        name=f"cycle {cycle.number}",
        started_at=cycle.opened_at,
        ended_at=cycle.closed_at,
        status="KILLED" if cycle.conclusion == "cancelled" else "FINISHED",
        description=[
            *_undone(record, cycle),
            _WHOSE,
            *(f"{stage}: {one_line(one)}" for stage, one in cycle.stages.items() if one.round),
        ],
        tags={key: value for key, value in facts.items() if value} | columns_of(record, cycle),
        params={"cycle": cycle.number, **_params(project, cycle)},
        metrics={cycle.number: cycle.metrics},
        digests={"cycle": stamp(record, cycle)},
        artifacts=lambda: {"trend.png": trend(cycle.number)} if cycle.closed_at else {},
    )


def _undone(record: Record, cycle: Cycle) -> list[str]:
    rollback = rollback_of(record, cycle)
    return [f"This promotion was undone. {described(rollback)}"] if rollback else []


def _report(project: Project, record: Record, cycle: Cycle) -> bytes:
    return with_present(project.store.get(page_key(cycle)), record)


def _stage_run(
    project: Project,
    record: Record,
    cycle: Cycle,
    stage: Stage,
    parent: Run,
    params: dict[str, object],
    release: ReleaseEntry | None,
) -> Wanted:
    result, section = cycle.stages[stage], _SETTINGS_OF.get(stage, stage)
    digests = result.outputs | (_files_of(project, release) if release else {})
    if result.blind:  # the plan holds the key, and the verdict the score
        digests = {}
    elif result.wait and result.wait.awaited != "approval":  # or every delivery would redraw them
        digests = {name: one for name, one in digests.items() if not name.endswith(PLOT_SUFFIX)}
    return Wanted(
        key=f"cycle-{cycle.number}/{stage}",
        name=f"{stage} (cycle {cycle.number})",
        started_at=result.started_at,
        ended_at=None if result.wait else result.ended_at,
        status="FAILED" if result.status == "failed" else "FINISHED",
        description=[
            *(_undone(record, cycle) if stage == "promote" else ()),
            *findings(result),
            result.action,
        ],
        tags={
            PARENT: parent.info.run_id,
            "level": "stage",
            "stage": stage,
            "stage_status": result.status,
            "data_digest": result.inputs,
        },
        params={key: value for key, value in params.items() if key.startswith(f"{section}.")},
        metrics={result.round: result.shown_metrics},
        digests=digests,
        artifacts=partial(_artifacts, project, digests),
    )


def _registered_run(project: Project, record: Record, release: ReleaseEntry) -> Wanted:
    version, digests = release.version, _files_of(project, release)
    decision = next(d for d in record.decisions if (d.action, d.release) == ("register", version))
    return Wanted(
        key=f"registered/{version}",
        name=f"register {version}",
        started_at=decision.at,
        ended_at=decision.at,
        status="FINISHED",
        description=[described(decision), decision.evidence],
        tags={"level": "registration"},
        digests=digests,
        artifacts=partial(_artifacts, project, digests),
    )


def _files_of(project: Project, release: ReleaseEntry) -> dict[str, str]:
    """An external checkpoint may be huge, so MLflow has its listing and is told where it lies."""
    weights = WEIGHTS if release.kind == "onnx" else LISTING
    encoder = parse_json(Manifest, project.objects.get(release.manifest), release.version).encoder
    return {
        f"{RELEASE_FOLDER}/{weights}": release.digest,
        f"{RELEASE_FOLDER}/{MANIFEST}": release.manifest,
        **({f"{RELEASE_FOLDER}/{ENCODER}": encoder} if encoder else {}),
    }


def _artifacts(project: Project, digests: dict[str, str]) -> dict[str, bytes]:
    files = {}
    for name, digest in digests.items():
        data = project.objects.get(digest)
        if name.endswith(PLOT_SUFFIX):
            name, data = name.replace(PLOT_SUFFIX, ".png"), draw(parse_json(Plot, data, name))
        files[name] = data
    return files


def _trend_run(record: Record, trend: Callable[[int], bytes]) -> Wanted:
    """With the cycle as the step, MLflow's own line charts show the trend."""
    closed = [cycle for cycle in record.cycles if cycle.closed_at]
    return Wanted(
        key="trend",
        name="trend",
        started_at=closed[0].opened_at - timedelta(seconds=1),  # listed apart from the cycles
        ended_at=closed[0].closed_at,
        status="FINISHED",
        description=[
            "Each closed cycle's headline figures, with the cycle's number as the step.",
            _WHOSE,
        ],
        tags={"level": "trend"},
        metrics={cycle.number: cycle.metrics for cycle in closed},
        artifacts=lambda: {"trend.png": trend(len(closed))},
    )


def _made_in(record: Record, cycle: Cycle, stage: Stage) -> ReleaseEntry | None:
    for release in record.releases:
        maker = "finetune" if release.version == cycle.candidate else "pretrain"
        if (release.cycle, maker) == (cycle.number, stage) and not release.registered:
            return release
    return None
