"""The data that a record names, loaded when first asked for."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import pandas as pd
from pydantic import TypeAdapter

from robot_flywheel.calibration.record import Calibration
from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.evaluation.gate import Ruling
from robot_flywheel.evaluation.pairs import Pair, Run
from robot_flywheel.evaluation.plans import TrialPlan
from robot_flywheel.evaluation.slices import slices_of
from robot_flywheel.evaluation.trials import Tally, TrialRow, tally
from robot_flywheel.evaluation.verdict import VERDICT, Verdict
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Consensus, Ledger, latest
from robot_flywheel.labels.migrate import Migrated, migrate
from robot_flywheel.labels.quality.review import Review, review
from robot_flywheel.outcomes.incidents import Incidents
from robot_flywheel.outcomes.line_results import LineResult, load_results
from robot_flywheel.outcomes.matching import Joined, join_results
from robot_flywheel.outcomes.success import LABEL, MEASURED, episode_outcomes
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.robot.release import ENCODER, Release
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import PLAN, STAGES, Cycle, Record, Stage
from robot_flywheel.state.releases import stored_release
from robot_flywheel.store.objects import Objects
from robot_flywheel.triage.select import Pick

HELD = "held-corrections.json"
"""An output of the quality stage."""
PICKS, PICK_LIST = "picks.json", TypeAdapter(list[Pick])
"""An output of the triage stage."""
CALIBRATION = "calibration.json"
"""An output of the calibrate stage."""
ENCODER_CHECKPOINT = "encoder.npz"
"""Beside ENCODER, among the outputs of a stage that trains one."""


class HeldCorrections(Frozen):
    format_version: int = 1
    episodes: tuple[str, ...] = ()


def batch_of(label: Label) -> str:
    return label.batch or "unnamed"


def corrections_of(cycle: int) -> str:
    """Its key among the withdrawn, where it counts catalogue rows."""
    return f"cycle-{cycle}/corrections"


class TrialOutcomes(Frozen):
    format_version: int = 1
    rows: tuple[TrialRow, ...] = ()


class ProjectData:
    def __init__(self, project: Project, record: Record) -> None:
        self._objects, self._record, self._settings = project.objects, record, project.settings
        self._project = project

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.load(self._objects, self._record.data.catalogue)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.load(self._optional(self._record.data.labels))

    @cached_property
    def history(self) -> list[Label]:
        """Every label that is not withdrawn, as it was delivered."""
        withdrawn, labels = self._record.data.withdrawn, self.ledger.standing
        return [label for at, label in labels if at >= withdrawn.get(batch_of(label), 0)]

    @cached_property
    def migrated(self) -> Migrated:
        return migrate(latest(self.history), self._settings.taxonomy)

    @property
    def labels(self) -> Sequence[Label]:
        """Each annotator's latest label of each episode, in the current taxonomy."""
        return self.migrated.labels

    @property
    def channels(self) -> Channels:
        return self._settings.channels

    @cached_property
    def review(self) -> Review:
        """Superseded labels count, so that answering a gold item again does not erase a failed
        check.
        """
        return review(migrate(self.history, self._settings.taxonomy).labels, self._settings.labels)

    @cached_property
    def consensus(self) -> dict[str, Consensus]:
        """The labels that training uses.

        A correction counts as excluded if it is held or withdrawn, or failed at the line's check.
        """
        table = self.catalogue.table
        failed = [one for one, good in self.end_of_line.success.items() if not good]
        barred = table.index[table["purpose"].eq("correction") & table.index.isin(failed)].tolist()
        for cycle in self._record.cycles:
            if (quality := cycle.stages.get("quality")) and HELD in quality.outputs:
                stored = self._objects.get(quality.outputs[HELD])
                barred += parse_json(HeldCorrections, stored, HELD).episodes
            then = table.iloc[: self._record.data.withdrawn.get(corrections_of(cycle.number), 0)]
            asked = then["purpose"].eq("correction") & then["cycle"].eq(cycle.number)
            barred += then.index[asked].tolist()
        return self.review.consensus | dict.fromkeys(barred, Consensus("unknown", None, None, True))

    @property
    def labelled_success(self) -> dict[str, bool]:
        """For each episode whose outcome people could tell."""
        labels = self.consensus.items()
        return {name: one.outcome == "success" for name, one in labels if one.outcome != "unknown"}

    @cached_property
    def line_results(self) -> list[LineResult]:
        return load_results(self._optional(self._record.data.line_results))

    @cached_property
    def end_of_line(self) -> Joined:
        """The line's results as they were delivered. For success itself, see `outcomes`."""
        return _end_of_line(
            self._objects, self._record.data.catalogue, self._record.data.line_results
        )

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """By episode id: `success` and its `source`, as `episode_outcomes` gives them."""
        return episode_outcomes(
            self.catalogue.table, self.end_of_line.success, self.labelled_success
        )

    @cached_property
    def measured(self) -> dict[str, bool]:
        """Success, for the episodes that have an end-of-line result or a takeover."""
        return self._success_by(*MEASURED)

    @cached_property
    def judged(self) -> dict[str, bool]:
        """The same, with labelled episodes too. Those were picked, so this gives no rate."""
        return self._success_by(*MEASURED, LABEL)

    def _success_by(self, *sources: str) -> dict[str, bool]:
        rows = self.outcomes[self.outcomes["source"].isin(sources)]
        return dict(zip(rows.index.tolist(), rows["success"].tolist(), strict=True))

    def picks(self, up_to: int | None = None) -> list[Pick]:
        """Of every cycle, or of the first `up_to`, oldest first."""
        return [pick for cycle in self._record.cycles[:up_to] for pick in self.picks_in(cycle)]

    def picks_in(self, cycle: Cycle) -> list[Pick]:
        """What its triage chose, less what has been withdrawn since."""
        triage, catalogue = cycle.stages.get("triage"), self.catalogue
        stored = self._optional(triage.outputs.get(PICKS)) if triage else None
        return [
            pick
            for pick in PICK_LIST.validate_json(stored or b"[]")
            if pick.episode in catalogue.table.index and pick.episode not in catalogue.withdrawn
        ]

    def earlier_audits(self, cycle: Cycle) -> list[int]:
        """Within its rows, those at which the audits of cancelled cycles ended."""
        start, stop = cycle.rows
        within = (one for one in self._record.cycles if start < one.rows[1] < stop)
        return [one.rows[1] for one in within if one.number < cycle.number and self.picks_in(one)]

    def line_runs(self, episodes: Sequence[str]) -> list[Pair]:
        """Each episode as a pair with only one run. One with no result counts as a failure."""
        slices, marked = slices_of(self.catalogue.table.loc[list(episodes)]), self.end_of_line
        runs = (
            Run(self.measured.get(one, False), marked.incidents.get(one, Incidents()))
            for one in episodes
        )
        return [Pair((run,), slices[one]) for one, run in zip(episodes, runs, strict=True)]

    @cached_property
    def plans(self) -> list[TrialPlan]:
        """Oldest first."""
        stages = ((cycle, stage) for cycle in self._record.cycles for stage in cycle.stages)
        return [plan for place in stages for plan in self.plans_of(*place)]

    def plans_of(self, cycle: Cycle, stage: Stage) -> list[TrialPlan]:
        outputs = cycle.stages[stage].outputs if stage in cycle.stages else {}
        return [
            parse_json(TrialPlan, self._objects.get(digest), name)
            for name, digest in outputs.items()
            if name.endswith(PLAN)
        ]

    def trial_rows(self, plan: str) -> tuple[TrialRow, ...]:
        stored = self._optional(self._record.data.trials.get(plan))
        return parse_json(TrialOutcomes, stored, f"The trials of {plan}").rows if stored else ()

    def tallies_of(self, cycle: Cycle, stage: Stage) -> list[Tally]:
        return [
            tally(plan, self.trial_rows(plan.name), self._tasks_of_trials if plan.tasks else {})
            for plan in self.plans_of(cycle, stage)
        ]

    def ruling_of(self, cycle: Cycle) -> Ruling | None:
        """The last that a stage at the site stored."""
        outputs = (cycle.stages[stage].outputs for stage in STAGES if stage in cycle.stages)
        ruled = [files[VERDICT] for files in outputs if VERDICT in files]
        return parse_json(Verdict, self._objects.get(ruled[-1]), VERDICT).ruling if ruled else None

    @cached_property
    def _tasks_of_trials(self) -> dict[tuple[str, str], list[str]]:
        """As their recordings give them, by scene and release."""
        table, found = self.catalogue.table, dict[tuple[str, str], list[str]]()
        rows = table[table["purpose"].eq("trial")][["scene", "release", "task"]].dropna()
        for scene, release, task in rows.itertuples(index=False):
            found.setdefault((scene.casefold(), release), []).append(task)
        return found

    def calibration(self, shape: str, up_to: int | None = None) -> Calibration | None:
        """The latest of a cell with this shape, without failures whose label no longer stands."""
        stages = [cycle.stages.get("calibrate") for cycle in self._record.cycles[:up_to]]
        digests = [one.outputs[CALIBRATION] for one in stages if one and CALIBRATION in one.outputs]
        if not digests:
            return None
        found = parse_json(Calibration, self._objects.get(digests[-1]), CALIBRATION)
        allowed = self.catalogue.view("training").table.index
        standing = [
            one
            for one in found.failures
            if (label := self.consensus.get(one.episode))
            and (label.outcome, label.failure_mode, label.exclude) == ("failure", one.mode, False)
            and one.episode in allowed
        ]
        return found.but(failures=standing) if found.holds_for(shape) else None

    @cached_property
    def encoder(self) -> dict[str, str]:
        """The digests of the encoder that a new policy would have, if it is trained here."""
        cycle, production = self._record.open_cycle, self._record.deployment.production
        if cycle and (stage := cycle.stages.get("perceive")) and ENCODER in stage.outputs:
            return {name: stage.outputs[name] for name in (ENCODER, ENCODER_CHECKPOINT)}
        if production and (checkpoint := self._record.release(production).encoder_checkpoint):
            graph = str(self.release(production).manifest.encoder)
            return {ENCODER: graph, ENCODER_CHECKPOINT: checkpoint}
        return {}

    @cached_property
    def reencoded(self) -> Catalogue:
        """The catalogue, with the camera's channel recomputed from video by that encoder."""
        if not self.encoder:
            return self.catalogue
        image_encoder = ImageEncoder(
            self._objects.get(self.encoder[ENCODER]), self._settings.channels
        )
        return self.catalogue.through(image_encoder, self._project.store)

    def release(self, version: str) -> Release:
        return stored_release(self._project, self._record.release(version))

    def _optional(self, digest: str | None) -> bytes | None:
        return self._objects.get(digest) if digest else None


@lru_cache(1)
def _end_of_line(objects: Objects, catalogue: str | None, results: str | None) -> Joined:
    """Remembered by digest, since stage after stage asks about the same data."""
    table = Catalogue.load(objects, catalogue).table
    return join_results(load_results(objects.get(results) if results else None), table)
