"""What every stage is given."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.simulators.simulator import Simulator, simulator_in
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Awaited, Record, Stage, Wait


class Context:
    def __init__(
        self,
        project: Project,
        record: Record,
        stage: Stage,
        now: datetime,
        carried: dict[str, Any] | None = None,
    ) -> None:
        self.carried = {} if carried is None else carried
        """Work that a stage leaves for a later one of the same run, which redoes any it lacks."""
        self.project, self.record, self.now = project, record, now
        self.cycle = record.cycles[-1]
        self.settings = project.settings_of(self.cycle)
        self.data = ProjectData(project, record)
        self._last = self.cycle.stages.get(stage)

    @property
    def name(self) -> str:
        """Of the cycle's batch and of its trial plan."""
        return f"cycle-{self.cycle.number}"

    @property
    def candidate(self) -> str:
        assert self.cycle.candidate, "a cycle with no candidate ends before it is judged"
        return self.cycle.candidate

    @cached_property
    def simulator(self) -> Simulator | None:
        return simulator_in(self.settings, self.project.folder, self.project.settings)

    def required_simulator(self) -> Simulator:
        if self.simulator is None:
            raise Unsupported("The project has no simulator.")
        return self.simulator

    def seed(self, use: str) -> int:
        return seed_of(self.settings.seed, self.cycle.number, use)

    def output(self, stage: Stage, name: str) -> bytes | None:
        """What a stage of this cycle has stored."""
        result = self.cycle.stages.get(stage)
        digest = result and result.outputs.get(name)
        return self.project.objects.get(digest) if digest else None

    @property
    def overdue(self) -> bool:
        return bool(self._last and self._last.wait and self.now >= self._last.wait.deadline)

    @property
    def hurried(self) -> bool:
        """The owner has stopped waiting for answers to this cycle's batch."""
        asked = self.cycle.stages.get("triage")
        hurries = (one.at for one in self.record.decisions if one.action == "hurry")
        return bool(asked and any(at >= asked.started_at for at in hurries))

    def wait(
        self, awaited: Awaited, inbox: str | None, days: float, request: str | None = None
    ) -> Wait:
        """The deadline is set when a request is made, and later rounds keep it."""
        earlier = self._last.wait if self._last else None
        deadline = (
            earlier.deadline
            if earlier and earlier.request == request
            else self.now + timedelta(days)
        )
        return Wait(awaited=awaited, request=request, door=inbox, deadline=deadline)
