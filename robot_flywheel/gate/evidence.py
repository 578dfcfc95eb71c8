"""Everything that the site has shown of a candidate so far, and the gate's ruling on it."""

from functools import cache, cached_property, partial

import numpy as np

from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.episodes.tasks import metric_name
from robot_flywheel.evaluation.futility import EarlyStop, futility
from robot_flywheel.evaluation.gate import Guard, rule, success_e_values
from robot_flywheel.evaluation.grading import grade
from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.evaluation.pairs import Outcomes, Pair
from robot_flywheel.evaluation.plans import TrialPlan
from robot_flywheel.evaluation.verdict import VERDICT, Verdict
from robot_flywheel.gate.tasks import production_slices
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.stage.context import Context
from robot_flywheel.state.message import Code
from robot_flywheel.state.record import Conclusion, Deployment, Stage, Wait
from robot_flywheel.state.transitions import Result
from robot_flywheel.stats.rates import exact_rate

PAIRS = "pairs.json"
"""An output of the canary stage."""
STOP = "early-stop.json"
"""An output of the trials or the canary, if they ended early with no verdict."""
_TRIED: tuple[Stage, ...] = ("regression", "trials", "review")
_CODES: dict[str, Code] = {"promote": "better", "reject": "worse", "open": "undecided"}


class CanaryPairs(Frozen):
    """Candidate's and incumbent's episodes. Only ever appended to, so the test never restarts."""

    format_version: int = 1
    pairs: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, context: Context) -> "CanaryPairs":
        return parse_json(cls, context.output("canary", PAIRS) or b"{}", PAIRS)


class Stopped(Frozen):
    format_version: int = 1
    why: EarlyStop
    scenes: int
    """How many of the trial plan's counted then."""
    worth_extending: bool = False
    """A test can be futile only because few of its pairs were left."""


def stopped(context: Context, stage: Stage) -> Stopped | None:
    stored = context.output(stage, STOP)
    return parse_json(Stopped, stored, STOP) if stored else None


def found_futile(context: Context) -> EarlyStop | None:
    """Why the trials or the canary gave up, unless an extension could help or has been run."""
    if context.data.plans_of(context.cycle, "review"):
        return None
    stops = filter(None, (stopped(context, "trials"), stopped(context, "canary")))
    return next((one.why for one in stops if one.why.futile and not one.worth_extending), None)


