"""The batch's page, opened as a file. The episodes and the labels are made up."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from robot_flywheel.annotation.batch_files import batch_for
from robot_flywheel.annotation.blinding import blinded
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.labels.batch.brief import Brief
from robot_flywheel.labels.batch.files import Item, batch_files
from robot_flywheel.labels.label import Segment
from robot_flywheel.labels.ledger import Ledger, latest
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.stage.context import Context
from robot_flywheel.state.project import Project
from robot_flywheel.triage.select import Pick
from tests.episodes.made_up import CHANNELS, episode
from tests.labels.batches import data_of, disputed, episodes_in, waiting_for_labels
from tests.support import copy_project, in_process, rows_of

pytestmark = pytest.mark.browser

HOSTILE = '=HYPERLINK("x"),</script><img src=x onerror="document.title=1"> <!-- ü'
TAXONOMY = Taxonomy(failure_modes={"dropped": HOSTILE})


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
        yield waiting_for_labels(tmp_path_factory.mktemp("waiting"))


@pytest.fixture
def project(waiting, tmp_path):
    return copy_project(waiting[0], tmp_path / "project"), waiting[1]


@pytest.fixture(autouse=True)
def no_errors(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: said.type == "error" and errors.append(said.text))
    yield
    assert errors == []


def start(page, folder, name, **fields):
    page.goto((folder / "episodes.html").as_uri())
    for field, value in {"name": name, **fields}.items():
        page.fill(f"#{field}", str(value))
    page.keyboard.press("Enter")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page, folder, key="Control+s"):
    with page.expect_download() as download:
        page.keyboard.press(key)
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


def written(folder, count=3, text="A reason.", opinions=1, **brief):
    """A batch of episodes with no video. Gives a reader of its sheets."""
    takeover, origin = np.arange(21) // 5 == 2, Origin(task=text)
    episodes = [episode(n, 21, takeover=takeover, origin=origin) for n in range(count)]
    items = [Item(one.id, "", 0, 21, text, None, signals=one, hint=4) for one in episodes]
    items[0] = replace(items[0], opinions=opinions)
    made = batch_files("b", items, [], TAXONOMY, CHANNELS, brief=Brief(job=text, **brief))
    (folder / "episodes.html").write_bytes(made["episodes.html"])
    frames = {one.id: 21 for one in episodes}
    return lambda file: read_labels(file.read_bytes(), file.name, TAXONOMY, frames)


def test_a_batch_with_video_is_labelled_by_keyboard_and_ingested(page, project, tmp_path):
    folder, ids = project
    start(page, folder / "outbox/batches/cycle-1", "Ana")
    expect(page.locator("#views video")).to_have_count(2)  # with a normal episode
    expect(page.locator("#frame")).not_to_have_text("0")  # it plays by itself
    (shown,) = data_of(folder).catalogue.episodes(ids[:1])
    for keys, frame in (("End", len(shown) - 1), ("Home", 0), ("Shift+ArrowRight ArrowLeft", 9)):
        press(page, keys)
        page.wait_for_function("() => !document.querySelector('#views video').seeking")
        picture = Image.open(io.BytesIO(page.locator("#views video").first.screenshot()))
        brightness = picture.convert("L").getpixel((picture.width // 2, picture.height // 2)) / 255
        plotted = page.locator("#plots .row", has_text="action a").locator("output").inner_text()
        assert page.inner_text("#frame") == str(frame)
        assert brightness == pytest.approx(shown.action[frame, 0], abs=0.025)
        assert float(plotted) == pytest.approx(shown.action[frame, 0], abs=0.001)

    press(page, "2 o Enter r x Enter u Enter s Enter s Enter s")
    expect(page.locator("#progress")).to_contain_text("6 of 6 labelled")
    sheet = saved(page, tmp_path, "Enter")
    assert page.inner_text("#inbox") == f"{folder}/inbox/labels/"
    assert page.inner_text("#command").endswith(f"/{sheet.name}")
    assert "6 labels" in in_process("ingest", sheet, cwd=folder).stdout
    advance_project(folder)
    labels = data_of(folder).consensus
    assert [labels[one][:4] for one in ids] == [
        ("failure", "dropped", 9, False),
        ("recovered", None, None, True),
        ("unknown", None, None, False),
        *[("success", None, None, False)] * 3,
    ]


def test_answers_outlast_a_reload_and_a_new_page_and_are_each_persons_own(page, tmp_path):
    read = written(tmp_path, inbox="s3://bucket/line/inbox/labels")
    start(page, tmp_path, "Ana")
    press(page, "s Enter g o")
    page.reload()
    expect(page.locator("#onset")).to_contain_text("frame 4")
    start(page, tmp_path, "Ben")
    expect(page.locator("#progress")).to_have_text("0 of 3 labelled")
    written(tmp_path, count=4, inbox="s3://bucket/line/inbox/labels")
    start(page, tmp_path, " ana")
    labels = read(saved(page, tmp_path))
    assert [(one.outcome, one.onset) for one in labels] == [("success", None), ("failure", 4)]
    expect(page.locator("#saved")).to_contain_text("s3://bucket/line/inbox/labels/")


def test_the_last_sheet_wins_even_if_it_goes_back_to_an_earlier_answer(page, tmp_path):
    read, ledger, names = written(tmp_path), Ledger(), set()
    start(page, tmp_path, "Ana")
    for key, outcome in (("s", "success"), ("1", "failure"), ("s", "success"), ("s", "success")):
        press(page, key)
        ledger = ledger.add(read(sheet := saved(page, tmp_path)))
        names.add(sheet.name)
        press(page, "Escape")
        assert [one.outcome for one in latest(ledger.labels)] == [outcome]
    assert len(ledger.labels) == 3
    assert len(names) == 4  # or the browser would rename one, and the page name the wrong file


def test_a_tab_keeps_its_annotator_while_someone_else_labels_in_another(page, tmp_path):
    read, tabs = written(tmp_path), page.context.browser.new_context()
    ana, ben = tabs.new_page(), tabs.new_page()
    start(ana, tmp_path, "Ana")
    start(ben, tmp_path, "Ben")
    press(ben, "f")
    ana.reload()
    press(ana, "s ? Escape")
    for tab, answer in ((ana, ("Ana", "success")), (ben, ("Ben", "failure"))):
        assert [(one.annotator, one.outcome) for one in read(saved(tab, tmp_path))] == [answer]


def test_a_tablet_can_give_every_answer_by_touch(page, tmp_path):
    read = written(tmp_path)
    page = page.context.browser.new_page(viewport={"width": 820, "height": 1180}, has_touch=True)
    start(page, tmp_path, "Ana")
    page.tap("#help")
    page.tap("#meanings summary")  # a finger gets no tooltip
    assert HOSTILE in page.inner_text("#start")
    page.tap("#start button")
    lane, takeover = (
        page.locator(f"#tracks .{one}").bounding_box() for one in ("lane", "takeover")
    )
    assert takeover["x"] == pytest.approx(lane["x"] + lane["width"] / 2, abs=1)
    for target in ("#more summary", "[data-value=reach]", "#tracks .lane >> nth=0", "#onset"):
        page.tap(target)
    for value in ("grasp", "contact", "fragile", "dropped"):
        page.tap(f"[data-value={value}]")
    page.fill("[data-track=gripper]", "open 0-99")
    press(page, "Enter")
    (label,) = read(saved(page, tmp_path))
    assert (label.failure_mode, label.onset, label.material) == ("dropped", 10, "fragile")
    assert label.segments == (
        Segment("phase", "reach", 0, 10),
        Segment("event", "contact", 10, 11),
        Segment("phase", "grasp", 10, 21),
    )


def test_shares_cover_the_batch_and_overlap_by_its_second_opinions(page, tmp_path):
    read, shares = written(tmp_path, count=7, opinions=3), []
    for seat in (1, 2, 3):
        start(page, tmp_path, f"person {seat}", team=3, seat=seat)
        press(page, "s n " * int(page.inner_text("#count")))
        shares += [label.episode for label in read(saved(page, tmp_path))]
    assert (len(set(shares)), len(shares)) == (7, 9)


def test_text_stays_text_on_the_page_and_in_the_sheet(page, tmp_path):
    read = written(tmp_path, text=HOSTILE)
    start(page, tmp_path, HOSTILE)
    for place in ("#task", "#reason", "#signed", "#start h2", "[data-value=dropped] small"):
        assert page.text_content(place) == HOSTILE
    press(page, "f")
    page.fill("#note", note := f"'{HOSTILE}\n@second; line")
    sheet = saved(page, tmp_path)
    assert [(one.annotator, one.note) for one in read(sheet)] == [(HOSTILE, note)]
    assert rows_of(sheet)[0]["annotator"] == f"'{HOSTILE}"
    assert (page.title(), page.locator("img[src]").count()) == ("b", 0)


def test_gold_looks_like_an_audit_and_neither_has_a_hint(page, project):
    folder, (gold, audit, *others) = project
    picks = [Pick(episode=audit, kind="audit", reason="Drawn at random.", frame=3)]
    picks += [Pick(episode=one, kind="failure", reason="Bad.", frame=3) for one in others]
    asks = blinded(picks, [gold], 0.5, np.random.default_rng(0))
    context = Context(opened := Project(folder), opened.record(), "triage", None)
    for key, content in batch_for(context, "blind", asks).items():
        opened.store.put(key, content)
    sources = episodes_in((folder / "outbox/batches/blind/episodes.html").read_bytes())
    start(page, folder / "outbox/batches/blind", "Ana")
    looks = {}
    for ask, source in zip(asks, sources, strict=True):
        told = {k: v for k, v in source.items() if k not in ("frames", "clip", "signals", "order")}
        shown = page.inner_text("#reason"), page.locator(".hint").count() > 0
        looks[ask.episode] = told, shown, page.inner_html("aside")
        press(page, "n")
    assert looks[gold] == looks[audit]
    assert looks[gold][1] == ("A spot check.", False)
    assert sum(looks[one] == looks[gold] for one in others) == 1
    assert sum(looks[one][1][1] for one in others) == 3


def test_a_dispute_is_shown_and_settled_by_a_third_partys_own_name(page, project, tmp_path):
    folder, (first, *_) = project
    batch = disputed(folder, note=HOSTILE)
    start(page, batch, "ben")
    expect(page.locator("#dispute tbody tr")).to_have_text(
        ["Anasuccess", f"Benfailuredroppedframe 7{HOSTILE}"]
    )
    press(page, "f")
    expect(page.locator("#party")).to_be_visible()
    expect(page.locator("#progress")).to_have_text("0 of 1 labelled")

    start(page, batch, "Dee")
    page.click("#dispute button")
    press(page, "r 5 o")
    in_process("ingest", saved(page, tmp_path, "Enter"), cwd=folder)
    assert advance_project(folder).waiting_for != "adjudication"
    assert data_of(folder).consensus[first][:3] == ("recovered", "collision", 7)
    assert data_of(folder).review.disputes == []
