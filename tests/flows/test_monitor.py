"""The monitor in a project, on made-up episodes, after a cycle that promoted v2 over v1."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.inbox import intake
from robot_flywheel.monitoring.monitor import check_production
from robot_flywheel.operations import decisions
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.status import project_status
from robot_flywheel.orchestration import events as sender
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.record import FLYWHEEL, STAGES, Deployment, ReleaseEntry, StageResult
from robot_flywheel.state.transitions import opened
from robot_flywheel.store.current import read_current
from tests.episodes.made_up import CHANNELS, episode
from tests.support import flywheel

PROMOTED = datetime(2024, 3, 1, tzinfo=UTC)
WAITS = {"min_episodes": 1000}
"""So that a cycle that opens goes no further."""


class Line:
    def __init__(self, folder, **watch):
        watch = {"false_alarms_a_year": 0.05} | watch
        self.project = create_project(
            folder, job="a", channels=CHANNELS, watch=watch, collect=WAITS
        )
        self.made, self.rng = 0, np.random.default_rng(100)
        with hold(folder) as lease:
            settings = self.project.objects.put(self.project.settings.model_dump_json().encode())
            record = opened(lease.record, settings, PROMOTED - timedelta(30))
            cycle = record.cycles[0].but(
                incumbent="v1", candidate="v2", conclusion="promoted", closed_at=PROMOTED
            )
            done = {"round": 1, "inputs": "", "started_at": PROMOTED, "ended_at": PROMOTED}
            passed = StageResult(status="done", summary="", **done)
            cycle = cycle.but(stages=dict.fromkeys(STAGES, passed))
            releases = [
                ReleaseEntry(version=name, cycle=1, digest="", manifest="", checkpoint="")
                for name in ("v1", "v2")
            ]
            record = record.with_cycle(cycle).but(releases=releases, replaced=["v1"])
            lease.commit(record.but(deployment=Deployment(production="v2")))

    def record(self, count, day, product="can", offset=0, helped=False, **origin):
        """Recordings from that day after the promotion on. Returns their ids."""
        episodes = []
        for at in range(count):
            facts = {"robot": "arm-1", "release": "v2", "conditions": {"product": product}}
            started_at = PROMOTED + timedelta(day, minutes=at)
            one = episode(self.made + at, reported_success=False)
            episodes.append(
                replace(
                    one,
                    observations=one.observations
                    | {"observation.force": one.observations["observation.force"] + offset},
                    takeover=(np.arange(6) > 3) & helped,
                    origin=Origin(purpose="production", started_at=started_at, **facts | origin),
                )
            )
        self.made += count
        write_lerobot(self.project.store, f"inbox/recordings/{self.made}", CHANNELS, episodes, "a")
        return [one.id for one in episodes]

    def check(self, ids, failing):
        words = np.where(self.rng.random(len(ids)) < failing, "failure", "success")
        rows = ["episode,outcome", *map(",".join, zip(ids, words, strict=True))]
        self.project.store.put(f"inbox/outcomes/{ids[0]}.csv", "\n".join(rows).encode())

    def check_production(self):
        """The new alarms, without Prefect."""
        with hold(self.project.folder) as lease:
            record = intake.ingest_recordings(self.project, lease.record).record
            record = intake.ingest_outcomes(self.project, record).record
            watch, self.opens = check_production(self.project, record, datetime.now(UTC))
            lease.commit(record.but(watch=watch))
        return watch.raised_since(record.watch)


@pytest.fixture
def events(prefect_server, monkeypatch):
    seen = []
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    monkeypatch.setattr(sender, "emit_event", lambda event, _, payload: seen.append(payload))
    return seen


def test_results_that_come_late_or_twice_count_once(tmp_path):
    line = Line(tmp_path)
    late, early = line.record(100, day=9), line.record(200, day=2)
    assert not line.check_production()  # the robot's own flag says that they all failed
    line.check(early, 0.05)
    assert not line.check_production()
    line.check(late, 0.5)
    (alarm,) = line.check_production()
    assert (alarm.kind, alarm.robots, line.opens) == ("success", ("arm-1",), True)
    assert "on arm-1 under v2 since 2024-03-" in alarm.message
    before = line.project.record().watch.memory
    line.check(late[::-1], 0.5)
    assert not line.check_production()
    assert line.project.record().watch.memory == before


def test_drift_names_the_channel_and_the_robot(tmp_path):
    line = Line(tmp_path, open_early=False)
    line.record(100, day=2)
    line.record(100, day=2, robot="arm-2", offset=5)  # robots need not be alike
    assert not line.check_production()
    line.record(60, day=5, robot="arm-2", offset=5.3)
    (alarm,) = line.check_production()
    assert (alarm.kind, alarm.robots, line.opens) == ("drift", ("arm-2",), False)
    assert "observation.force.grip moved from 5." in alarm.message


def test_a_bulk_delivery_raises_few_alarms_and_one_for_its_lots(tmp_path):
    line = Line(tmp_path)
    for day in range(6):
        line.record(100, day, conditions={"lot": f"L{day}"})
    for number in range(2, 7):
        line.record(60, 3 * number, robot=f"arm-{number}", conditions={})
        line.record(60, 3 * number + 1, robot=f"arm-{number}", conditions={}, offset=5)
        line.record(1, 30, robot=f"arm-{number}", conditions={}, release="v1")
    alarms = line.check_production()
    assert [one.kind for one in alarms] == ["condition", "drift", "drift", "release", "release"]
    assert "The lot is 'L1'" in alarms[0].message
    assert "4 more release alarms followed, on arm-3, arm-4, arm-5, arm-6." in alarms[-1].message
    line.record(100, 10, conditions={"lot": "L10"})
    assert not line.check_production()
    assert not line.project.record().watch.alarms[-1].ended


def test_a_rise_in_takeovers_is_told(tmp_path):
    line = Line(tmp_path)
    line.record(200, day=2)
    line.record(30, day=3, helped=True)
    (alarm,) = line.check_production()
    assert (alarm.kind, str(alarm.since)) == ("takeovers", "2024-03-04")
    assert alarm.message.startswith("Takeovers went from 0.0% to 100.0%")


def test_a_robot_left_on_the_old_release_is_told_of_until_it_changes(tmp_path):
    line = Line(tmp_path)
    line.record(5, day=0.5, release="v1")
    assert not line.check_production()
    line.record(5, day=3, release="v1")
    (alarm,) = line.check_production()
    assert (alarm.kind, alarm.release, line.opens) == ("release", "v1", False)
    line.record(5, day=4, release="v1")
    assert not line.check_production()
    assert project_status(line.project).alarms == [alarm]
    line.record(5, day=6)
    line.check_production()
    line.record(5, day=5, release="v1")  # delivered late
    assert not line.check_production()
    assert not project_status(line.project).alarms


def test_a_new_product_opens_a_cycle_and_is_not_the_releases_fault(tmp_path, events):
    line = Line(tmp_path, roll_back=True)
    line.check(line.record(150, day=-5, release="v1"), 0.05)
    assert advance_project(tmp_path).cycle == 1
    line.check(line.record(60, day=2, product="jar", offset=3), 0.8)
    now = advance_project(tmp_path)
    assert (now.cycle, now.production) == (2, "v2")
    line.record(10, day=3, product="jar", offset=3)
    advance_project(tmp_path)
    (told,) = [one for one in events if "signal" in one]
    assert (told["signal"], told["since"]) == ("condition", "2024-03-03")
    assert f"Alarm: {told['message']}" in flywheel("status", cwd=tmp_path).stdout

    before = line.project.record()
    assert advance_project(tmp_path).alarms == now.alarms
    assert line.project.record() == before


def test_a_fall_rolls_back_once_even_after_a_crash(tmp_path, events, monkeypatch):
    line = Line(tmp_path, roll_back=True)
    line.check(line.record(200, day=-5, release="v1"), 0.05)
    line.check(line.record(100, day=2), 0.4)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(decisions, "rollback", lambda *_: 1 / 0)
        advance_project(tmp_path)
    now = advance_project(tmp_path)
    (decision,) = now.decisions
    assert (decision.who, decision.action, decision.release) == (FLYWHEEL, "rollback", "v2")
    assert "of 100 episodes, where v1 had 9" in decision.evidence
    assert (read_current(line.project.store)[0].production, now.next_step) == ("v1", None)
    assert [one["signal"] for one in events if "signal" in one] == ["fall"]


def test_by_default_a_fall_is_only_told(tmp_path):
    line = Line(tmp_path)
    line.check(line.record(200, day=-5, release="v1"), 0.05)
    line.check(line.record(100, day=2), 0.4)
    assert [alarm.kind for alarm in line.check_production()] == ["fall"]
    assert line.project.record().watch.roll_back is None


def test_status_stays_light():
    code = "import sys, robot_flywheel.services.advancing; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
