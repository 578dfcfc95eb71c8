import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.studio_client import Client
from robot_flywheel.labels.studio_sync import pull, push
from robot_flywheel.project.project import Project
from robot_flywheel.store.local import LocalStore
from tests.studio.site import EMAIL, MARKUP, TAXONOMY, TOKEN, write_batch

pytestmark = pytest.mark.studio

FRAME_PX = 16


@pytest.fixture
def client(studio):
    with Client(studio, TOKEN) as client:
        yield client


def open_first_task(page, studio, project):
    page.goto(f"{studio}/projects/{project}/data?labeling=1")
    page.get_by_text(MARKUP).first.wait_for()


def drag(page, start_x, stop_x, y):
    page.mouse.move(start_x, y)
    page.mouse.down()
    page.mouse.move(stop_x, y, steps=4)
    page.mouse.up()


def pick(page, label):
    page.locator(".lsf-label", has_text=label).click()


def submit(page):
    assert page.evaluate("window.ran") is None
    with page.expect_response(lambda r: r.request.method == "POST" and "/annotations" in r.url):
        page.get_by_role("button", name="Submit").first.click()


def test_a_range_drawn_on_a_clip_comes_back_as_the_same_frames(
    studio, client, page, data, tmp_path
):
    store = LocalStore(tmp_path)
    folder, frames = write_batch(store, "filmed", data, filmed=2)
    project = push(store, folder, client).project
    assert push(store, folder, client)[1:] == (project, 2, 0)
    tasks = client.every("tasks/", "tasks", "total", project=project)
    assert [task["overlap"] for task in tasks] == [1, 2]
    assert pull(store, folder, client).file is None

    open_first_task(page, studio, project)
    page.get_by_text(f"of {next(iter(frames.values()))}").wait_for()  # the clip has loaded whole
    pick(page, "carry")
    row = page.locator(".lsf-keypoints__keypoints").last.bounding_box()
    drag(page, row["x"] + 24.5 * FRAME_PX, row["x"] + 39.5 * FRAME_PX, row["y"] + 50)
    page.locator("input[name=rigid]").check()
    page.locator("[name=note]").fill("=wet")
    submit(page)

    pulled = pull(store, folder, client)
    (label,) = read_labels(store.get(pulled.file), pulled.file, TAXONOMY, frames)
    assert label.segments == (("phase", "reach", 0, 20), ("phase", "carry", 24, 40))
    assert (label.outcome, label.failure_mode, label.onset) == ("failure", "dropped", 30)
    assert (label.annotator, label.material, label.note) == (EMAIL, "rigid", "=wet")
    assert pull(store, folder, client).file is None

    for kind in ("JSON", "JSON_MIN"):
        export = client.call("GET", f"projects/{project}/export", params={"exportType": kind})
        (by_hand,) = read_labels(json.dumps(export).encode(), "export.json", TAXONOMY, frames)
        assert by_hand.but(annotator=EMAIL) == label

    (annotation,) = json.loads(store.get(pulled.file))[0]["annotations"]
    corrected = [one for one in annotation["result"] if one["from_name"] != "material"]
    client.call("PATCH", f"annotations/{annotation['id']}/", json={"result": corrected})
    later = pull(store, folder, client).file
    assert [entry.key for entry in store.list("inbox/labels")] == [pulled.file, later]
    assert read_labels(store.get(later), later, TAXONOMY, frames) == [label.but(material=None)]


def test_without_clips_a_range_is_drawn_on_a_plot(studio, client, page, data, tmp_path):
    store = LocalStore(tmp_path)
    folder, frames = write_batch(store, "plotted", data, filmed=0)
    open_first_task(page, studio, push(store, folder, client).project)
    pick(page, "holding")
    ticks = (page.locator(f".tick:has(text:text-is('{frame}')) line").first for frame in (100, 160))
    start, stop = (tick.evaluate("line => line.getBoundingClientRect().toJSON()") for tick in ticks)
    plot = page.locator(".htx-timeseries-channel svg").first.bounding_box()
    drag(page, start["x"], stop["x"], plot["y"] + plot["height"] / 2)
    page.locator("input[name=success]").check()
    submit(page)

    file = pull(store, folder, client).file
    (label,) = read_labels(store.get(file), file, TAXONOMY, frames)
    assert label.segments == (("phase", "reach", 0, 20), ("gripper", "holding", 100, 161))
    assert (label.outcome, label.failure_mode, label.onset) == ("success", None, None)


def test_a_wrong_token(studio):
    with Client(studio, "not-the-token") as client, pytest.raises(InputError, match="refused"):
        client.call("GET", "projects/")


def test_the_commands_with_a_personal_access_token(studio, client, data, tmp_path):
    token = client.call("POST", "token/")["token"]
    env = os.environ | {"LABEL_STUDIO_URL": studio, "LABEL_STUDIO_TOKEN": token}

    def flywheel(*words):
        command = [Path(sys.executable).with_name("flywheel"), *words, "--json"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert token not in done.stdout + done.stderr
        return json.loads(done.stdout)

    flywheel("init", ".", "--from", data / "lerobot/koch-screwdriver-v2.1")
    write_batch(Project(tmp_path).store, "mixed", data, filmed=1)
    assert "studio push --batch mixed" in flywheel("studio", "pull", "--batch", "mixed")["error"]
    assert flywheel("studio", "push", "--batch", "mixed")["batches"][0]["added"] == 2
    assert flywheel("studio", "pull", "--batch", "mixed")["batches"][0]["annotations"] == 0
