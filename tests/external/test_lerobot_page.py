"""docs/lerobot.md, run as it is written, with the real LeRobot.

The arm is made up, and so is every outcome, of rollouts and of trials. So this shows that the steps
work together, and not that the policy improves.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import count
from pathlib import Path
from queue import Queue
from unittest.mock import patch

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.robot.adapter import AdapterPolicy
from robot_flywheel.state.project import Project
from robot_flywheel.store.selection import reply_key
from tests.labels.batches import episodes_in
from tests.support import in_process, until

pytestmark = pytest.mark.lerobot

PAGE = (Path(__file__).parents[2] / "docs/lerobot.md").read_text()
USER = Path(__file__).with_name("lerobot_user.py")
ARM, TASK = "--robot.type=made_up --duration=0.5 --fps=10 --play_sounds=false", "Stack the cups"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def lerobot(*arguments, cwd):
    command = [os.environ["LEROBOT_PYTHON"], USER, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


class Arm:
    """The `arm` of the page's loop. An attempt is three steps."""

    def __init__(self):
        self.starts, self.attempts, self.sent = Queue(), [], []

    def wait_for_start(self):
        self.attempts += [self.sent] if self.sent else []
        self.sent = []
        return self.starts.get()

    def attempt(self):
        before = len(self.attempts)
        self.starts.put(TASK)
        return until(lambda: self.attempts[before:], 60)[0]

    def finished(self):
        return len(self.sent) == 3

    def send(self, action):
        self.sent.append(action)

    joints = staticmethod(lambda: [0, 0])
    top = wrist = staticmethod(lambda: np.zeros((32, 32, 3), np.uint8))
    leader_action_or_none = succeeded = staticmethod(lambda: None)


class Operator:
    """Standard input for `flywheel trial`. v2 always succeeds, and v1 one time in four."""

    def __init__(self, folder, run_first, stop_after=None):
        self.folder, self.run_first, self.stop_after = folder, run_first, stop_after
        self.done, self.turns = 0, count()

    def isatty(self):
        return False

    def readline(self):
        said = sys.stderr.getvalue()
        question = said.splitlines()[-1]
        if "set up." in question and self.done == self.stop_after:
            return "stop\n"
        if not question.startswith("Outcome"):
            return "\n"
        plan, code = re.findall(r"Plan (\S+)\.", said)[0], re.findall(r"Trial .*, (.+)", said)[-1]
        arms = json.loads((self.folder / f"releases/trials/{plan}/arms.json").read_text())["arms"]
        if not self.done:
            self.run_first(arms[code])
        self.done += 1
        return "s\n" if arms[code] == "v2" or next(self.turns) % 4 == 3 else "f\n"


class Reader:
    """Types the page's commands."""

    def __init__(self, root):
        self.here = root

    def type(self, line, stdin=None):
        program, *words = shlex.split(
            line.replace("$ARM", ARM).replace("$TASK", TASK), comments=True
        )
        if program == "cd":
            self.here /= words[0]
            return ""
        if program == "lerobot-rollout":
            return lerobot("rollout", *words, cwd=self.here)
        assert program == "flywheel"
        with patch.object(sys, "stdin", stdin):
            done = in_process(*words, cwd=self.here)
        print(f"$ {line}\n{done.stderr[-2500:]}{done.stdout}")
        return done.stdout


def first_action(printed):
    return json.loads(re.findall(r"^sent (.*)", printed, re.M)[0])


@pytest.mark.parametrize("kind", ["act", "diffusion"])
def test_the_page_leads_from_rollouts_to_a_release_on_the_robot(kind, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # LeRobot is installed uncompiled
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for name in ("HF_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    lerobot("make", kind, cwd=tmp_path)
    (sheet,), (loop,) = blocks("csv"), blocks("python")
    rows = [
        f"{dataset.name},{number},{'failure' if number % 3 == 1 else 'success'}"
        for dataset in sorted((tmp_path / "rollouts").iterdir())
        for number in range(6)
    ]
    (tmp_path / "outcomes.csv").write_text(sheet + "\n".join(rows[2:]))
    reader, folder = Reader(tmp_path), tmp_path / "my-arm"
    *before, with_robot, by_hand, deciding, deploying = map(str.splitlines, blocks("sh"))

    with patch.object(
        AdapterPolicy, "__init__", autospec=True, side_effect=AdapterPolicy.__init__
    ) as loads:
        printed = "".join(reader.type(line) for lines in before for line in lines)
    assert loads.call_count == 4, "init, triage, and both releases in shadow: each takes seconds"
    assert len(re.findall(r"2026-12-(?:07|14).*66\.7%", printed)) == 3
    project = Project(folder)
    stages = project.record().cycles[0].stages
    assert project.record().open_cycle, printed
    assert stages["finetune"].metrics["correction_frames"] == 3 * 8
    assert stages["finetune"].metrics["demonstration_frames"] == 9 * 8
    assert "may have trained" in stages["holdout"].summary
    batch = folder / "outbox/batches/cycle-1"
    clips = [one["clip"] for one in episodes_in((batch / "corrections.html").read_bytes())]
    assert len(clips) >= 6 and all((batch / one).is_file() for one in clips)

    names = {"arm": (arm := Arm())}
    with chdir(tmp_path), ThreadPoolExecutor() as threads:
        running = threads.submit(exec, loop, names)
        try:
            incumbent = arm.attempt()[0]

            def start_when_ready():
                until((folder / reply_key("arm-1")).exists, 60)
                return arm.attempt()

            tried, ran = threads.submit(start_when_ready), []
            reader.type(*with_robot, Operator(folder, ran.append, stop_after=1))
            tried.result()

            def by_link(version):
                assert "sent" in reader.type(by_hand[1])
                weights = (".flywheel/on-trial", f"releases/{version}/checkpoint")
                linked, due = ((folder / one / "model.safetensors").read_bytes() for one in weights)
                assert linked == due

            for run_first in (by_link, str):
                if project.record().open_cycle:
                    reader.type(by_hand[0], Operator(folder, run_first))
                    reader.type(deciding[0])
            assert project.record().cycles[0].conclusion == "promoted"
            reader.type(deciding[1])
            assert "close the jar" in (folder / "reports/cycle-1.html").read_text().lower()

            assert names["robot"].refresh()
            promoted = arm.attempt()[0]
            theirs = first_action(reader.type(deploying[0]))
            if kind == "act":  # diffusion samples
                np.testing.assert_allclose(promoted, theirs, atol=1e-5)
            assert "v1 is in production" in reader.type(deploying[1])
            assert names["robot"].refresh()
            assert (arm.attempt()[0] == incumbent).all()
            assert (promoted != incumbent).any()
        finally:
            arm.starts.put(None)
            running.result()

    reader.type("flywheel advance")
    table = ProjectData(project, project.record()).catalogue.table
    own = table[table["robot"].eq("arm-1")]
    assert own["release"].tolist() == ["v1", *ran, "v2", "v1"]
    assert own["purpose"].tolist() == ["production", "trial", "production", "production"]
    assert {len(json.loads(one)) for one in own["videos"]} == {2}
