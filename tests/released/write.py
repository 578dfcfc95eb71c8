"""Writes stores.tar.xz with the released code, which must be the only writer.

    git worktree add ../released eb8df3c
    cd ../released && PYTHONPATH=$OLDPWD python -m tests.released.write

The working directory comes first on the path, so `robot_flywheel` and the tests' helpers are the
release's. All data, labels and outcomes are made up. The deadlines are the longest that settings
allow: the open cycles become overdue at the end of 2036.

Each folder in the archive has a `project`, what the release said of it in `said.json`, and perhaps
a `robot`'s own folder. File times are kept to the nanosecond.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.episodes.channels import Camera, Channel
from robot_flywheel.episodes.episode import SIGHT, Origin
from robot_flywheel.project.create import create_from
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.project import Project
from robot_flywheel.project.record import Record
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.sight import Sight
from robot_flywheel.services.environment import QUIET
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.objects import digest_of
from tests.outside import linear, made_up
from tests.released import facts, site
from tests.released.site import answer, finish, flywheel
from tests.robot.bench import delivered
from tests.robot.cameras import encoder
from tests.support import copy_project, edit_settings, fill_in, in_process, rows_of, running_prefect

ARCHIVE = Path(__file__).with_name("stores.tar.xz")
WAITS = ("recordings", "labels", "adjudication", "trials", "canary", "approval")
SMALL = {
    "pretrain": {"steps": 300, "episodes": 30},
    "finetune": {"steps": 30},
    "collect": {"splits": {"validation": 0.2, "holdout": 0.2}},
    "triage": {"label_budget": 6, "correction_budget": 0},
    "deadlines": {f"{name}_days": 3650 for name in WAITS},
    # So short a training must reach the site on any processor.
    "evaluation": {
        "sim_episodes": 8,
        "min_sim_success": 0,
        "stress": {"margin": 0.99, "clean_margin": 0.99},
        "holdout": {"margin": 100, "slice_margin": 100, "min_shift": 100},
        "control": {"margin": 100},
        "shadow": {"margin": 0.99, "max_violation_share": 1},
        "max_trial_pairs": 30,
        "max_canary_pairs": 30,
    },
}
MISSED = {"failure_modes": {"missed": "It did not reach the mark."}}


class Story:
    """One project, of which copies are kept as it goes."""

    def __init__(self, root, name):
        self.folder, self._kept = root / "sites" / name, root / "kept"
        self.robot = self.folder.with_name(f"{name}-robot")

    def advance(self, *options):
        return flywheel(self.folder, "advance", *options)

    def keep(self, name, awaited, **more):
        folder, status = self.folder, flywheel(self.folder, "status")
        assert (status["waiting_for"], status["next_step"]) == (awaited, None), status["message"]
        releases = facts.releases_of(folder)
        said = {
            "status": facts.essentials(folder, status),
            "data": facts.data_of(folder),
            "releases": releases,
            "actions": {version: facts.actions_of(folder, version) for version in releases},
        }
        copy_project(folder, self._kept / name / "project")
        if self.robot.exists():
            shutil.move(self.robot, self._kept / name / "robot")
        (self._kept / name / "said.json").write_text(json.dumps(said | more, indent=1))
        return status

    def go_back_to(self, name):
        shutil.rmtree(self.folder)
        shutil.copytree(self._kept / name / "project", self.folder)
        return flywheel(self.folder, "status")

    def spool(self):
        """Two shifts without the store: one recording is left half sent, and one not yet packed.

        Returns what the release would have delivered.
        """
        with Robot(self.folder, "arm-2", folder=self.robot) as robot:
            assert robot.refresh()
        steps = facts.observations(Project(self.folder).settings.channels)
        away = self.folder.rename(self.folder.with_name("unmounted"))
        for shift in range(2):
            robot = Robot(self.folder, "arm-2", folder=self.robot)
            for number in (2 * shift + 1, 2 * shift + 2):
                with robot.episode(scene=f"tray-{number}") as live:
                    for seen in steps:
                        live.act(seen | {made_up.STATE: seen[made_up.STATE] * number})
                    live.record(steps[0], [0.5, 0.5], takeover=number == 1)
                    live.success = number > 2
            robot.close(timeout_s=2)
        away.rename(self.folder)
        with tempfile.TemporaryDirectory() as scratch:
            store = LocalStore(scratch)
            shutil.copytree(self.folder / "releases", store.root / "releases")
            own = shutil.copytree(self.robot, store.root / "robot")
            with Robot(store, "arm-2", folder=own) as robot:
                assert robot.flush()
            return {one.origin.scene: facts.episode_facts(one) for one in delivered(store)}


def write_bag(folder, number):
    """Each message is logged some time after its stamp, and the two topics by different delays."""
    types = get_typestore(Stores.ROS2_HUMBLE)
    kind, start = "sensor_msgs/msg/JointState", int(site.MONDAY.timestamp()) * 10**9
    topics = {"/joint_states": ("observation.state.", "xy", 0), "/commands": ("action.", "ab", 15)}
    with Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        for topic, (prefix, names, delay) in topics.items():
            connection = bag.add_connection(topic, kind, typestore=types)
            for step, row in enumerate(site.frames_of(number)):
                at = start + step * 10**9 // site.FPS
                stamp = types.types["builtin_interfaces/msg/Time"](*divmod(at, 10**9))
                header = types.types["std_msgs/msg/Header"](stamp, "")
                values, none = np.array([row[prefix + name] for name in names]), np.zeros(0)
                message = types.types[kind](header, list(names), values, none, none)
                bag.write(connection, at + delay * 10**7, types.serialize_cdr(message, kind))
    (folder / "origin.yaml").write_text(
        "purpose: demonstration\nmapping:\n  fps: 10\n  action: /commands.position\n"
        "  observations: {state: /joint_states.position}\n"
    )


def write_export(file, episode, outcome, hour):
    """As Label Studio exports one annotation."""
    result = [{"from_name": "outcome", "value": {"choices": [outcome]}}]
    annotation = {"completed_by": 1, "updated_at": f"2026-03-03T{hour}:00:00Z", "result": result}
    task = {"id": 1, "data": {"episode": episode}, "annotations": [annotation]}
    file.write_text(json.dumps([task]))


def line(root):
    """Logs, the built-in trainer and no simulator: every wait, and every way of closing."""
    story = Story(root, "line")
    folder, inbox = story.folder, story.folder / "inbox"
    site.write_log(root / "shown.csv", {n: {} for n in range(1, 21)}, purpose="demonstration")
    in_process("init", folder, "--from", root / "shown.csv")
    edit_settings(folder, **SMALL, taxonomy=MISSED)
    write_bag(inbox / "recordings/bag", 50)
    assert finish(folder, story.advance())["conclusion"] == "promoted"
    edit_settings(
        folder,
        triage={"correction_budget": 2},
        labels={"experts": ["expert"]},
        evaluation={"require_approval": True},
    )
    story.advance("--open")
    story.keep("recordings", "recordings")

    site.produce(folder, range(200, 224), "v1")
    site.write_log(inbox / "recordings/old.csv", {230: {}, 231: {}}, robot="arm-1", release="v1")
    site.write_results(inbox / "outcomes/daily.csv", {230: "failure"})
    story.advance()
    # Later files that sort first, a daily export written over, and a log that was archived.
    # A second delivery, and an edit to a sidecar, both of which the release passed over.
    (inbox / "recordings/again").mkdir()
    for file in inbox.glob("recordings/line-200.*"):
        shutil.copy(file, inbox / "recordings/again")
    with (inbox / "recordings/line-200.origin.yaml").open("a") as sidecar:
        sidecar.write("operator: operator-2\n")
    site.write_results(inbox / "outcomes/amended.csv", {201: "failure", 204: "success"})
    site.write_results(inbox / "outcomes/daily.csv", {231: "success"})
    for file in inbox.glob("recordings/old.*"):
        file.unlink()
    story.advance()
    request = Path(story.keep("labels", "labels")["request"])

    sheet = site.label(folder, request)
    story.advance()
    site.write_table(inbox / "labels/amended.csv", [rows_of(sheet)[-1] | {"exclude": "x"}])
    plain = {key: rows_of(sheet)[0][key] for key in ("episode", "outcome", "failure_mode")}
    site.write_table(inbox / "labels/no-batch.csv", [plain | {"annotator": "annotator-3"}])
    site.correct(folder, request, most=1)
    story.advance()
    answer(folder, story.keep("corrections", "recordings"))
    request = Path(finish(folder, story.keep("adjudication", "adjudication"), "trials")["request"])

    sheet = site.run_trials(folder, request, tie=True, scenes=3)
    story.advance()
    fill_in(sheet, inbox / "outcomes/again.csv", lambda n, _: {} if n else {"outcome": "failure"})
    story.advance()
    story.keep("trials", "trials")
    site.run_trials(folder, request, tie=True)
    site.run_canary(folder, story.advance(), pairs=3, tie=True)
    story.advance()
    site.run_canary(folder, story.keep("canary", "canary"), pairs=27, tie=True)
    story.advance()
    story.keep("review", "approval")

    answer(folder, story.go_back_to("trials"))
    answer(folder, story.keep("approval", "approval"))
    story.keep("promoted", None, spooled=story.spool())
    flywheel(folder, "rollback", "--who", "owner", "--reason", "It drops parts.")
    flywheel(folder, "withdraw", "cycle-2", "--corrections", "--who", "owner")
    story.advance()
    story.keep("withdrawn", None)

    story.go_back_to("promoted")
    flywheel(folder, "rollback", "--who", "owner", "--reason", "It drops parts.")
    edit_settings(folder, triage={"correction_budget": 0}, labels={"experts": []})
    site.produce(folder, range(301, 380, 4), "v1")
    (inbox / "outcomes/notes.csv").write_text("shift,remark\nlate,quiet\n")
    finish(folder, story.advance("--open"))
    story.keep("rolled-back", None)


def cell(root):
    """A user's own cell, as `init` writes it, calibrated to a site whose carriage is heavier."""
    story = Story(root, "cell")
    folder = story.folder
    in_process("init", folder, "--cell", "carriage.py")
    edit_settings(folder, **SMALL, calibration={"episodes_per_robot": 8})
    story.advance()
    robot = Robot(folder, "arm-1")
    release = robot.release("v1")
    heavier = load_cell("carriage.py", {"mass_kg": (1.8, 2.0)}, folder)
    origin = Origin(purpose="production", robot="arm-1", release="v1")
    attempts = Run(heavier, release.policy)(heavier.draw(Scenes.numbered(16)))
    robot.deliver([replace(one.episode, origin=origin) for one in attempts], release.manifest)
    finish(folder, story.advance(), "trials")
    project = Project(folder)
    found = Holdings(project, project.record()).calibration(heavier.shape)
    story.keep("cell", "trials", calibration=found.model_dump(mode="json")["ranges"])


