"""The recorded episodes, labels and calibration that a training set is built from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final, NamedTuple, Self

from robot_flywheel.calibration.record import Calibration
from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.known_outcomes import vouched_for
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.catalogue.value_model import known_outcomes
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.stage.context import Context

_TO_TRAIN_ON: Final = ("training", "validation", "simulated")


class TrainingData(NamedTuple):
    catalogue: Catalogue
    labels: Mapping[str, Consensus]
    calibration: Calibration | None = None
    outcomes: Mapping[str, bool] = {}
    """The success of production and exploration."""

    @classmethod
    def of(cls, data: ProjectData, simulator: Simulator | None) -> Self:
        """It holds no holdout or trial episode."""
        calibration = data.calibration(simulator.fingerprint) if simulator else None
        labels = vouched_for(data) | data.consensus
        return cls(data.reencoded.view(*_TO_TRAIN_ON), labels, calibration, _outcomes(data))

    @classmethod
    def before_cycle(cls, context: Context) -> Self:
        """Less whatever has been withdrawn or held out since, and as the incumbent sees it."""
        record, cycle, simulator = context.record, context.cycle, context.simulator
        stored = cycle.before.but(withdrawn=record.data.withdrawn)
        then = ProjectData(context.project, record.but(data=stored))
        now = context.data.catalogue.view(*_TO_TRAIN_ON)
        if cycle.incumbent and simulator and simulator.has_camera:
            encoder = context.data.release(cycle.incumbent).image_encoder()
            now = now.through(encoder, context.project.store)
        earlier = replace(now, table=now.table[now.table.index.isin(then.catalogue.table.index)])
        last = cycle.number - 1
        calibration = then.calibration(simulator.fingerprint, last) if simulator else None
        return cls(earlier, vouched_for(then, last) | then.consensus, calibration, _outcomes(then))


def _outcomes(data: ProjectData) -> dict[str, bool]:
    """An attempt that a person excluded has none."""
    known = known_outcomes(data, ("production", "exploration"))
    excluded = {name for name, label in data.consensus.items() if label.exclude}
    return {
        name: good for name, good in zip(known.index, known, strict=True) if name not in excluded
    }
