"""A whole simulator in one file, with no MuJoCo: a point that must reach the origin."""

from functools import partial

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.simulators.simulator import Simulator

STATE, STEPS = "observation.state", 12


class Reach(Simulator):
    name, job, has_expert = "reach", "Reach the origin", True
    ranges = {"x": (-1, 1), "y": (-1, 1)}
    channels = Channels(
        fps=10, observations={STATE: Channel(names=("x", "y"))}, action=Channel(names=("a", "b"))
    )

    @classmethod
    def open(cls, source, settings, folder):
        simulator = cls()
        simulator.tolerance = float(source)
        return simulator

    def rollout(self, policy):
        def run(scenes):
            acting = policy()
            acting.reset(np.ones(len(scenes), bool))
            return self.run(lambda state: acting.act({STATE: state}), scenes)

        return run

    def expert(self, action_noise=0):
        return partial(self.run, lambda state: (-state / 2, np.ones(len(state))))

    def run(self, act, scenes):
        state = np.column_stack([scenes[axis] for axis in "xy"]).astype(np.float32)
        steps = []
        for _ in range(STEPS):
            action, confidence, *_ = act(state)
            steps.append((state, action, confidence))
            state = np.float32(state + action)
        episodes = (
            Episode(
                index=0,
                timestamps=np.arange(STEPS) / self.channels.fps,
                observations={STATE: states},
                action=actions,
                takeover=np.zeros(STEPS, bool),
                confidence=confidence,
            )
            for states, actions, confidence in zip(
                *(np.stack(one, 1) for one in zip(*steps, strict=True)), strict=True
            )
        )
        reached = np.linalg.norm(state, axis=1) < self.tolerance
        return [
            Attempt(
                episode,
                finished=bool(done),
                damage=False,
                collision=False,
                near_miss=False,
                ending={},
            )
            for episode, done in zip(episodes, reached, strict=True)
        ]
