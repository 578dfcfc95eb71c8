"""Choosing by chance which of a robot's episodes explore, within its allowance."""

from pathlib import Path
from typing import Any

import numpy as np

from robot_flywheel.errors import InputError
from robot_flywheel.robot import disk
from robot_flywheel.robot.periodic import WarnOnce, why
from robot_flywheel.robot.perturbation import draw_offsets
from robot_flywheel.robot.release import Manifest
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store.permit import Permit


class _Count(Frozen):
    format_version: int = 1
    period: int | None = None
    explored: int = 0


class Explorer:
    """`file` keeps the count, so that a restart does not renew the allowance."""

    def __init__(self, robot: str, file: Path | None = None) -> None:
        self._robot, self._file, self._count, self._warn = robot, file, _Count(), WarnOnce()

    def toss(self, permit: Permit, manifest: Manifest, coin: np.random.Generator) -> dict[str, Any]:
        """For one episode of production outside a canary: what the coin says of its origin."""
        allowance = permit.allowances.get(self._robot)
        if allowance is None or permit.release != manifest.version:
            return {}
        try:
            count = self._load()
            explored = max(count.explored * (count.period == permit.period), allowance.received)
            if explored >= allowance.limit:
                return {}
            if coin.random() >= permit.share:
                return {"exploration_chance": permit.share}
            self._save(_Count(period=permit.period, explored=explored + 1))
        except (OSError, InputError) as error:
            self._warn("count", f"The robot does not explore: it cannot keep count. {why(error)}")
            return {}
        deviation = [permit.deviation.get(name, 0) for name in manifest.channels.action.names]
        return {
            "purpose": "exploration",
            "exploration_chance": permit.share,
            "perturbation": draw_offsets(deviation, 1, coin)[0].tolist(),
        }

    def _load(self) -> _Count:
        if self._file and self._file.exists():
            return parse_json(_Count, self._file.read_bytes(), str(self._file))
        return self._count

    def _save(self, count: _Count) -> None:
        if self._file:
            disk.write(self._file, count.model_dump_json().encode())
        self._count = count
