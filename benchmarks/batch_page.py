"""The size and speed of a batch's page with 500 simulated episodes. It needs Chromium."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.labels.batch.brief import Brief, Normal
from robot_flywheel.labels.batch.item import Item
from robot_flywheel.labels.batch.normal import NormalSignals
from robot_flywheel.labels.batch.page import page
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.sim.drawing import drawing_of
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell

EPISODES, STEPS = 500, 20
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def write(file: Path, cell_name: str = "pick-place", count: int = EPISODES) -> None:
    simulator = MujocoCell(cell := load_cell(cell_name))
    scenes = simulator.draw(Scenes.named([str(number) for number in range(count + 1)], "page"))
    example, *episodes = (attempt.episode for attempt in simulator.expert()(scenes))
    start = time.process_time()
    items = [
        Item(one.id, "", 0, len(one), "", None, signals=one, drawing=drawing_of(cell, one))
        for one in episodes
    ]
    signals = NormalSignals([example], cell.channels)
    normal = Normal("The expert's.", example, signals, drawing=drawing_of(cell, example))
    brief = Brief(job=cell.job, normals={"": normal})
    file.write_bytes(page("benchmark", items, Taxonomy(), cell.channels, brief))
    seconds, megabytes = time.process_time() - start, file.stat().st_size / 1e6
    print(f"{count} episodes: {megabytes:.1f} MB, drawn and written in {seconds:.1f} CPU s")


def measure(file: Path) -> None:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return float(next(one["value"] for one in metrics if one["name"] == "TaskDuration"))

        @contextmanager
        def timed(what: str, times: int = 1) -> Iterator[None]:
            start, before = time.perf_counter(), busy()
            yield
            wall, own = (
                1000 * one / times for one in (time.perf_counter() - start, busy() - before)
            )
            print(f"{what}: {wall:.0f} ms, of which the page's thread worked {own:.0f}")

        with timed("first episode"):
            tab.goto(file.as_uri())
            tab.evaluate(_PAINTED)
        tab.fill("#name", "benchmark")
        tab.keyboard.press("Enter")
        for what, key in (("next episode", "n"), ("next frame", "ArrowRight"), ("answer", "s")):
            with timed(what, STEPS):
                for _ in range(STEPS):
                    tab.keyboard.press(key)
                    tab.evaluate(_PAINTED)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(file := Path(folder, "episodes.html"))
        measure(file)
