"""A demo that follows the parts of a study's method that settings cannot express."""

from pathlib import Path

from robot_flywheel.catalogue.production import CORRECTION_MINUTES, TRIAL_MINUTES
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.demo.demo import Setup
from robot_flywheel.demo.ungated import UngatedDemo, skipped
from robot_flywheel.orchestration.session import task_of
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.state.record import STAGES
from robot_flywheel.study.strategy import Method

NOISY_ERROR_RATE, BIASED_EFFORT = 0.45, 0.4


class StrategyDemo(UngatedDemo):
    def __init__(self, folder: Path, setup: Setup, method: Method) -> None:
        super().__init__(folder, setup)
        self.method, self.setup = method, setup.but(site=_with_people(setup.site, method))
        self.setup = self.setup.but(explore=setup.explore or method.explores)
        if method.gated:
            self.stages = {stage: task_of(stage).fn for stage in STAGES}
        if method.supervised_minutes:
            self.stages = self.stages | {"triage": skipped}
        if method.supervised_minutes or not method.checks:
            self.stages = self.stages | {"quality": skipped}

    def play(self, number: int) -> None:
        """Up to the end of that cycle."""
        while (closed := sum(bool(c.closed_at) for c in self.project.record().cycles)) < number:
            if minutes := self.method.supervised_minutes:
                self.advance(open_next=True, up_to="pretrain")
                self.site(closed + 1).supervise(minutes, CORRECTION_MINUTES, TRIAL_MINUTES)
            self.run_cycle()

    def effort(self, number: int) -> tuple[int, float]:
        """The episodes that an operator stood by in a cycle, and everyone's minutes."""
        record = self.project.record()
        cycle = record.cycles[number - 1]
        if not self.method.supervised_minutes:
            return round(cycle.metrics["corrected_episodes"]), cycle.metrics["human_minutes"]
        table = ProjectData(self.project, record).catalogue.table
        watched = table[table["purpose"].eq("correction") & table["cycle"].eq(number)]
        driven = int(watched["takeover_frames"].gt(0).sum())
        stood_by = len(watched) - driven + cycle.metrics["supervised_trials"]
        return len(watched), driven * CORRECTION_MINUTES + stood_by * TRIAL_MINUTES


def _with_people(site: SiteDescription, method: Method) -> SiteDescription:
    """Noisy: every annotator but the first guesses. Biased: the last operator overdoes it."""
    (careful, *others), (*sound, last) = site.annotators, site.operators
    if method.people == "noisy":
        noisy = [one.but(error_rate=NOISY_ERROR_RATE, drift_per_quarter=0) for one in others]
        return site.but(annotators=[careful, *noisy])
    if method.people == "biased":
        return site.but(operators=[*sound, last.but(effort_bias=BIASED_EFFORT)])
    return site
