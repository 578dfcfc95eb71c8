"""Joints that are commanded and do not follow."""

from collections.abc import Iterator

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.episodes.integrity import Finding

STATE = "observation.state"
MIN_SECONDS = 0.5
"""A joint may lag its command for this long."""
SHORTFALL = 0.15
"""How far short a joint must stop to count as blocked, as a share of its command's span."""


class MotionCheck:
    """Pairs each command with the element of `observation.state` that has its name."""

    def __init__(self, channels: Channels) -> None:
        state = channels.observations.get(STATE)
        self._has_state = state is not None
        self._names = [name for name in channels.action.names if state and name in state.names]
        self._commands = [channels.action.names.index(name) for name in self._names]
        self._states = [state.names.index(name) for name in self._names] if state else []
        self._frames = max(3, round(MIN_SECONDS * channels.fps))

    def check(self, episode: Episode) -> Iterator[Finding]:
        if not self._has_state or len(episode) <= 2 * self._frames:
            return
        index, state = episode.index, episode.observations[STATE]
        # Commands given at the very end have had no time to take effect.
        spans, moves = np.ptp(episode.action[: -self._frames], axis=0), np.ptp(state, axis=0)
        if not moves.any():
            commands = "though its commands change" if spans.any() else "nor do its commands"
            message = f"Episode {index}: {STATE} never moves, {commands}."
            yield Finding(index, STATE, "never_moves", message, False)
            return
        for name, i, j in zip(self._names, self._commands, self._states, strict=True):
            command, position = episode.action[:, i], state[:, j]
            if spans[i] > SHORTFALL * spans.max() and moves[j] < 0.01 * spans[i]:
                message = (
                    f"Episode {index}: {name} is commanded from {command.min():.3g} to "
                    f"{command.max():.3g}, and never moves from {position[0]:.3g}."
                )
                yield Finding(index, f"{STATE}.{name}", "never_moves", message, False)
            elif spans[i] > SHORTFALL * spans.max():
                for sign in (1, -1):
                    if self._blocked(sign * command, sign * position, float(spans[i])):
                        message = (
                            f"Episode {index}: {name} stops at {sign * (sign * position).max():.3g}"
                            f" while commanded to {sign * (sign * command).max():.3g}."
                        )
                        yield Finding(index, f"{STATE}.{name}", "blocked", message, False)

    def _blocked(self, command: Floats, position: Floats, span: float) -> bool:
        """Whether it rests at its highest while a command that it otherwise follows goes on."""
        top = position.max()
        if command.max() - top < SHORTFALL * span:
            return False
        at_limit = (position > top - 0.005 * span) & (command > top)
        if at_limit.all() or np.count_nonzero(at_limit) < self._frames:
            return False
        # A command in other units, or a velocity, is never close to the position.
        # A joint that sags under gravity is always a little short.
        usual = np.median(np.abs(command - position)[~at_limit])
        follows = usual < SHORTFALL * min(span, command.max() - top)
        return bool(follows and np.ptp(command[at_limit]) > SHORTFALL * span)
