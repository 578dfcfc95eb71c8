import pytest

from robot_flywheel.cells.checks import environment
from robot_flywheel.errors import InputError
from robot_flywheel.services.checking import check_alone
from tests.envs.support import POINT, edited, line_of, named
from tests.support import in_process

SEEDED, MOVED = "super().reset(seed=seed)", "success = bool("
ADVISED = "return np.clip(5 * error, -1, 1)"


def test_a_sound_environment_passes_and_what_it_lacks_is_skipped():
    found = in_process("check", "--env", f"{POINT}:bare", "--json").json
    statuses = {one["check"]: one["status"] for one in found["findings"]}
    assert found["passed"]
    assert {name for name, status in statuses.items() if status == "skipped"} == {
        "randomisation",
        "expert",
        "safety signals",
    }


def test_with_an_expert_only_the_pictures_need_a_look():
    found = {one.check: one for one in check_alone(**named("filmed"))}
    assert [name for name, one in found.items() if one.status == "warning"] == ["pictures"]
    assert "48 of 48" in found["expert"].message
    assert list(found)[-1] == "speed"


@pytest.mark.parametrize(
    ("old", "new", "verdict", "words", "place"),
    [
        (SEEDED, "pass", "seeding failed", "different episodes", "def reset"),
        (SEEDED, "super().reset(seed=seed % 9)", "seeding warning", "only 9", "def reset"),
        ('.get("speed", 0.1)', " and 0.1 or 0.1", "randomisation warning", "speed", "def reset"),
        ('{"success": success}', "{}", "success signal failed", "no step gave", "def step"),
        ("< TOLERANCE", "< 9", "episodes failed", "succeeds on its first step", "def step"),
        (MOVED, "1 / (9 - self.steps); " + MOVED, "episodes failed", "ZeroDivision", "1 / (9"),
        (MOVED, "self.goal *= np.nan; " + MOVED, "episodes failed", "step gave NaN", "def step"),
        (ADVISED, "return error * np.nan", "randomisation failed", "expert gave NaN", "def expert"),
        (ADVISED, "return np.clip(error, 0, 0.2)", "expert failed", "must reach 90%", "def expert"),
        ("import numpy", "import absent, numpy", "spaces failed", "--env-python", "import absent"),
        ("(4,)", "(5,)", "spaces failed", "its space has (5,)", "def reset"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, verdict, words, place):
    file = edited(tmp_path, old, new)
    said = _problems(file)[verdict]
    assert words in said
    assert line_of(file, place) in said
    assert "\n" not in said


def test_a_discrete_action_is_refused(tmp_path):
    file = edited(tmp_path, "Box(-1, 1, (2,), np.float32)", "gymnasium.spaces.Discrete(3)")
    assert "Discrete(3). Wrap it" in _problems(file)["spaces failed"]


def test_a_crash_is_named_with_its_line(tmp_path):
    file = edited(tmp_path, MOVED, "import os; self.steps > 3 and os.abort(); " + MOVED)
    said = _problems(file)["episodes failed"]
    assert "killed by signal 6" in said
    assert line_of(file, "os.abort") in said


def test_a_pool_that_would_not_fit_is_never_made(tmp_path, monkeypatch):
    file = edited(tmp_path, SEEDED, SEEDED + "; self.ballast = np.ones(5_000_000)")
    monkeypatch.setattr(environment, "machine_memory", lambda: 3e8)
    last = check_alone(**named(file=file))[-1]
    assert (last.check, last.status) == ("memory", "failed")
    assert 35 < int(last.message.split(" MB for each more")[0].split()[-1]) < 45


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--env", "Absent-v0"], "`Absent` doesn't exist"),
        (["--env", f"{POINT}:reach", "--env-python", "/absent/python"], "no interpreter"),
        (["--env", "absent.py:make"], "absent.py does not exist"),
        (["--env", str(POINT)], "names no function"),
    ],
)
def test_init_refuses_in_one_line_and_writes_nothing(tmp_path, options, words):
    said = in_process("init", tmp_path / "project", *options, status=2).stderr
    assert words in " ".join(said.split())
    assert not (tmp_path / "project").exists()


def _problems(file):
    try:
        return {f"{one.check} {one.status}": one.message for one in check_alone(**named(file=file))}
    except InputError as error:
        return {"spaces failed": str(error)}
