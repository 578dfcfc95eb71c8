"""The one sequential test that runs through a candidate's trials and then its canary."""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.evaluation.rates import exact_rate
from robot_flywheel.evaluation.sequential import (
    Evidence,
    against_threshold,
    compare_paired,
    wealth_paths,
)
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.record import Conclusion, Status
from robot_flywheel.schema import Frozen
from robot_flywheel.tasks.context import Context


class Verdict(Frozen):
    format_version: int = 1
    evidence: Evidence
    alpha: float
    digests: dict[str, str]


class Contest:
    """The candidate's outcomes against the incumbent's in the same scenes, or a threshold."""

    def __init__(self, context: Context, ours: Sequence[bool], theirs: Sequence[bool]) -> None:
        gate, incumbent = context.settings.evaluation, context.cycle.incumbent
        self._context, self._alpha = context, gate.alpha
        if incumbent:
            differences = np.array(ours, float) - np.array(theirs, float)
            self.evidence = compare_paired(differences, gate.alpha)
            self._wealth = wealth_paths(differences)
        else:
            self.evidence = against_threshold(np.array(ours), gate.success_threshold, gate.alpha)
            self._wealth = wealth_paths(ours, gate.success_threshold)
        self._ours, self._theirs = ours[: self.evidence.pairs], theirs[: self.evidence.pairs]
        self._rival = incumbent or f"the threshold of {gate.success_threshold:.0%}"

    @property
    def conclusion(self) -> Conclusion | None:
        verdicts: dict[str, Conclusion] = {"better": "promoted", "worse": "rejected"}
        return verdicts.get(self.evidence.verdict)

    @property
    def status(self) -> Status:
        return "failed" if self.evidence.verdict == "worse" else "done"

    @property
    def summary(self) -> str:
        verdict, pairs = self.evidence.verdict, self.evidence.pairs
        if not pairs:
            return "No outcome has come back."
        shown = "not shown better or worse" if verdict == "inconclusive" else verdict
        score = f"{sum(self._ours):,} successes"
        score += f" to {sum(self._theirs):,} in {pairs:,} pairs" if self._theirs else f" in {pairs}"
        return f"{self._context.candidate} is {shown} than {self._rival}: {score}."

    @property
    def metrics(self) -> dict[str, float]:
        return {
            "pairs": self.evidence.pairs,
            "log10_evidence_better": self.evidence.better,
            "log10_evidence_worse": self.evidence.worse,
            **rate_figures("candidate_success", exact_rate(sum(self._ours), len(self._ours))),
            **rate_figures("incumbent_success", exact_rate(sum(self._theirs), len(self._theirs))),
        }

    @property
    def outputs(self) -> dict[str, bytes]:
        """The verdict, bound to the weights that it is about, and the path that led to it."""
        context, pairs = self._context, self.evidence.pairs
        versions = filter(None, (context.candidate, context.cycle.incumbent))
        verdict = Verdict(
            evidence=self.evidence,
            alpha=self._alpha,
            digests={version: context.record.release(version).digest for version in versions},
        )
        plot = Plot(
            title=f"Evidence that {context.candidate} differs from {self._rival}",
            x_label="Pairs" if context.cycle.incumbent else "Trials",
            y_label="Evidence (log10)",
            series=[
                Series(name=name, x=range(pairs + 1), y=[0, *path[:pairs].round(3)])
                for name, path in self._wealth._asdict().items()
            ],
            levels={"decides": -np.log10(self._alpha)},
        )
        return {"verdict.json": verdict.model_dump_json(indent=1).encode()} | plot.as_output("test")
