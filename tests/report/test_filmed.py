import base64
import io
import shutil

import av

from tests.report.filmed import filmed_project
from tests.report.pages import HOSTILE, drawn


def test_video_an_external_checkpoint_and_no_simulator(tmp_path, prefect_server, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    folder = filmed_project(tmp_path, HOSTILE)
    page = drawn(folder)
    (source,) = [facts["src"] for tag, facts in page.tags if tag == "video"]
    with av.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))) as video:
        assert len(list(video.decode(video=0))) == 40
    assert "The video runs from 1.0 to 5.0 s" in page["failures"]
    assert "Nothing on record shows v2 in this mode" in page["failures"]
    assert "v2 is a checkpoint from an external trainer" in page["decision"]
    assert "no simulator" in page["simulator"] and "In simulation" not in page["production"]
    assert "Deliver end-of-line results" in page["advice"] and "Simulated" not in page["header"]
    assert HOSTILE in page["quality"]

    shutil.rmtree(folder / "inbox/recordings/line/videos")
    page = drawn(folder)
    assert "<video" not in page.html and "Its video could not be read" in page["failures"]
