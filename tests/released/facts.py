"""What a store holds and what its releases do, as plain data that two versions can agree on."""

import hashlib
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.robot.release import load_release
from robot_flywheel.state.project import Project
from tests.released.site import flywheel

STEPS = 4
_STATUS = ("cycle", "conclusion", "waiting_for", "deadline", "production", "candidate", "canary")
_PATHS = ("request", "deliver_to", "report")
_ORIGIN = (
    "purpose",
    "name",
    "robot",
    "release",
    "canary",
    "day",
    "started_at",
    "operator",
    "scene",
)


def digest(arrays):
    joined = b"".join(np.ascontiguousarray(one, np.float32).tobytes() for one in arrays)
    return hashlib.sha256(joined).hexdigest()[:16]


def essentials(folder, status):
    """Of `status --json`. Wording may change, and so may the project's place."""
    return {
        **{key: status[key] for key in (*_STATUS, "episodes", "frames", "metrics")},
        **{key: status[key] and str(Path(status[key]).relative_to(folder)) for key in _PATHS},
        "stages": {one["stage"]: one["status"] for one in status["stages"]},
        "decisions": [[one["action"], one["release"], one["who"]] for one in status["decisions"]],
        **{key: len(status[key]) for key in ("refused", "alarms")},
        "settings_changed": status["settings_changed"],
    }


def episode_facts(episode):
    observed = [episode.observations[key] for key in sorted(episode.observations)]
    return {
        "frames": len(episode),
        "arrays": digest([episode.timestamps, episode.action, episode.takeover, *observed]),
        "reported_success": episode.reported_success,
        "cameras": sorted(episode.videos),
        **{key: str(getattr(episode.origin, key)) for key in _ORIGIN},
    }


def data_of(folder):
    record = (project := Project(folder)).record()
    data = ProjectData(project, record)
    table = data.catalogue.table
    return {
        "episodes": {
            name: episode_facts(episode) | {"split": table["split"][name]}
            for name, episode in zip(table.index, data.catalogue.episodes(table.index), strict=True)
        },
        "ledger": len(data.ledger.labels),
        "labels": sorted(
            [one.episode, one.annotator, one.batch, one.outcome] for one in data.labels
        ),
        "consensus": {name: [one.outcome, one.exclude] for name, one in data.consensus.items()},
        "end_of_line": data.end_of_line.success,
        "trials": {
            plan.name: [[row.scene, row.policy, row.success] for row in data.trial_rows(plan.name)]
            for plan in data.plans
        },
    }


def releases_of(folder):
    """From `releases` and `lineage`."""
    return {
        one["version"]: {
            **{key: one[key] for key in ("cycle", "digest", "level", "unproven")},
            "sources": sorted(
                [source["episode"], source["split"], source["annotator"] or ""]
                for source in flywheel(folder, "lineage", one["version"])["sources"]
            ),
        }
        for one in flywheel(folder, "releases")["releases"]
    }


def observations(channels):
    """A fixed attempt, step by step, as a robot's program would pass it."""
    camera, steps = channels.camera, []
    for step in range(STEPS):
        seen = {
            key: (0.1 + 0.05 * np.sin(step + np.arange(len(one.names)))).astype(np.float32)
            for key, one in channels.observations.items()
        }
        if camera:
            del seen[camera.feeds]
            seen[camera.key] = np.full((camera.height, camera.width, 3), 60 + 40 * step, np.uint8)
        steps.append(seen)
    return steps


def actions_of(folder, version):
    """(STEPS, actions + 1): each step's action and then its confidence."""
    project = Project(folder)
    release = load_release(project.store, version)
    policy = release.through(project.settings.outside.adapter_in(folder)).policy()
    with closing(policy) if release.manifest.kind == "outside" else nullcontext():
        policy.reset(np.ones(1, bool))
        decisions = [
            policy.act({key: value[None] for key, value in seen.items()})
            for seen in observations(release.manifest.channels)
        ]
    return [[*one.action[0].tolist(), float(one.confidence[0])] for one in decisions]
