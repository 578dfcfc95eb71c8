import io
import json
import os
import subprocess
import sys
from functools import reduce
from pathlib import Path

import httpx
import numpy as np
import pytest
from matplotlib.image import imread

from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.errors import InputError
from robot_flywheel.labels.ledger import Ledger
from robot_flywheel.labels.read import read_delivery, read_labels
from robot_flywheel.labels.studio.client import Client
from robot_flywheel.labels.studio.sync import pull, push
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from tests.studio.site import CAMERA, COLOURS, DOTS, EMAIL, MARKUP, TAXONOMY, TOKEN, write_batch
from tests.support import until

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

    def delivered(content, name):
        return read_delivery(content, name, TAXONOMY, frames, channels)

    def exported():
        """As a person would download it, but under another name."""
        options = {"exportType": "JSON", "download_all_tasks": "true"}
        export = client.call("GET", f"projects/{project}/export", params=options)
        return delivered(json.dumps(export).encode(), "export.json")

    channels = read_recording(LocalStore(data / "lerobot"), "dobot-cr5-v2.1").channels
    pulls = [delivered(store.get(file), file) for file in (pulled.file, later)]
    exports = [exported()]

    def counting(method, path, **request):
        """After this change: by pulls and by exports, each with the older ones delivered again."""
        headers = {"Authorization": f"Token {TOKEN}"}
        url = f"{studio}/api/{path}"
        httpx.request(method, url, headers=headers, trust_env=False, **request).raise_for_status()
        file = pull(store, folder, client).file
        pulls.append(delivered(store.get(file), file))
        exports.append(exported())
        ledgers = (reduce(Ledger.add, [*one, *one[:-1]], Ledger()) for one in (pulls, exports))
        return [[one.but(annotator=EMAIL) for _, one in each.standing] for each in ledgers]

    first = {"result": annotation["result"]}
    assert counting("PATCH", f"annotations/{annotation['id']}/", json=first) == [[label]] * 2
    one, other = (task["id"] for task in client.every("tasks/", "tasks", "total", project=project))
    both = [label, label.but(episode=list(frames)[1])]
    assert counting("POST", f"tasks/{other}/annotations/", json=first) == [both] * 2
    assert counting("DELETE", f"tasks/{one}/") == [both[1:]] * 2
    (last,) = client.call("GET", f"tasks/{other}/annotations/")
    assert counting("DELETE", f"annotations/{last['id']}/") == [[]] * 2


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


def click_on_dot(page, name):
    """Where the screen shows it, so that the test assumes nothing about the layout."""
    found = []

    def shown():
        screen = 255 * imread(io.BytesIO(page.screenshot()))[..., :3]
        found[:] = np.argwhere(np.abs(screen - COLOURS[name]).max(axis=2) < 70)
        return found

    until(shown, seconds=30)
    assert len(found) > 4, "the picture is not enlarged"
    y, x = np.mean(found, axis=0) + 0.5
    page.mouse.click(x, y)


def assert_on_the_dots(label):
    """A slip of half a pixel in either convention would be twice this."""
    assert {name: (x, y) for name, x, y in label.keypoints} == {
        name: pytest.approx(dot, abs=0.25) for name, dot in DOTS.items()
    }


@pytest.mark.parametrize("filmed", [0, 2], ids=["beside plots", "beside a clip"])
def test_a_clicked_keypoint_comes_back_as_its_pixel(studio, client, page, data, tmp_path, filmed):
    store = LocalStore(tmp_path)
    folder, frames = write_batch(store, f"pictured-{filmed}", data, filmed, pictured=True)
    config = store.get(f"{folder}/label-config.xml").decode()
    project = push(store, folder, client).project
    turning = config.replace("<Image ", '<Image rotateControl="true" ')
    client.call("PATCH", f"projects/{project}/", json={"label_config": turning})
    open_first_task(page, studio, project)
    pick(page, "top")
    click_on_dot(page, "top")
    assert not page.locator(".lsf-label", has_text="corner").count()
    page.get_by_label("rotate-right").click()
    pick(page, "foot")
    click_on_dot(page, "foot")
    submit(page)

    exports = [store.get(pull(store, folder, client).file)]
    for kind in ("JSON", "JSON_MIN"):
        export = client.call("GET", f"projects/{project}/export", params={"exportType": kind})
        exports.append(json.dumps(export).encode())
    assert b'"image_rotation": 90' in exports[0]
    for export in exports:
        (label,) = read_labels(export, "export.json", TAXONOMY, frames, CAMERA)
        assert_on_the_dots(label)


def test_clicks_on_the_batchs_page_come_back_as_their_pixels(page, data, tmp_path):
    folder, frames = write_batch(LocalStore(tmp_path), "typed", data, filmed=0, pictured=True)
    page.goto((tmp_path / folder / "episodes.html").as_uri())
    page.fill("#name", "Ana")
    page.keyboard.press("Enter")
    for name in DOTS:
        click_on_dot(page, name)
    page.keyboard.press("s")
    with page.expect_download() as download:
        page.click("#save")
    sheet = download.value.path().read_bytes()
    assert_on_the_dots(*read_labels(sheet, "labels.csv", TAXONOMY, frames, CAMERA))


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