def external(root):
    """A registered checkpoint, whose trainer and adapter are commands."""
    story = Story(root, "external")
    folder, shown = story.folder, [made_up.episode(number) for number in range(10)]
    in_process("init", folder, "--from", made_up.record(root / "taught", shown))
    shutil.copy(linear.__file__, folder)
    commands = {
        "trainer": ["python", "linear.py", "{dataset}", "{incumbent}", "{output}"],
        "adapter": ["python", "{adapters}/serve.py", "linear.py"],
    }
    edit_settings(folder, **SMALL, taxonomy=MISSED, outside=commands)
    flywheel(folder, "register", linear.save(root / "first", site.GAIN / 2), "--who", "owner")
    assert finish(folder, story.advance())["conclusion"] == "promoted"
    shutil.rmtree(folder / "seen")  # the trainer's own
    ran = [
        made_up.episode(100 + number, purpose="production", release="v2") for number in range(10)
    ]
    made_up.record(folder / "inbox/recordings/filmed", ran)
    story.advance("--open")
    story.keep("external", "labels")


def camera(root):
    """Video, and a frozen encoder whose one feature is the picture's brightness."""
    story, graph = Story(root, "camera"), encoder(1 / 255, flagged=True)
    folder, shown = story.folder, [made_up.episode(number) for number in range(10)]
    lens = Camera(key=made_up.CAMERA, height=16, width=16, feeds=SIGHT, frozen=digest_of(graph))
    sight = Sight(graph, lens, Channel(names=("filmed", "brightness")))
    create_from(folder, made_up.record(root / "filmed", shown), Origin(), make_sight=lambda: sight)
    edit_settings(folder, **SMALL, taxonomy=MISSED)
    finish(folder, story.advance(), "trials")
    # Sheets of the site's own, in which a trial is known by its place. The second is the whole.
    for name, outcomes in (("own", ["failure", "success"]), ("own-amended", ["success"] * 30)):
        rows = [{"policy": "v1", "outcome": outcome} for outcome in outcomes]
        site.write_table(folder / f"inbox/outcomes/{name}.csv", rows)
        status = story.advance()
    assert status["conclusion"] == "promoted"
    ran = [
        made_up.episode(100 + number, purpose="production", release="v1") for number in range(10)
    ]
    made_up.record(folder / "inbox/recordings/line", ran)
    episode = rows_of(Path(story.advance("--open")["request"], "labels.csv"))[0]["episode"]
    for name, outcome, hour in (("export", "failure", 10), ("amended", "success", 11)):
        write_export(folder / f"inbox/labels/{name}.json", episode, outcome, hour)
        story.advance()
    story.keep("camera", "labels", spooled=story.spool())


def pack(kept):
    def exact(member):
        seconds, rest = divmod((kept / member.name).stat().st_mtime_ns, 10**9)
        member.pax_headers = {"mtime": f"{seconds}.{rest:09}"}
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for folder in sorted(kept.iterdir()):
            archive.add(folder, folder.name, filter=exact)


def main():
    assert Record(id="").format_version == 1, "This is not the released code. See the docstring."
    os.umask(0o022)
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory(prefix="sites-") as scratch:
        root, path = Path(scratch), f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        os.environ.update(QUIET, PREFECT_HOME=scratch, PATH=path, PYTHONDONTWRITEBYTECODE="1")
        with running_prefect(root) as url:
            os.environ["PREFECT_API_URL"] = url
            with patch("robot_flywheel.tracking.mirror.mirror", return_value={}):
                for story in (camera, line, external, cell):
                    story(root)
        pack(root / "kept")


if __name__ == "__main__":
    main()