class GateEvidence:
    """The pairs in the order they ran: regression suite, trials, canary, extensions."""

    def __init__(self, context: Context, canary: CanaryPairs | None = None) -> None:
        self._context, self._gate = context, context.settings.evaluation
        self.plans = cache(partial(context.data.plans_of, context.cycle))
        self.tallies = cache(partial(context.data.tallies_of, context.cycle))
        self.canary = canary or CanaryPairs.of(context)
        self.pairs = [
            *self._tried("regression"),
            *self._tried("trials"),
            *self._in_canary(),
            *self._tried("review"),
        ]
        staged = {name for plan in self.plans("regression") for name in _staged_in(plan)}
        slices = sorted(staged.union(production_slices(context)))
        planned = {name: text for plan in self.plans("trials") for name, text in plan.tasks.items()}
        self._tasks = {name: planned[name] for name in slices if name in planned}
        policies = 2 if context.cycle.incumbent else 1
        self.outcomes = Outcomes.of(self.pairs, policies, slices, self._tasks)
        self.ruling = rule(self.outcomes, self._gate)
        self._used = self.outcomes.success[self.outcomes.fresh][: self.ruling.success.pairs]
        threshold = f"the threshold of {self._gate.levels.supervised:.0%}"
        self._rival = context.cycle.incumbent or threshold

    def _tried(self, stage: Stage) -> list[Pair]:
        pairs = [pair for count in self.tallies(stage) for pair in count.pairs + count.beyond]
        if stage == "trials" and (stop := stopped(self._context, stage)):
            # Later scenes can only veto: they would go before pairs that the test has used.
            pairs[stop.scenes :] = [pair._replace(fresh=False) for pair in pairs[stop.scenes :]]
        return pairs

    def _in_canary(self) -> list[Pair]:
        """Less the pairs in which an episode was withdrawn, or its origin corrected, since."""
        if not self.canary.pairs:
            return []
        data, cycle = self._context.data, self._context.cycle
        table = data.catalogue.table
        ran = table["release"][table["purpose"].eq("production")].to_dict()
        releases = cycle.candidate, cycle.incumbent
        standing = [pair for pair in self.canary.pairs if tuple(map(ran.get, pair)) == releases]
        sides = (data.line_runs([pair[side] for pair in standing]) for side in (0, 1))
        return [
            Pair(ours.runs + theirs.runs, ours.slices | theirs.slices)
            for ours, theirs in zip(*sides, strict=True)
        ]

    @cached_property
    def passed_over(self) -> dict[str, int]:
        """A plan's first trial with no outcome, where later ones have one. It holds a promotion."""
        return {
            plan.name: count.skipped[0]
            for stage in _TRIED
            for plan, count in zip(self.plans(stage), self.tallies(stage), strict=True)
            if count.skipped
        }

    @property
    def all_run(self) -> bool:
        """Of the trials and their extensions. A site's own sheet may outgrow the first plan."""
        plans = self.plans("trials") + self.plans("review")
        counts = self.tallies("trials") + self.tallies("review")
        wanted = sum(len(one.scenes) for one in plans)
        return counts[-1].complete or sum(len(one.pairs) for one in counts) >= wanted

    @property
    def conclusion(self) -> Conclusion | None:
        if self.ruling.verdict == "promote" and not self.passed_over:
            return "promoted"
        if self.ruling.verdict != "reject":
            return None
        return "rejected" if self._context.cycle.incumbent or self.ruling.vetoes else "supervised"

    @property
    def undecided(self) -> Conclusion:
        """With nothing in production there is nothing to keep, and no data would ever come."""
        return "inconclusive" if self._context.cycle.incumbent or not self.pairs else "supervised"

    @property
    def grade(self) -> Grade:
        beat = self.ruling.success.verdict == "better" and not self._context.cycle.incumbent
        source = "trials and canary episodes" if self.canary.pairs else "trials"
        return grade(self.pairs, source, self._gate, self._gate.levels.supervised if beat else 0)

    def result(
        self,
        stage: Stage,
        *,
        ends: Conclusion | None = None,
        wait: Wait | None = None,
        deployment: Deployment | None = None,
    ) -> Result:
        """A stage's result, with the evidence as it stands. It gives no score while trials run."""
        metrics = self._metrics() | {"trials_run": sum(t.trials_run for t in self.tallies(stage))}
        outputs = self._outputs()
        if stage == "canary":
            metrics["canary_pairs"] = len(self.canary.pairs)
            outputs[PAIRS] = self.canary.model_dump_json().encode()
        said = self.progress(stage) if wait and wait.awaited == "trials" else self.verdict()
        return said.but(
            status="waiting" if wait else "failed" if ends == "rejected" else "done",
            metrics=metrics,
            outputs=outputs,
            wait=wait,
            ends=ends,
            deployment=deployment,
        )

    def stopping(self, result: Result, why: EarlyStop, then: str) -> Result:
        """`result`, ended early. `then` is a sentence on what follows from that."""
        stop = Stopped(
            why=why,
            scenes=len(self.tallies("trials")[0].pairs),
            worth_extending=not futility(self.outcomes, self._gate.max_trial_pairs, self._gate),
        )
        return result.adding(outputs={STOP: stop.model_dump_json().encode()}).but(
            code="futile" if why.futile else "handed over",
            summary=f"{result.summary} {why.describe()} {then}".strip(),
        )

    def progress(self, stage: Stage) -> Result:
        """With no score, from which an operator could tell the codes apart."""
        done, planned = len(self.tallies(stage)[-1].pairs), len(self.plans(stage)[-1].scenes)
        summary = f"{done:,} of up to {planned:,} scenes are complete."
        return Result("waiting", summary, code="needs trials", warnings=self._warnings())

    def verdict(self) -> Result:
        """The ruling's message alone."""
        ruling, candidate = self.ruling, self._context.candidate
        said = partial(Result, "done", warnings=self._warnings())
        success = self._on_success() if len(self._used) else ""
        totals = {"all_scenes": self._on_all_scenes()}
        if ruling.vetoes:
            summary = f"{candidate} is vetoed for {_listed(ruling.vetoes)}."
            return said(summary, code="vetoed", details={"success": success, **totals})
        if not success:
            return said("No trial has an outcome.", code="no data")
        incidents = [one for one in ruling.guards if one.kind == "incident"]
        recorded = [one for one in incidents if one.pairs]
        guards = f"No veto: {_listed(recorded)}." if recorded else "Incidents were not recorded."
        unclear = [one for one in recorded if one.state == "open"]
        if ruling.success.verdict == "better" and not ruling.ready_at and unclear:
            names = " or ".join(one.name.replace("_", "-") for one in unclear)
            success += f" A rise in {names} is not yet ruled out."
        if ruling.success.verdict == "better" and ruling.verdict == "open" and self._in_doubt():
            success += f" A fall in {' or '.join(self._in_doubt())} is not yet ruled out."
        details = {**totals, "guards": guards if incidents else ""}
        return said(success, code=_CODES[ruling.verdict], details=details)

    def _in_doubt(self) -> list[str]:
        unclear = (one.name for one in self.ruling.guards if one.state == "open")
        return [f"'{self._tasks[name]}'" for name in unclear if name in self._tasks]

    def _warnings(self) -> dict[str, str]:
        sentences = (
            f"The count of {plan} stops at trial {trial}, which has no outcome. Fill it in."
            for plan, trial in self.passed_over.items()
        )
        strayed = (
            f"In {plan.name}, {len(numbers):,} of the trials (first, trial {numbers[0]}) ran "
            "another task than planned, by the sheet or the recording. Their scenes count only "
            "for incidents. Give the robot each row's task, or correct what is misreported."
            for stage in _TRIED
            for plan, count in zip(self.plans(stage), self.tallies(stage), strict=True)
            if (numbers := count.other_task)
        )
        return {"passed_over": " ".join(sentences), "other_task": " ".join(strayed)}

    def _on_success(self) -> str:
        verdict, pairs = self.ruling.success.verdict, len(self._used)
        shown = "not shown better or worse" if verdict == "inconclusive" else verdict
        ours, *theirs = self._used.sum(axis=0).astype(int)
        score = f"to {theirs[0]:,} in {pairs:,} pairs" if theirs else f"in {pairs:,}"
        candidate = self._context.candidate
        return f"{candidate} is {shown} than {self._rival}: {ours:,} successes {score}."

    def _on_all_scenes(self) -> str:
        every = self.outcomes.success[self.outcomes.fresh]
        if len(every) == len(self._used):
            return ""
        totals = " to ".join(f"{count:,.0f}" for count in every.sum(axis=0))
        return f"Successes in all {len(every):,} scenes that were run: {totals}."

    def _metrics(self) -> dict[str, float]:
        success = self.ruling.success
        figures = {
            "pairs": success.pairs,
            "log10_evidence_better": success.better,
            "log10_evidence_worse": success.worse,
            "guards": len(self.ruling.guards),
            "vetoes": len(self.ruling.vetoes),
        }
        for role, outcomes in zip(("candidate", "incumbent"), self._used.T, strict=False):
            figures |= rate_figures(f"{role}_success", exact_rate(outcomes.sum(), len(outcomes)))
            for guard in self.ruling.guards:
                if guard.kind == "incident" and guard.pairs:
                    figures[f"{role}_{guard.name}_rate"] = getattr(guard, role) / guard.pairs
        for name, task in self._tasks.items():
            runs = self.outcomes.success[self.outcomes.slices[name]]
            for role, outcomes in zip(("candidate", "incumbent"), runs.T, strict=False):
                rate = exact_rate(outcomes.sum(), len(outcomes))
                figures |= rate_figures(f"task/{metric_name(task)}/{role}_success", rate)
        return figures

    def _outputs(self) -> dict[str, bytes]:
        """The verdict, bound to the weights that it is about, and the path that led to it."""
        context, used = self._context, self._used
        versions = filter(None, (context.candidate, context.cycle.incumbent))
        verdict = Verdict(
            ruling=self.ruling,
            alpha=self._gate.alpha,
            digests={version: context.record.release(version).digest for version in versions},
        )
        outputs = {VERDICT: verdict.model_dump_json(indent=1).encode()}
        if not len(used):
            return outputs | self._guard_plot()
        e_values = success_e_values(used, self._gate)
        plot = Plot(
            title=f"Evidence that {context.candidate} differs from {self._rival}",
            x_label="Pairs" if context.cycle.incumbent else "Trials",
            y_label="Evidence (log10)",
            series=[
                Series(name=name, x=range(len(used) + 1), y=[0, *path.round(3)])
                for name, path in e_values._asdict().items()
            ],
            levels={"decides": -np.log10(self._gate.alpha)},
        )
        return outputs | plot.as_output("test") | self._guard_plot()

    def _guard_plot(self) -> dict[str, bytes]:
        cycle, guards = self._context.cycle, [one for one in self.ruling.guards if one.pairs]
        if not guards:
            return {}
        names = [f"{one.name.replace('_', '-')} ({one.pairs:,})" for one in guards]
        series = [
            Series(
                name=version, x=names, y=[100 * getattr(one, role) / one.pairs for one in guards]
            )
            for role, version in (("incumbent", cycle.incumbent), ("candidate", cycle.candidate))
            if version
        ]
        title = "Incidents, and failures by slice (scenes)"
        return Plot(title=title, y_label="% of scenes", series=series).as_output("guards")


def _staged_in(plan: TrialPlan) -> set[str]:
    return {name for scene in plan.scenes for name in scene.slices}


def _listed(guards: list[Guard]) -> str:
    return "; ".join(guard.describe() for guard in guards)
