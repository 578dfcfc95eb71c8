"""Status 2, a message with the cause, no traceback, and nothing changed."""

import pytest

from tests.support import contents, edit_settings, flywheel


def refused(folder, *arguments):
    before = contents(folder)
    message = flywheel(*arguments, status=2, cwd=folder).stderr
    assert contents(folder) == before
    return message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"finetune": {"real_fraction": 1.5}}, "finetune.real_fraction is '1.5'"),
        ({"triage": {"budget": 3}}, "triage.budget is not a known key"),
        ({"simulation": {"cell": "pickplace"}}, "Did you mean 'pick-place'"),
        ({"simulation": {"ranges": {"mass_kg": [2, 1]}}}, "Swap them"),
        ({"simulation": {"ranges": {"mass_kg": [-1, 1]}}}, "mass_kg"),
        ({"channels": {"fps": 30}}, "20 Hz"),
        ({"store": "elsewhere"}, "Check `store`"),
        ({"format_version": 9}, "format version 9"),
    ],
)
def test_a_bad_setting(tmp_path, change, message):
    from robot_flywheel.operations.create import cell_settings, create_project

    create_project(tmp_path, **cell_settings("pick-place"))
    edit_settings(tmp_path, **change)
    assert message in refused(tmp_path, "advance")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status"], "has no flywheel.yaml"),
        (["init", "p"], "either --cell NAME_OR_FILE, or --env ENV, --from DATASET"),
        (["init", "p", "--from", "nowhere"], "nowhere does not exist"),
        (["init", "p", "--from", "."], "holds no LeRobot dataset"),
        (["init", "notes.txt/p", "--cell", "pick-place"], "is a file"),
        (["demo", "."], "is in use"),
        (["demo", "--site", "notes.txt"], "notes.txt"),
    ],
)
def test_a_bad_path(tmp_path, arguments, message):
    (tmp_path / "notes.txt").write_text("mine")
    assert message in refused(tmp_path, *arguments)


def test_ingest_copies_nothing_unless_every_path_is_sound(demo_at, tmp_path, data):
    folder = demo_at("labels").folder
    good = folder.parent / "good.csv"
    good.write_text("robot,episode,outcome\narm-1,7,success\n")
    message = refused(folder, "ingest", good, data / "lerobot/koch-screwdriver-v2.1")
    assert "does not match the project's channels" in message


def test_a_bad_file_in_the_inbox_is_named_until_it_is_mended(demo_at, without_mlflow):
    from robot_flywheel.services.advancing import advance_project

    demo = demo_at("labels")
    episode = (demo.folder / "outbox/batches/cycle-1/labels.csv").read_text().split("\n")[1][:17]
    sheet, before = demo.folder / "inbox/labels/mine.csv", demo.project.record()
    sheet.write_text(f"episode,outcome,failure_mode\n{episode},failure,crusht\n")
    advance_project(demo.folder)
    assert "Did you mean 'crushed'" in flywheel("advance", status=2, cwd=demo.folder).stderr
    after = demo.project.record()
    assert (after.data, after.cycles) == (before.data, before.cycles)
    sheet.write_text(sheet.read_text().replace("crusht", "crushed"))
    assert advance_project(demo.folder).refused == []
    assert demo.project.record().data.judgements == 1


def test_a_demo_is_resumed_only_as_itself(demo_at):
    assert "another seed" in refused(demo_at("nothing").folder, "demo", ".", "--quick")
