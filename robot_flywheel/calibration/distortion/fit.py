"""The `calibrate` stage for a simulator that can only be run: each robot's distortions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from robot_flywheel.calibration.distortion.actions import Replay, fit_actions
from robot_flywheel.calibration.distortion.aim import FEWEST, Driven, ExpertModel, fit_aim
from robot_flywheel.calibration.distortion.estimates import (
    Finding,
    Frames,
    Values,
    unknown,
    values_of,
)
from robot_flywheel.calibration.distortion.sensors import fit_sensors
from robot_flywheel.calibration.fit_parameters import BETTER
from robot_flywheel.calibration.fit_ranges import fleet_of
from robot_flywheel.calibration.gaps import GapReport
from robot_flywheel.calibration.record import Calibration, End, Measured
from robot_flywheel.calibration.site_logs import Fit, SiteLogs
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.distortion import RegionalBias, kind_of, neutral, neutral_values
from robot_flywheel.sim.scenes import Range

_LONGEST, _FRAMES, _FEWEST, _FEWEST_HELD = 64, 576, 8, 4
"""Frames that are replayed, of an episode and in all, and episodes in any case."""
_SHORTEST = 4


def flat(episode: Episode, channels: Channels) -> Floats:
    return np.hstack([episode.observations[key] for key in channels.observations]).astype(float)


class DistortionFit:
    def __init__(
        self,
        channels: Channels,
        limits: Mapping[str, Range],
        replay: Replay,
        demonstrate: Callable[[], list[Episode]],
    ) -> None:
        """Both run the simulator with no distortion. With no expert, `demonstrate` gives none."""
        self._channels, self._replay, self._demonstrate = channels, replay, demonstrate
        spans = [limits.get(name, (-np.inf, np.inf)) for name in channels.action.names]
        self._limits, self._expert = np.transpose(spans), cache(self._model_expert)

    # The matrices are small: more threads double the CPU time, and results depend on the cores.
    @threadpool_limits.wrap(1)
    def __call__(
        self, logs: SiteLogs, ranges: Mapping[str, Range], known: Calibration, most: int
    ) -> Fit:
        """`ranges` are the simulator's own, and `known` is the calibration in use, or empty."""
        own = {name: span for name, span in ranges.items() if kind_of(name)}
        found: dict[str, dict[str, Measured]] = {}
        in_use, adopted, refused = dict(known.robots), [], []
        for robot in logs.fleet:
            earlier = known.robots.get(robot, {})
            before = {name: float(np.mean(span)) for name, span in own.items()}
            before |= values_of({name: one.low for name, one in earlier.items()})
            found[robot], in_use[robot] = {}, dict(earlier)
            for ends, scores in self._findings(logs, robot, before, most):
                if scores and scores[1] < BETTER * scores[0]:
                    adopted.append(scores)
                    in_use[robot] |= _measured({n: e for n, e in ends.items() if e.determined})
                elif scores:
                    refused.append(scores)
                    ends = {
                        name: end for name, end in ends.items() if not _is_new(name, end, before)
                    }
                found[robot] |= _measured(ends)
        before_error, error = np.mean(adopted or refused or [(0, 0)], axis=0)
        width = sum(len(one.names) for one in self._channels.observations.values())
        every = neutral_values(width, len(self._channels.action.names))
        listed = {*own, *known.ranges}
        report = GapReport(
            release=None,
            gaps=(),
            robots=_aligned(found, listed),
            not_randomised=(),
            reproduced={},
            validation_error={"before": before_error, "fitted": error},
            adopted=bool(adopted),
            unmeasured=[
                name for name in every if not any(name in one for one in (listed, *found.values()))
            ],
        )
        robots = _aligned(in_use, own)
        spans = {
            name: one.over(own.get(name, (neutral(name),) * 2))
            for name, one in fleet_of(robots).items()
            if one.low.determined
        }
        return Fit(known.but(robots=robots, ranges=spans), report)

    def _findings(self, logs: SiteLogs, robot: str, before: Values, most: int) -> list[Finding]:
        mine = self._frames(one.episode for one in logs.fleet[robot])
        others = logs.fleet.keys() - {robot}
        held = self._frames(
            one.episode for one in logs.validation if one.episode.origin.robot not in others
        )
        if (lacking := _FEWEST_HELD - len(held)) > 0:
            mine, held = mine[:-lacking], held + mine[-lacking:]
        if len(mine) < _FEWEST_HELD:
            raise Unsupported(f"Too few episodes of {robot} have commands and no empty cell.")
        actions, pairs, checks, driven = fit_actions(
            self._replay,
            _within(mine[:most], _FRAMES, _FEWEST),
            _within(held, _FRAMES // 2, _FEWEST_HELD),
            before,
            self._channels.fps,
        )
        sensors = fit_sensors(pairs, checks, driven, before)
        findings = [actions, sensors.noise, sensors.bias]
        people = list(self._driven(logs.driven.get(robot, ()), sensors.offset))
        if len(people) >= FEWEST and sensors.varied.any() and (expert := self._expert()):
            firsts = np.array([one.seen[0] for one in mine])
            findings.append(fit_aim(expert, people, firsts, sensors.varied, before))
        return findings

    def _frames(self, episodes: Iterable[Episode]) -> list[Frames]:
        return [one for one in map(self._sound, episodes) if one]

    def _sound(self, episode: Episode) -> Frames | None:
        if len(episode) < _SHORTEST or not episode.action.size:
            return None
        seen, action = flat(episode, self._channels), episode.action.clip(*self._limits)
        return Frames(seen, action) if np.isfinite(seen.sum() + action.sum()) else None

    def _driven(self, episodes: Iterable[Episode], offset: Floats) -> Iterable[Driven]:
        for episode in episodes:
            rows = episode.takeover | (episode.origin.purpose == "demonstration")
            if rows.sum() >= _SHORTEST and (whole := self._sound(episode)):
                yield Driven(whole.seen[0], Frames(whole.seen[rows] - offset, whole.action[rows]))

    def _model_expert(self) -> ExpertModel | None:
        episodes = self._frames(self._demonstrate())
        return ExpertModel(episodes) if len(episodes) >= 2 * FEWEST else None


def _within(episodes: Sequence[Frames], frames: int, fewest: int) -> list[Frames]:
    cut = [one.cut(_LONGEST) for one in episodes]
    return cut[: max(fewest, int((np.cumsum([len(one.seen) for one in cut]) <= frames).sum()))]


def _measured(ends: Mapping[str, End]) -> dict[str, Measured]:
    return {name: Measured(low=end, high=end) for name, end in ends.items()}


def _is_new(name: str, end: End, before: Values) -> bool:
    """A new distortion is reported only if validation bears it out."""
    return end.value != neutral(name) == before.get(name, neutral(name))


def _aligned(
    robots: Mapping[str, Mapping[str, Measured]], wanted: Collection[str]
) -> dict[str, dict[str, Measured]]:
    """The same names for each robot: `wanted`, and whatever may be distorted on any of them."""
    names = dict.fromkeys(
        name
        for mine in robots.values()
        for name, one in mine.items()
        if name in wanted or one.low.value != neutral(name) or not one.low.determined
    )

    def absent(name: str) -> Measured:
        end = unknown(neutral(name)).but(determined=bool(RegionalBias.named(name)))
        return Measured(low=end, high=end)

    return {
        robot: {name: mine.get(name) or absent(name) for name in names}
        for robot, mine in robots.items()
    }
