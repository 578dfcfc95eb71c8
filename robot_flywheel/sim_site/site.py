"""The simulated site: it reads the outboxes and `releases/`, and writes to the inboxes.

Each piece of work is named and seeded, so doing it again after a crash delivers the same files.
"""

import json
from collections import Counter, defaultdict

import numpy as np

from robot_flywheel.errors import InputError
from robot_flywheel.labels.corrections import ATTEMPTS
from robot_flywheel.labels.keypoints import WANTED_COLUMN
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.robot.adapter import Adapter
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.sim_site.annotators import Truth, annotate
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.sim_site.line import Line, shift_name
from robot_flywheel.sim_site.request import Request
from robot_flywheel.store.base import Missing, Store

CANARY_EPISODES_PER_DAY = 1000


class Site:
    """The site in one quarter, whose production it delivers in so many `shifts`."""

    def __init__(
        self,
        description: SiteDescription,
        quarter: int,
        seed: int,
        store: Store,
        notebook: Store,
        adapter: Adapter | None = None,
        shifts: int = 1,
    ) -> None:
        self._line = Line(description, quarter, seed, store, notebook, adapter)
        self._store, self._notebook = store, notebook
        self._shifts = min(shifts, description.episodes_per_quarter)

    def produce(self) -> None:
        """The next shift of the quarter's production, if one is left."""
        line, parts = self._line, self._shifts
        run, done = f"q{line.quarter}", {entry.key for entry in self._notebook.list("shifts")}
        left = [
            at for at in range(parts) if f"shifts/{shift_name(run, at, parts)}.json" not in done
        ]
        if len(left) == parts:
            line.probe()
        if left:
            line.produce(run, line.site.episodes_per_quarter, part=left[0], parts=parts)

    def answer_batch(self, folder: str) -> None:
        """Label a batch, and correct the scenes that it lists."""
        line, request = self._line, Request(self._store, folder)
        if scenes := request.to_correct:
            line.correct(scenes, ATTEMPTS)
        truths = {
            episode: Truth(*truth)
            for entry in self._notebook.list("shifts")
            for episode, truth in json.loads(self._notebook.get(entry.key)).items()
        }
        crew, modes, rows = list(line.site.annotators), list(line.cell.failure_modes), []
        if folder.endswith(("-gold", "-adjudication")):
            crew = [line.site.adjudicator]
        everyone = folder.endswith("-recalibration")
        camera = line.cell.channels.first_camera
        size = (camera.width, camera.height) if camera else (0, 0)
        asked_before: Counter[str] = Counter()
        for row in request.label_rows:
            episode = row["episode"]
            if episode not in truths and folder.endswith("-phases"):
                raise InputError(
                    f"Simulated annotators can mark only their site's episodes, and {folder} asks "
                    f"about {episode}. Give the cell `segments`, so that no phase needs marking."
                )
            first = seed_of(line.seed, folder, episode) + asked_before[episode]
            asked_before[episode] += 1
            wanted = row.get(WANTED_COLUMN, "").split("; ")
            for annotator in crew if everyone else [crew[first % len(crew)]]:
                rng = np.random.default_rng(seed_of(line.seed, folder, episode, annotator.name))
                # They cannot tell how a demonstration went, so its own log stands.
                answers: dict[str, object] = {"annotator": annotator.name, "outcome": "unknown"}
                if truth := truths.get(episode):
                    answers = annotate(truth, annotator, modes, line.quarter, rng, wanted, size)
                rows.append(row | answers)
        request.deliver_labels(rows)

    def supervise(self, minutes: float, driven: float, watched: float) -> None:
        """An operator stands by ordinary work that nobody has picked, until the time is up.

        An episode takes `driven` minutes if they take over, and otherwise `watched`.
        """
        names = [f"q{self._line.quarter}-watched-{n:05d}" for n in range(int(minutes / watched))]
        spent = np.cumsum([])
        while len(spent) < len(names) and spent.max(initial=0) < minutes:
            taken = self._line.taken_over(names[len(spent) :][:SHARD_SIZE])
            spent = np.append(
                spent, spent.max(initial=0) + np.where(taken, driven, watched).cumsum()
            )
        self._line.correct(names[: np.count_nonzero(spent <= minutes)])

    def run_trials(self, folder: str) -> None:
        """The next sitting of a trial plan, returned as a part-filled sheet."""
        line, request = self._line, Request(self._store, folder)
        trials, answers = request.trials, {}
        scenes = [line.staged(one.scene, one.setup) for one in trials]
        rows = defaultdict(list)
        for row, one in enumerate(trials):
            rows[one.release].append(row)
        jobs = [(load_release(self._store, one), [scenes[at] for at in rows[one]]) for one in rows]
        each = line.run_each(jobs, films=False)
        for its, (_, names), ran in zip(rows.values(), jobs, each, strict=True):
            for row, attempt, product in zip(its, ran, line.products(names), strict=True):
                answers[row] = line.marks(attempt, INCIDENTS) | {"product": product}
        request.report(answers[row] for row in range(len(trials)))

    def run_canary(self) -> None:
        """One more day of production, shared as `current.json` says."""
        prefix = f"q{self._line.quarter}-canary"
        day = sum(f"/{prefix}" in entry.key for entry in self._notebook.list("shifts"))
        self._line.produce(f"{prefix}{day + 1}", CANARY_EPISODES_PER_DAY, canary_day=day)

    def true_success(self, version: str, scenes: int) -> float:
        """A release's success on fresh scenes of this quarter. It is never delivered."""
        key = f"truth/q{self._line.quarter}-{version}-{scenes}.json"
        try:
            return json.loads(self._notebook.get(key))
        except Missing:
            rate = self._line.true_success(load_release(self._store, version), scenes)
        self._notebook.put(key, json.dumps(rate).encode())
        return rate
