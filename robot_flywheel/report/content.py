"""What a cycle's report says, section by section. None is what was not measured."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Literal, NamedTuple, TypeAlias

from robot_flywheel.calibration.gaps import GapReport
from robot_flywheel.charts.plot import Plot
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.labels.quality.agreement import Agreement
from robot_flywheel.labels.quality.annotators import AnnotatorReport
from robot_flywheel.state.record import Decision
from robot_flywheel.stats.difference import Difference
from robot_flywheel.stats.rates import Rate

Tone: TypeAlias = Literal["good", "bad", "open", "quiet"]


class Versus(NamedTuple):
    """Both releases in the same scenes."""

    name: str
    candidate: Rate
    incumbent: Rate | None
    note: str = ""


class Verdict(NamedTuple):
    tone: Tone
    status: str
    headline: str
    reasons: Sequence[str]
    head_to_head: Versus | None
    cautions: Sequence[str]
    log: Sequence[Decision]


class Period(NamedTuple):
    name: str
    release: str | None
    site: Rate | None
    simulated: Rate | None
    days: tuple[date, date] | None = None
    on_trial: bool = False
    """It is the candidate's, so its site figure is not of production."""


class Weeks(NamedTuple):
    mondays: Sequence[date]
    tasks: Mapping[str, Sequence[Rate | None]]
    """A rate for each of those weeks."""
    notes: Sequence[str]


class Production(NamedTuple):
    periods: Sequence[Period]
    findings: Sequence[str]
    causes: str
    """What points to a cause, if it has stalled."""
    source: str | None
    weeks: Weeks | None = None


class Film(NamedTuple):
    still: bytes
    """A JPEG, for paper."""
    video: bytes | None
    """An mp4. None from a camera that takes one picture."""


class Clip(NamedTuple):
    title: str
    simulated: bool
    caption: str
    episode: Episode
    onset: int | None = None
    rival: Episode | None = None
    """The incumbent in the same simulated scene."""
    film: Film | None = None


class Replay(NamedTuple):
    """One simulated scene, with the incumbent on the left and the candidate on the right."""

    film: Film
    incumbent: str | None
    """How it failed, which may be empty, or None for a success. So is `candidate`."""
    candidate: str | None
    caption: str


class Mode(NamedTuple):
    name: str
    meaning: str
    cases: int
    earlier: int
    """Its count in the cycle before."""
    evidence: Sequence[str] = ()
    before: Clip | None = None
    after: Clip | str = ""
    """Or why there is none."""
    replay: Replay | None = None


class Failures(NamedTuple):
    modes: Sequence[Mode]
    """Commonest first."""
    labelled: int
    earlier: int
    note: str
    trial: tuple[Clip, Clip] | None = None
    """One scene of the trials under both releases."""
    simulated: Replay | str = ""
    """A scene of the simulation check, if nothing else shows both; or why there is none."""


class CheckRow(NamedTuple):
    name: str
    question: str
    state: str
    tone: Tone
    summary: str
    details: str = ""
    rates: Sequence[Versus] = ()


class Checks(NamedTuple):
    rows: Sequence[CheckRow]
    guards: Sequence[Versus]
    test: Plot | None
    alpha: float
    tasks: Sequence[Versus] = ()
    """Success at the site, with the state of the task's guard."""


class Quality(NamedTuple):
    summary: str
    agreement: Mapping[str, Agreement] = {}
    least_agreement: float = 0
    shared: int = 0
    """Episodes that two annotators or more labelled."""
    annotators: Sequence[tuple[AnnotatorReport, Rate | None]] = ()
    missed: Rate | None = None


class Simulator(NamedTuple):
    note: str
    report: GapReport | None = None


class Payoff(NamedTuple):
    """What one cycle's hours bought."""

    cycle: int
    hours: float
    basis: str
    gain: Difference | None = None
    volume: int = 0
    then: Difference | None = None
    """How production changed once the release ran it."""

    @property
    def avoided(self) -> Difference | None:
        return _times(self.gain, self.volume) if self.gain and self.volume else None

    @property
    def per_hour(self) -> Difference | None:
        return _times(self.avoided, 1 / self.hours) if self.avoided and self.hours else None


class Work(NamedTuple):
    name: str
    done: int
    minutes_each: float


class Effort(NamedTuple):
    work: Sequence[Work]
    payoffs: Sequence[Payoff]
    """Oldest first. The last is this cycle's."""
    released: bool


class Advice(NamedTuple):
    what: str
    why: str
    command: str
    """Or a setting, with its value."""
    gain: float = 0
    """The most that it could add to the share of attempts that succeed."""
    minutes: float = 0
    """What it could save in a cycle."""


class Outlook(NamedTuple):
    basis: str
    advice: Sequence[Advice]
    """The greatest gain first."""
    least_gain: float
    least_minutes: int


class NextStep(NamedTuple):
    advice: Advice
    others: Mapping[str, str] = {}
    """What else the reader may type, to what it does."""


class StageRow(NamedTuple):
    name: str
    status: str
    summary: str
    details: str


class Content(NamedTuple):
    project: str
    job: str
    cycle: int
    stamp: str
    situation: str
    """The project's, for which the advice holds."""
    as_of: datetime
    simulated_site: bool
    incumbent: str | None
    candidate: str | None
    channels: Channels
    digests: Mapping[str, str]
    verdict: Verdict
    production: Production
    failures: Failures
    checks: Checks
    quality: Quality
    simulator: Simulator
    effort: Effort
    outlook: Outlook | None
    """None once a later cycle has opened, as is `next_step`."""
    next_step: NextStep | None
    stages: Sequence[StageRow]


def _times(gap: Difference, factor: float) -> Difference:
    return Difference(value=gap.value * factor, low=gap.low * factor, high=gap.high * factor)
