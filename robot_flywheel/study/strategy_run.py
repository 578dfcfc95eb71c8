"""One strategy, run on one seed for some quarters. It resumes from any cycle."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import yaml

from robot_flywheel.config.settings import SETTINGS_FILE, Settings
from robot_flywheel.demo.demo import Setup
from robot_flywheel.demo.exploring import exploring_settings
from robot_flywheel.demo.ungated import UngatedDemo
from robot_flywheel.errors import FlywheelError
from robot_flywheel.schema import parse_json, validate
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.study.strategy import Method, Sections, Step, Strategy, StrategyRun, merged
from robot_flywheel.study.strategy_demo import StrategyDemo

TRUE_SCENES = 1000


class Job(NamedTuple):
    root: Path
    setup: Setup
    strategy: Strategy

    @property
    def key(self) -> str:
        """Strategies that differ only in name or length share a run."""
        parts = [self.setup.model_dump_json(), self.strategy.method.model_dump_json()]
        stop = self.strategy.learns_for
        return fingerprint(parts)[:12] + ("" if stop is None else f"-left-after-{stop}")

    @property
    def file(self) -> Path:
        return self.root / f"{self.key}.json"

    def kept(self) -> StrategyRun | None:
        file = self.file
        return parse_json(StrategyRun, file.read_bytes(), str(file)) if file.exists() else None

    def finished(self) -> StrategyRun | None:
        return (strategy_run := self.kept()) and strategy_run.as_far_as(self.strategy)

    def keep(self, strategy_run: StrategyRun) -> None:
        if len(strategy_run.steps) > len((self.kept() or StrategyRun(steps=())).steps):
            (draft := self.file.with_suffix(".draft")).write_text(strategy_run.model_dump_json())
            draft.replace(self.file)


def play(job: Job) -> StrategyRun:
    if not job.root.is_dir():  # a Dask worker that does not share the study's disk
        with TemporaryDirectory() as own:
            return play(job._replace(root=Path(own)))
    if (last := job.strategy.learns_for) is not None:
        trained = job._replace(strategy=job.strategy.but(cycles=last, learns_for=None))
        strategy_run = play(trained)
        with _locked(trained.root / trained.key):
            demo = _demo_after(trained, last)
            for number in range(last + 1, job.strategy.cycles + 1):
                success = _success(demo, after=last, quarter=number + 1)
                strategy_run = strategy_run.but(
                    steps=[*strategy_run.steps, strategy_run.steps[-1].but(success=success)]
                )
        return strategy_run
    with _locked(job.root / job.key):
        while not (whole := job.finished()):
            steps = (job.kept() or StrategyRun(steps=())).steps
            job.keep(StrategyRun(steps=[*steps, _step(job, steps)]))
    return whole


def _step(job: Job, earlier: tuple[Step, ...]) -> Step:
    demo = _demo_after(job, number := len(earlier))
    success = _success(demo, after=number, quarter=number + 1)
    if not earlier:
        return Step(success=success)
    (corrections, minutes), last = demo.effort(number), earlier[-1]
    cycle = demo.project.record().cycles[number - 1]
    return Step(
        success=success,
        corrections=last.corrections + corrections,
        human_minutes=last.human_minutes + minutes,
        cpu_s=last.cpu_s + demo.learning_cpu_s,
        extra_failures=last.extra_failures + cycle.metrics.get("exploration_extra_failures", 0),
        conclusion=cycle.conclusion,
    )


def _success(demo: StrategyDemo, after: int, quarter: int) -> float:
    cycle = demo.project.record().cycles[max(after - 1, 0)]
    release = (after and cycle.deploys and cycle.candidate) or cycle.incumbent
    scenes = TRUE_SCENES // 4 if demo.setup.quick else TRUE_SCENES
    if demo.setup.site.cell is None:  # an environment is slow, and its site never changes
        scenes, quarter = scenes // 2, 1
    return demo.site(quarter).true_success(str(release), scenes)


def _demo_after(job: Job, cycles: int) -> StrategyDemo:
    """With that many cycles played."""
    folder, method = job.root / job.key, job.strategy.method
    if not folder.exists():
        draft, setup = _copy_of_start(job, folder), job.setup
        exploring = exploring_settings(setup.episodes_per_quarter, method.outcomes_only)
        settings = _rewrite(draft, merged(exploring if method.explores else {}, method.then))
        with hold(draft) as lease:
            frozen = lease.project.objects.put(settings.model_dump_json().encode())
            lease.commit(lease.record.with_cycle(lease.record.cycles[-1].but(settings=frozen)))
        draft.rename(folder)
    demo = StrategyDemo(folder, job.setup, method)
    demo.play(cycles)
    return demo


def _copy_of_start(job: Job, folder: Path) -> Path:
    """Methods with the same `first` share a first policy, and its quarter unless they explore."""
    setup, method = job.setup, job.strategy.method
    key = fingerprint([setup.model_dump_json(), method.first])[:12]
    policy, start = job.root / f"policy-{key}", job.root / f"start-{key}"
    with _locked(start):
        if method.explores or setup.explores:
            _begin(policy, setup, method.first)
            return _draft(policy, folder)
        if not start.exists():
            _begin(policy, setup, method.first)
            demo = UngatedDemo(_draft(policy, start), setup)
            demo.site(1).produce()
            demo.advance(up_to="collect")
            demo.folder.rename(start)
        return _draft(start, folder)


def _draft(source: Path, of: Path) -> Path:
    shutil.rmtree(draft := of.with_suffix(".part"), ignore_errors=True)
    return Path(shutil.copytree(source, draft))


def _begin(folder: Path, setup: Setup, changes: Sections) -> None:
    if not UngatedDemo(folder, setup).project.record().cycles:
        _rewrite(folder, changes)
    start = UngatedDemo(folder, setup)
    start.advance(open_next=True, up_to="collect")
    if start.project.record().deployment.production is None:
        reason = start.project.record().cycles[0].reason
        raise FlywheelError(f"On seed {setup.seed} no policy reached the site. {reason}")
    _success(StrategyDemo(folder, setup, Method()), after=0, quarter=1)


def _rewrite(folder: Path, changes: Sections) -> Settings:
    plain = Project(folder).settings.model_dump(mode="json")
    plain |= merged({section: plain.get(section, {}) for section in changes}, changes)
    settings = validate(Settings, plain, "A strategy's settings")
    (folder / SETTINGS_FILE).write_text(yaml.safe_dump(plain, sort_keys=False))
    return settings


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
