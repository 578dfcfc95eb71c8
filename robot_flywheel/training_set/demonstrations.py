"""Which of a project's episodes are multiplied in simulation."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.sources import Source, phases_of, spliced
from robot_flywheel.simulators.simulator import Simulator
from robot_flywheel.training_set.label_weights import frame_weights, went_well


def uses_expert(simulator: Simulator, settings: Settings) -> bool:
    return simulator.has_expert and settings.pretrain.use_expert


def multiplies_corrections(simulator: Simulator, settings: Settings) -> bool:
    asked = settings.finetune.multiply_corrections
    return simulator.can_follow and (
        not uses_expert(simulator, settings) if asked is None else asked
    )


def demonstrations(catalogue: Catalogue, labels: Mapping[str, Consensus]) -> list[Episode]:
    """Those of the training split that nobody has excluded or called a failure."""
    view = catalogue.view("training")
    shown = view.episodes(view.table.index[view.table["purpose"].eq("demonstration")])
    return [one for one in shown if went_well(one.reported_success, labels.get(one.id))]


def as_sources(
    cell: Cell, episodes: Iterable[Episode], labels: Mapping[str, Consensus]
) -> list[Source]:
    """Those whose phases are known."""
    cut = ((one.id, phases_of(cell, one, _marked(one, labels))) for one in episodes)
    return [Source(name, pieces) for name, pieces in cut if pieces]


def corrections_as_sources(
    cell: Cell,
    episodes: Iterable[Episode],
    labels: Mapping[str, Consensus],
    hosts: Sequence[Source],
) -> list[Source]:
    """What a person drove in each, let into one of `hosts` after another."""
    sources = []
    for episode, host in zip(episodes, cycle(hosts)):
        driven = episode.takeover & (
            frame_weights(episode, labels.get(episode.id), cell.channels.fps, 0) > 0
        )
        own = phases_of(cell, episode, _marked(episode, labels))
        if pieces := spliced(cell, own, driven, host.pieces):
            sources.append(Source(episode.id, pieces))
    return sources


def _marked(
    episode: Episode, labels: Mapping[str, Consensus]
) -> Sequence[tuple[str, str, int, int]]:
    return labels[episode.id].segments if episode.id in labels else ()
