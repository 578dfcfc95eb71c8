"""A selection of episodes, with their labels, as a LeRobot v3.0 dataset."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import pandas as pd

from robot_flywheel.catalogue.catalogue import WITHDRAWN
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Episode, Origin, Outcome
from robot_flywheel.episodes.lerobot.footage import copy_footage
from robot_flywheel.episodes.lerobot.write import Streamed, write_lerobot
from robot_flywheel.errors import InputError, choices
from robot_flywheel.labels.label import Segment
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.simulators.simulator import open_simulator
from robot_flywheel.state.project import Project
from robot_flywheel.store.base import Store
from robot_flywheel.store.url import open_store

LABELS_FILE = "labels.json"
_FACTS = (
    "purpose",
    "task",
    "split",
    "robot",
    "release",
    "day",
    "operator",
    "cycle",
    "recording",
    "scene",
)
_LABELLED = ("outcome", "failure_mode", "material", "lighting")


def selected(data: ProjectData, conditions: Sequence[str]) -> list[str]:
    """Each condition is `KEY=VALUE[,VALUE...]`, and an episode must meet all of them."""
    table = data.catalogue.table
    facts = table[list(_FACTS)].assign(episode=table.index)
    labels = pd.DataFrame.from_dict(data.review.consensus, "index", columns=Consensus._fields)
    stated = pd.DataFrame(map(json.loads, table["conditions"]), index=table.index)
    facts = facts.join(labels[list(_LABELLED)].astype(object)).join(
        stated.add_prefix("conditions.")
    )
    keep = table["purpose"].ne(WITHDRAWN)
    for condition in conditions:
        key, _, values = (part.strip().casefold() for part in condition.partition("="))
        if key not in facts or not values:
            raise InputError(f"--where {condition!r} is not KEY=VALUE. {choices(key, facts)}")
        column = facts[key].dropna().astype(str).str.strip().str.casefold()
        known = sorted(get_args(Outcome) if key == "outcome" else set(column))
        wanted = _listed(values, known)
        for value in set(wanted).difference(known):
            raise InputError(f"No episode has {key}={value}. {choices(value, known)}")
        keep &= column.isin(wanted).reindex(keep.index, fill_value=False)
    if not keep.any():
        raise InputError("No episode matches. Drop a --where, or run `flywheel advance` first.")
    return table.index[keep].tolist()


def _listed(text: str, known: Sequence[str]) -> list[str]:
    """The values between commas. A comma within a known value, such as a task, is its own."""
    pieces, values = text.split(","), []
    while pieces:
        runs = [",".join(pieces[:count]).strip() for count in range(len(pieces), 0, -1)]
        values.append(next((run for run in runs if run in known), runs[-1]))
        del pieces[: values[-1].count(",") + 1]
    return values


def export_real(project: Project, target: Store, conditions: Sequence[str]) -> dict[str, Any]:
    data = ProjectData(project, project.record())
    ids = selected(data, conditions)
    table = data.catalogue.table
    barred = {one for one, label in data.consensus.items() if label.exclude}

    def write(store: Store, own: list[str]) -> dict[str, Any]:
        facts = [
            _described(one, data.review.consensus.get(one))
            | {"split": table["split"][one], "exclude": one in barred}
            for one in own
        ]
        episodes = Streamed(partial(data.catalogue.stream, own))
        return _write(project, store, episodes, int(table["frames"][own].sum()), facts)

    most, *others = _by_cameras(table["videos"][ids])
    done: dict[str, Any] = write(target, most) | {"others": []}
    for number, own in enumerate(others, 1):
        other = write(open_store(target.locate(f"other-cameras-{number}")), own)
        cameras = " and ".join(other["cameras"]) or "no camera"
        done["warnings"] += [
            f"{len(own):,} more episodes have video from {cameras}. "
            f"LeRobot needs the same cameras throughout, so they are in {other['dataset']}.",
            *other.pop("warnings"),
        ]
        done["others"].append(other)
    return done


def _by_cameras(videos: pd.Series) -> list[list[str]]:
    """The episodes of each set of cameras, the largest group first."""
    groups = defaultdict(list)
    for episode, refs in zip(videos.index, videos, strict=True):
        groups[frozenset(json.loads(refs))].append(episode)
    return [groups[one] for one in sorted(groups, key=lambda one: (-len(groups[one]), -len(one)))]


def export_simulated(project: Project, target: Store, count: int) -> dict[str, Any]:
    """The production release in simulation, labelled by the cell in the project's own words."""
    settings, record = project.settings, project.record()
    if not (settings.simulation and record.deployment.production):
        raise InputError("--simulated needs a project with a simulator and a production release.")
    simulator = open_simulator(settings.simulation, project.folder)
    release = ProjectData(project, record).release(record.deployment.production)
    scenes = simulator.draw(Scenes.numbered(count, settings.seed, "export"))
    attempts = roll_out(simulator.rollout(release.deployed_in_simulation), scenes, "Simulating")
    origin = Origin(
        purpose="production",
        world="simulated",
        release=release.manifest.version,
        conditions={"world": "simulated"},
    )
    labels = [
        Consensus(
            outcome="success" if one.success else "failure",
            failure_mode=None if one.success else simulator.failure_mode(one),
            onset=None if one.success else simulator.onset(one),
            exclude=one.diverged,
            segments=tuple(map(Segment._make, simulator.segments(one.episode))),
        )
        for one in attempts
    ]
    episodes = [replace(one.episode, origin=origin) for one in attempts]
    facts = [_described(one.id, label) for one, label in zip(episodes, labels, strict=True)]
    return _write(project, target, episodes, sum(map(len, episodes)), facts)


def _described(episode: str, label: Consensus | None) -> dict[str, Any]:
    if label is None:
        return {"episode": episode}
    segments = [segment._asdict() for segment in label.segments]
    return {"episode": episode, **label._asdict(), "segments": segments}


def _write(
    project: Project,
    target: Store,
    episodes: Sequence[Episode] | Streamed,
    frames: int,
    facts: list[dict[str, Any]],
) -> dict[str, Any]:
    if target.list():
        raise InputError(f"{target.locate()} is not empty. Export to a new folder.")
    settings = project.settings
    labels = {
        "format_version": 1,
        "taxonomy": settings.taxonomy.model_dump(mode="json"),
        "episodes": [{"episode_index": index, **one} for index, one in enumerate(facts)],
    }
    target.put(LABELS_FILE, json.dumps(labels, indent=1).encode())
    footage, left_out = copy_footage(project.store, target, episodes, settings.channels.fps)
    write_lerobot(target, "", settings.channels, episodes, settings.job, footage)
    return {
        "dataset": target.locate(),
        "episodes": len(facts),
        "frames": frames,
        "labelled": sum("outcome" in one for one in facts),
        "cameras": list(footage),
        "warnings": left_out,
    }
