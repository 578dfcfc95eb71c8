"""A project's earlier cycles, made up: production, corrections, trials and a ruling on them."""

from datetime import UTC, datetime

import numpy as np

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.project_data import TrialOutcomes
from robot_flywheel.config.settings import SplitSettings
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.evaluation.plans import plan_trials
from robot_flywheel.evaluation.trials import TrialRow
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.operations.create import create_project
from robot_flywheel.outcomes.incidents import Incidents
from robot_flywheel.outcomes.line_results import LineResult, dump_results
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import PLAN, Deployment, Record, ReleaseEntry
from robot_flywheel.state.transitions import Result, after_stage, opened
from tests.episodes.made_up import CHANNELS, episode

NOW = datetime(2027, 1, 4, tzinfo=UTC)
_NO_FILES = dict.fromkeys(("digest", "manifest", "checkpoint"), "")


class History:
    """v1 is in production throughout."""

    def __init__(self, folder, **settings):
        self.project = create_project(folder, job="Lift", channels=CHANNELS, **settings)
        self.put, self.results = self.project.objects.put, []
        first = ReleaseEntry(version="v1", cycle=1, registered=True, **_NO_FILES)
        self.record = Record(id="x", releases=[first], deployment=Deployment(production="v1"))

    def context(self, stage):
        return Context(self.project, self.record, stage, NOW)

    def open(self):
        settings = self.put(self.project.settings.model_dump_json().encode())
        self.record = opened(self.record, settings, NOW)
        self._change(rows=(self.record.cycles[-1].rows[0], self.record.data.episodes))

    def close(self, conclusion):
        self._change(conclusion=conclusion, closed_at=NOW, after=self.record.data)

    def produce(self, product, failures, successes, **origin):
        """Returns the scenes that failed."""
        start = self.record.data.episodes
        scenes = [f"s{start + n}" for n in range(failures + successes)]
        good = [n >= failures for n in range(len(scenes))]
        facts = {"purpose": "production", "release": "v1", "conditions": {"product": product}}
        made = self._add(scenes, good, Origin(**facts | origin))
        self.results += [
            LineResult(one.id, None, None, ok) for one, ok in zip(made, good, strict=True)
        ]
        self._data(line_results=self.put(dump_results(self.results)))
        return scenes[:failures]

    def correct(self, scenes, good, purpose="correction"):
        self._add(scenes, good, Origin(purpose=purpose), takeover=np.arange(6) > 2)

    def tried(self, candidate, pairs):
        """Each pair has a product, both releases' successes, and if the candidate collided."""
        entry = ReleaseEntry(version=candidate, cycle=len(self.record.cycles), **_NO_FILES)
        self.record = self.record.but(releases=(*self.record.releases, entry))
        self._change(candidate=candidate)
        plan = plan_trials(self.context("trials").name, candidate, "v1", len(pairs), 0)
        rows = [
            TrialRow(scene.name, release, good, Incidents(hits), (f"product={product}",))
            for scene, (product, ours, theirs, hit) in zip(plan.scenes, pairs, strict=True)
            for release, good, hits in ((candidate, ours, hit), ("v1", theirs, False))
        ]
        stored = self.put(TrialOutcomes(rows=rows).model_dump_json().encode())
        self._data(trials=self.record.data.trials | {plan.name: stored})
        outputs = {f"{plan.name}{PLAN}": plan.model_dump_json().encode()}
        self.stage("trials", Result("done", "", outputs=outputs))
        evidence = GateEvidence(self.context("trials"))
        self.stage("trials", evidence.result("trials"))
        return evidence.conclusion or "inconclusive"

    def stage(self, name, result):
        self.record = after_stage(self.record, name, result, self.project.objects, (NOW, NOW))

    def _add(self, scenes, good, origin, **fields):
        start, sure = self.record.data.episodes, np.ones(6, np.float32)
        made = [
            episode(n, origin=origin.but(scene=one), reported_success=ok, confidence=sure, **fields)
            for n, (one, ok) in enumerate(zip(scenes, good, strict=True), start)
        ]
        catalogue = Catalogue.load(self.project.objects, self.record.data.catalogue).add(
            [(f"log-{start}", made)],
            cycle=max(len(self.record.cycles), 1),
            purpose="production",
            splits=SplitSettings(),
        )
        self._data(catalogue=catalogue.save(), episodes=len(catalogue.table))
        return made

    def _data(self, **changes):
        self.record = self.record.but(data=self.record.data.but(**changes))

    def _change(self, **changes):
        self.record = self.record.with_cycle(self.record.cycles[-1].but(**changes))
