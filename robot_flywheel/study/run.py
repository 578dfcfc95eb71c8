"""A whole study. Its runs execute in parallel, are saved in a folder and are logged to MLflow."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from robot_flywheel import __version__, progress
from robot_flywheel.cells.registry import is_file
from robot_flywheel.config.settings import Settings
from robot_flywheel.demo.demo import Setup, demo_settings
from robot_flywheel.errors import InputError
from robot_flywheel.schema import validate
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.simulators.cluster import has_cluster, on_workers
from robot_flywheel.simulators.kinds.gymnasium import open_env
from robot_flywheel.state.project import fingerprint
from robot_flywheel.study.findings import Answer, effort_ratio, rows_of
from robot_flywheel.study.questions import FRACTIONS, PUBLISHED, QUESTIONS, published
from robot_flywheel.study.strategy import Strategy, StrategyRun
from robot_flywheel.study.strategy_run import Job, play
from robot_flywheel.study.summary import chart, markdown
from robot_flywheel.tracking.study import StudyLog

TUNING_SEED = 100
"""The seed for tuning the published methods. Reported seeds count from 0, and stay below it."""
_FORCE_IS_JUDGED = ("pick-place", "pick-place-vision", "peg-insert")
_RUNS_FOLDER = "courses"


class Study:
    def __init__(self, folder: Path, site: SiteDescription, quick: bool, workers: int) -> None:
        if not site.cell_in(1).has_expert:
            raise InputError("A study needs an expert, for its operators to drive as.")
        self.folder, self.site, self.quick, self.workers = folder.resolve(), site, quick, workers
        in_use = folder.is_file() or (folder.exists() and any(folder.iterdir()))
        if in_use and not (folder / _RUNS_FOLDER).is_dir():
            raise InputError(f"{folder} is in use. Give the study a new folder.")
        (folder / _RUNS_FOLDER).mkdir(parents=True, exist_ok=True)
        plain = {"name": "study", **demo_settings(self._setup(0))}
        self.settings = validate(Settings, plain, "The study's settings")
        self._refuse_other_defaults()
        self.log = StudyLog(self.folder)

    def answer(self, number: int, seeds: Sequence[int]) -> Answer:
        question = QUESTIONS[number]
        progress.console.rule(question.title)
        strategies = [one for one in question.strategies(self.settings) if self._site_supports(one)]
        if question.rivals:
            strategies += [one.but(persists=strategies[0].cycles) for one in self._rivals()]
        runs = self.compare(strategies, seeds)
        effort = effort_ratio(runs) if question.rivals else None
        answer = Answer(question=number, title=question.title, rows=rows_of(runs), effort=effort)
        files = {
            f"question-{number}.json": answer.model_dump_json(indent=1).encode(),
            f"question-{number}.md": markdown(answer).encode(),
            f"question-{number}.png": chart(answer),
        }
        for name, data in files.items():
            (self.folder / name).write_bytes(data)
        self.log.answer(self.folder / f"question-{number}.json", question.title, files)
        return answer

    def compare(
        self, strategies: Sequence[Strategy], seeds: Sequence[int]
    ) -> dict[str, list[StrategyRun]]:
        """Each strategy's runs, by seed. Runs that are saved in the folder are not repeated."""
        root = self.folder / _RUNS_FOLDER
        jobs = [Job(root, self._setup(seed), one) for one in strategies for seed in seeds]
        known = [job.finished() for job in jobs]
        played = self._played([job for job, one in zip(jobs, known, strict=True) if not one])
        runs: dict[str, list[StrategyRun]] = {}
        for job, finished in zip(jobs, known, strict=True):
            strategy_run = finished or next(played)
            job.keep(strategy_run)
            name, rates = job.strategy.name, [f"{step.success:.1%}" for step in strategy_run.steps]
            progress.say(f"{name}, seed {job.setup.seed}", ", ".join(rates))
            self._mirror(job, job.kept() or strategy_run)
            runs.setdefault(name, []).append(strategy_run)
        return runs

    def played(self, strategy: Strategy, seed: int) -> StrategyRun | None:
        """As far as it has gone."""
        return Job(self.folder / _RUNS_FOLDER, self._setup(seed), strategy).kept()

    def _refuse_other_defaults(self) -> None:
        """Saved runs are identified by the settings that they change, so the defaults must not
        vary.
        """
        if self.site.cell is None:
            cell = open_env(self.site.simulation).fingerprint
        else:
            cell = Path(self.site.cell).read_text() if is_file(self.site.cell) else ""
        now = fingerprint([self.settings.model_dump_json(), __version__, cell])
        mark = (
            self.folder
            / _RUNS_FOLDER
            / f"defaults-{fingerprint([self._setup(0).model_dump_json()])[:12]}"
        )
        if mark.exists() and mark.read_text() != now:
            raise InputError(
                f"{self.folder} holds a study that was begun with other defaults, another version "
                "or another cell. Give this one a new folder."
            )
        mark.write_text(now)

    def _site_supports(self, strategy: Strategy) -> bool:
        lacks = {
            "noisy": len(self.site.annotators) < 2 and "the site has only one annotator",
            "biased": self.site.cell not in _FORCE_IS_JUDGED and "its operators judge no force",
        }
        if lack := lacks.get(strategy.method.people):
            progress.say(strategy.name, f"It is left out, since {lack}.")
        return not lack

    def _rivals(self) -> list[Strategy]:
        """Each at whichever of the default's own choices of `real_fraction` suits it best."""
        tried = {n: [published(self.settings, n, one) for one in FRACTIONS] for n in PUBLISHED}
        found = self.compare(
            [s.but(cycles=1) for own in tried.values() for s in own], [TUNING_SEED]
        )
        return [max(own, key=lambda s: found[s.name][0].steps[1].success) for own in tried.values()]

    def _played(self, jobs: list[Job]) -> Iterator[StrategyRun]:
        if has_cluster():
            yield from on_workers(_quietly, jobs)
        elif self.workers == 1:
            yield from map(_quietly, jobs)
        else:
            with ProcessPoolExecutor(self.workers, get_context("spawn")) as pool:
                yield from pool.map(_quietly, jobs)

    def _setup(self, seed: int) -> Setup:
        return Setup(seed=seed, quick=self.quick, site=self.site)

    def _mirror(self, job: Job, strategy_run: StrategyRun) -> None:
        params = {"seed": job.setup.seed, "cell": self.site.simulation["cell"], "quick": self.quick}
        params |= job.strategy.method.model_dump(mode="json")
        steps = {
            number: step.model_dump(exclude={"conclusion"})
            for number, step in enumerate(strategy_run.steps)
        }
        self.log.course(job.file, job.strategy.name, params, steps)


def _quietly(job: Job) -> StrategyRun:
    with progress.silence():
        return play(job)
