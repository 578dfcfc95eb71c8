"""What MLflow says of a release: where it stands, its own rates, and what it was trained on."""

from collections.abc import Mapping
from typing import NamedTuple

from robot_flywheel.catalogue.breakdown import success_by
from robot_flywheel.catalogue.lineage import Sources
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.gate.ruled import last_ruled, ruled_on
from robot_flywheel.markdown import as_markdown
from robot_flywheel.robot.release import Manifest
from robot_flywheel.schema import parse_json
from robot_flywheel.stage.figures import metrics_of, rate_in
from robot_flywheel.state.present import described, present_of, standing
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Cycle, Record, ReleaseEntry
from robot_flywheel.stats.rates import Rate, exact_rate

_FRAMES = {
    "real_frames": "real frames",
    "correction_frames": "of those from corrections",
    "demonstration_frames": "of those from demonstrations",
    "simulated_frames": "simulated frames",
    "repaired_frames": "frames from the calibrated simulator",
}


class Card(NamedTuple):
    description: str
    tags: dict[str, str]


def cards_of(project: Project, record: Record, data: ProjectData) -> dict[str, Card]:
    groups = success_by(project, record, ["release"], data).groups
    produced = {one.of["release"]: one.success.rate for one in groups}
    return {
        one.version: _card(project, record, one, produced.get(one.version))
        for one in record.releases
    }


def trial_rate(cycle: Cycle) -> Rate | None:
    """The candidate's. There is none while it would tell operators the codes apart."""
    stage = last_ruled(cycle)
    return rate_in(cycle.stages[stage].metrics, "candidate_success") if stage else None


def _card(project: Project, record: Record, release: ReleaseEntry, produced: Rate | None) -> Card:
    version, grade, cycle = release.version, release.grade, record.made_in(release.version)
    judged = cycle if cycle and cycle.candidate == version else None
    rates = {
        "simulation": _sim_rate(record, version),
        ruled_on(judged) if judged else "trials": trial_rate(judged) if judged else None,
        "production": produced,
    }
    stands, now = standing(record, version), present_of(record).running
    if rollback := record.rolled_back.get(version):
        said = [described(rollback), now[0]]
    else:
        said = now if version == record.deployment.production else [f"Its level is {grade.level}."]
    paragraphs = [
        as_markdown(" ".join([f"{stands.capitalize()}.", *said])),  # the list shows it unrendered
        "The site is simulated, and so are its trials, production and real episodes."
        * project.has_simulated_site,
        f"**Success of {version}**, with 95% intervals",
        "\n".join(f"- {where}: {_in_words(rate)}" for where, rate in rates.items()),
        *_training(project, record, release),
    ]
    tags = {"standing": stands, "level": grade.level, "unproven": str(grade.unproven).lower()}
    return Card("\n\n".join(filter(None, paragraphs)), tags)


def _in_words(rate: Rate | None) -> str:
    if rate is None:
        return "not measured"
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%}, n = {rate.n:,})"


def _sim_rate(record: Record, version: str) -> Rate | None:
    """As measured when it was made or, if it was registered, beside the latest candidate."""
    if cycle := record.made_in(version):
        stage = metrics_of(cycle, "simulation" if cycle.candidate == version else "pretrain")
        return rate_in(stage, "sim_success")
    for one in reversed(record.cycles):
        stage = metrics_of(one, "simulation")
        if one.incumbent == version and "incumbent_sim_success_rate" in stage:
            n = int(stage["sim_success_n"])
            return exact_rate(round(stage["incumbent_sim_success_rate"] * n), n)
    return None


def _training(project: Project, record: Record, release: ReleaseEntry) -> list[str]:
    if (cycle := record.made_in(release.version)) is None:
        return ["**Trained** elsewhere, on data that is not known here."]
    lineage = parse_json(Manifest, project.objects.get(release.manifest), release.version).lineage
    metrics = metrics_of(cycle, "finetune" if cycle.candidate == release.version else "pretrain")
    start = f", starting from {lineage.parent}" if lineage.parent else ""
    data = [*_episodes(project, release), *_frames(metrics)]
    return [
        f"**Trained** in cycle {cycle.number}{start}{', on' if data else '.'}",
        "\n".join(f"- {line}" for line in data),
        f"`flywheel lineage {release.version}` lists the episodes and labels."
        * bool(release.sources),
    ]


def _episodes(project: Project, release: ReleaseEntry) -> list[str]:
    if release.sources is None:
        return []
    found = parse_json(Sources, project.objects.get(release.sources), release.version).sources
    labelled = {one.episode for one in found if one.annotator}
    return [f"{len({one.episode for one in found}):,} real episodes, {len(labelled):,} with labels"]


def _frames(metrics: Mapping[str, float]) -> list[str]:
    return [f"{metrics[name]:,.0f} {what}" for name, what in _FRAMES.items() if metrics.get(name)]
