"""A project with nothing in production and no simulator. Labels and outcomes are made up."""

from datetime import UTC, datetime
from types import SimpleNamespace

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.inbox.intake import ingest_outcomes, ingest_recordings
from robot_flywheel.operations.create import create_from
from robot_flywheel.state.lease import hold
from robot_flywheel.state.record import CHECKS
from robot_flywheel.state.transitions import Result, concluded, opened
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.tasks.finetune import train_candidate
from robot_flywheel.tasks.promote import promote_or_keep
from robot_flywheel.tasks.trials import judge_trials
from tests.external.made_up import TRAINER, episode, record, run
from tests.report.pages import drawn
from tests.support import edit_settings, fill_in


def change(folder, how):
    with hold(folder) as lease:
        lease.commit(how(lease.project, lease.record))


def open_next(project, record):
    settings = project.objects.put(project.settings.model_dump_json().encode())
    return opened(record, settings, datetime.now(UTC))


def skip(folder, *stages):
    skipped = SimpleNamespace(fn=lambda _: Result("skipped", "It cannot apply."))
    for stage in stages:
        run(folder, stage, skipped)


def test_a_first_release_and_then_a_cycle_with_no_data(tmp_path):
    folder = tmp_path / "made-up"
    create_from(folder, record(tmp_path / "shown", [episode(n) for n in range(12)]), Origin())
    edit_settings(folder, outside={"trainer": TRAINER, "cameras": []})
    change(folder, open_next)
    change(folder, lambda *both: ingest_recordings(*both)[0])
    skip(folder, "pretrain")
    run(folder, "collect", collect_episodes)
    skip(folder, "triage", "labels", "quality", "perceive", "calibrate")
    run(folder, "finetune", train_candidate)
    skip(folder, *CHECKS[: CHECKS.index("trials")])
    run(folder, "trials", judge_trials)
    (folder / "inbox/outcomes").mkdir(exist_ok=True)
    sheets = folder / "outbox/trials/cycle-1/trials.csv", folder / "inbox/outcomes/made-up.csv"
    fill_in(*sheets, lambda *_: {"outcome": "success"})
    change(folder, lambda *both: ingest_outcomes(*both)[0])
    run(folder, "trials", judge_trials)
    skip(folder, "approval")
    run(folder, "promote", promote_or_keep)
    page = drawn(folder)
    assert "v1 became the first release" in page["decision"]
    assert "overstate the distance from the threshold" in page["decision"]
    assert "Checks that were skipped: simulation, stress" in page["decision"]
    assert "no production episodes" in page["production"]
    assert (
        "no earlier release" in page["effort"] and "Keep recording production" in page["decision"]
    )
    assert not any("None" in page[section] for section in page.sections)

    change(folder, open_next)
    change(folder, lambda _, now: concluded(now, "no data", "Nothing came.", datetime.now(UTC)))
    run(folder, "promote", promote_or_keep)
    assert "No candidate was trained, so v1 was kept Nothing came." in drawn(folder, 2)["decision"]
