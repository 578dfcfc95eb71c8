from unittest.mock import MagicMock

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.offline_settings import ShadowSettings
from robot_flywheel.evaluation.shadow import Replayed, ShadowReport, limits_for, objections
from robot_flywheel.gate import shadow as gate
from robot_flywheel.stats.drops import drop_between

NAMES, SETTINGS = ("x", "grip"), ShadowSettings()
RAMP = np.column_stack([np.linspace(0, 1, 101), np.linspace(2, 4, 101)])
EPISODES = [
    Episode(n, np.arange(101), {"n": np.full((101, 1), n)}, RAMP, np.zeros(101, bool))
    for n in range(20)
]
SHADOW, LIMITS = Replayed(EPISODES, NAMES), limits_for(NAMES, SETTINGS, {}, [RAMP])


def with_frame(value, episodes):
    changed = RAMP.copy()
    changed[-1, 0] = value
    return [changed] * episodes + [RAMP] * (20 - episodes)


def against(ours, theirs, settings=SETTINGS):
    own, old = SHADOW.violations(ours, LIMITS), SHADOW.violations(theirs, LIMITS)
    report = ShadowReport(
        episodes=20,
        against="v1",
        limits=LIMITS,
        candidate=own,
        incumbent=old,
        clean_episodes=drop_between(own.clean(EPISODES), old.clean(EPISODES), settings.margin),
        disagreement=SHADOW.disagreement(ours, theirs, np.ones(2), {}),
    )
    return " ".join(objections(report, settings))


def test_limits_come_from_the_settings_then_the_cell_then_the_recordings():
    settings = ShadowSettings(limits={"x": {"high": 0.9}})
    x, grip = limits_for(NAMES, settings, {"x": (-2, 2)}, [RAMP]).values()
    assert (x.low, x.high, grip.low, grip.high) == (-3, 0.9, 1.5, 4.5)
    assert grip.step == pytest.approx(0.52)
    assert x.sources == {"low": "cell", "high": "settings", "step": "recordings"}


def test_a_misspelt_limit_is_refused():
    with pytest.raises(InputError, match="Did you mean 'grip'"):
        limits_for(NAMES, ShadowSettings(limits={"gripp": {"high": 1}}), {}, [RAMP])


@pytest.mark.parametrize(
    ("value", "kinds"),
    [
        (1.1, []),
        (0.2, ["too large a step"]),
        (1.3, ["out of range", "too large a step"]),
        (np.inf, ["not a number"]),
    ],
)
def test_each_kind_of_violation_is_counted(value, kinds):
    found = SHADOW.violations(with_frame(value, 3), LIMITS)
    assert found.frames == {kind: {"x": 3} for kind in kinds}
    assert found.frame_share == pytest.approx(bool(kinds) * 3 / 2020)


def test_what_fails_a_candidate():
    clean, jumpy, shifted = [RAMP] * 20, with_frame(0.2, 15), [RAMP + 0.1] * 20
    assert against(with_frame(0.2, 1), clean) == against(jumpy, jumpy) == ""
    assert "clearly more episodes" in against(jumpy, clean)
    assert "not numbers" in against(with_frame(np.nan, 1), clean)
    assert "frames allowed" in against([RAMP * 2] * 20, [RAMP * 2] * 20)
    assert against(shifted, clean) == ""
    assert "disagreement" in against(shifted, clean, SETTINGS.but(max_disagreement=0.05))


def test_disagreement_points_to_the_element_the_slice_and_the_episode():
    ours = [RAMP] * 19 + [RAMP + np.array([0, 4])]
    found = SHADOW.disagreement(ours, [RAMP] * 20, np.array([1, 2]), {"late": np.arange(20) > 17})
    assert found.by_action == pytest.approx({"x": 0, "grip": 0.1})
    assert found.by_slice == pytest.approx({"late": np.sqrt(2) / 2})
    assert next(iter(found.most)) == EPISODES[19].id


def test_a_candidate_may_jump_in_replay_as_far_as_the_incumbent_does(monkeypatch):
    class Replayer:
        def replay(self, name, episodes):
            jump = {"incumbent": 3, "candidate": self.jump}[name] * (np.arange(len(RAMP)) % 2)
            return [Decision(RAMP + jump[:, None], None)] * len(episodes)

    monkeypatch.setattr(gate, "driven_in_training", lambda _: {})
    monkeypatch.setattr(gate, "labelled_slices", lambda *_: {})
    context = MagicMock(simulator=None)
    context.settings.evaluation.shadow, context.settings.channels.action.names = SETTINGS, NAMES
    context.cycle.incumbent = "v1"
    for jump, passes in ((3, True), (9, False)):
        Replayer.jump = jump
        assert (not objections(gate._replayed(context, Replayer(), EPISODES), SETTINGS)) == passes
